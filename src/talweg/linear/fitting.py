"""Fits a checked problem for a sequence of alphas. Estimators, paths and cross-validation all come through here."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from sklearn.exceptions import ConvergenceWarning

from talweg._checks import Vector
from talweg._core.engine.model import BadlyScaled
from talweg._threads import serial_blas
from talweg.linear.fitter import Fitter
from talweg.linear.layout import without_empty_columns
from talweg.linear.model import Fit, Model
from talweg.linear.problem import Problem
from talweg.linear.settings import Settings
from talweg.linear.units import convert_columns, convert_target
from talweg.losses import Logistic
from talweg.penalties import MCP

T = TypeVar("T")


class Fractions(NamedTuple):
    """Alphas, as fractions of `largest_alpha`."""

    values: Vector


class Result(NamedTuple):
    fits: list[Fit]
    passes: float


def largest_alpha(problem: Problem) -> float:
    """The least alpha that zeroes every penalised coefficient; for ridge, ten times the total variance of X."""
    return max(_with_fitter(part, 0, Fitter.largest_alpha)[0] for part in _parts(without_empty_columns(problem)[0]))


def fit_alphas(
    problem: Problem,
    alphas: Vector | Fractions,
    start: Model | None = None,
    on_progress: Callable[[float], object] | None = None,
) -> Result:
    """The alphas must not rise. `on_progress` is told the share of the work that is done, after each."""
    problem, kept = without_empty_columns(problem)
    start = None if start is None else start.to_part(kept)
    is_whole = not is_one_against_the_rest(problem)
    if isinstance(alphas, Fractions) and not is_whole:
        alphas = alphas.values * largest_alpha(problem)
    count = len(alphas.values if isinstance(alphas, Fractions) else alphas)
    ridge = 0.0 if isinstance(alphas, Fractions) else float(alphas[-1]) * (1 - problem.settings.l1_ratio)
    parts: list[list[Fit]] = []

    def fit_part(fitter: Fitter) -> list[Fit]:
        values = alphas.values * fitter.largest_alpha() if isinstance(alphas, Fractions) else alphas
        fits = []
        for fit in fitter.fit(values, start if is_whole or start is None else start.of_class(len(parts))):
            fits.append(fit if kept is None else fit._replace(model=fit.model.to_whole(kept)))
            if on_progress:
                on_progress((len(parts) + len(fits) / count) / (1 if is_whole else problem.width))
        return fits

    passes = 0.0
    for part in _parts(problem):
        fits, passes_over_copy = _with_fitter(part, ridge, fit_part)
        parts.append(fits)
        passes += passes_over_copy
    return Result(list(map(join_classes, *parts)), passes + problem.design.matrix.passes)


def warn_of_trouble(fits: Sequence[Fit], settings: Settings) -> None:
    """Call it from the function that the user called."""
    troubled = [fit for fit in fits if fit.outcome.trouble]
    if not troubled:
        return
    alpha, _, worst = max(troubled, key=lambda fit: fit.outcome.gap)
    short = f"The fit stopped with a relative gap of {worst.gap:.2g} at alpha={alpha:.3g}, for tol={settings.tol:g}"
    cure = "Penalise every coefficient, with alpha > 0."
    if isinstance(settings.penalty, MCP) and alpha > 0:
        cure = "This penalty levels off, so raise alpha, or add a ridge part with l1_ratio < 1."
    message = {
        "out of steps": f"{short}, after max_iter={settings.max_iter} Newton steps. Raise max_iter, tol or alpha.",
        "stalled": f"{short}: rounding allows no further progress. Raise tol or alpha.",
        "near twins": f"{short}. Some columns nearly cancel, as a start and an end time do, and rounding blurs what is "
        "left. Replace one with their difference, or raise max_iter, tol or alpha.",
        "no minimum": "No finite optimum exists: some of the rows are separable, so the loss keeps falling as the "
        "coefficients grow, and their size is arbitrary. " + cure,
    }[str(worst.trouble)]
    if len(fits) > 1:
        message += f" This affects {len(troubled)} of the {len(fits)} fits."
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def is_one_against_the_rest(problem: Problem) -> bool:
    return problem.width > 1 and not isinstance(problem.settings.loss, Logistic)


def _parts(problem: Problem) -> Iterator[Problem]:
    if is_one_against_the_rest(problem):
        return map(problem.one_against_the_rest, range(problem.width))
    return iter([problem])


def join_classes(*fits: Fit) -> Fit:
    """The classes' fits as one, with the worst of their outcomes."""
    if len(fits) == 1:
        return fits[0]
    worst = max((fit.outcome for fit in fits), key=lambda outcome: (outcome.trouble is not None, outcome.gap))
    worst = worst._replace(gap=max(fit.outcome.gap for fit in fits), steps=max(fit.outcome.steps for fit in fits))
    return Fit(fits[0].alpha, Model.from_classes([fit.model for fit in fits]), worst)


def _with_fitter(problem: Problem, ridge: float, task: Callable[[Fitter], T]) -> tuple[T, float]:
    """Do a task, and again with converted columns if it asks for them. Also return the passes over that copy."""
    with serial_blas.for_job(problem.design.array.size, problem.settings.threads):
        problem, units = convert_target(problem)
        try:
            return task(Fitter(problem, units)), 0
        except BadlyScaled:
            pass  # leaving the handler frees the first engine
        problem, units = convert_columns(problem, units, ridge)
        return task(Fitter(problem, units)), problem.design.matrix.passes
