"""Fits a checked problem for a sequence of alphas. Estimators and paths both come through here."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from talweg._checks import Vector
from talweg._core.engine.engine import Engine
from talweg._core.engine.model import BadlyScaled
from talweg._core.objectives.risk import Risk
from talweg._threads import serial_blas
from talweg.linear import direct
from talweg.linear.problem import Problem, Settings
from talweg.linear.units import Units, convert_columns, convert_target
from talweg.losses import Squared


class Model(NamedTuple):
    columns: NDArray[np.int32]  # those with a non-zero coefficient, in order
    coef: Vector
    intercept: float

    @classmethod
    def from_dense(cls, coef: Vector, intercept: float) -> "Model":
        columns = np.flatnonzero(coef).astype(np.int32)
        return cls(columns, coef[columns], intercept)


class Fit(NamedTuple):
    alpha: float
    model: Model
    gap: float
    steps: int
    trouble: str | None


class Fractions(NamedTuple):
    """Alphas, as fractions of one that leaves the model (nearly) empty."""

    values: Vector


class Result(NamedTuple):
    fits: list[Fit]
    passes: float


def fit_alphas(problem: Problem, alphas: Vector | Fractions, start: Model | None = None) -> Result:
    """The alphas must not rise. Warns the user if a fit stops short."""
    with serial_blas:
        converted, units = convert_target(problem)
        try:
            fits = list(_fit_each(problem, converted, units, alphas, start))
        except BadlyScaled:
            converted, units = convert_columns(converted, units)
            fits = list(_fit_each(problem, converted, units, alphas, start))
    _warn_of_trouble(fits, problem.settings)
    passes = problem.design.matrix.passes
    return Result(fits, passes if converted.design is problem.design else passes + converted.design.matrix.passes)


def _fit_each(
    problem: Problem, converted: Problem, units: Units, alphas: Vector | Fractions, start: Model | None
) -> Iterator[Fit]:
    settings = problem.settings
    risk = Risk(settings.loss._compile(), converted.y, converted.weights, settings.fit_intercept, settings.threads)
    engine = Engine(converted.design.matrix, risk, trusts_scales=units.scales is not None)
    if isinstance(alphas, Fractions):
        alphas = alphas.values * _largest_alpha(converted, units, engine)
    solutions = _solve_directly(problem, alphas)

    for alpha in alphas.tolist():
        if solutions and (alpha == 0 or settings.l1_ratio == 0):
            coef, intercept, decrement = next(solutions)
            start = Model.from_dense(coef, intercept)
            if alpha == 0:
                yield Fit(alpha, start, decrement, 1, None)
                continue
        penalty = units.penalty(alpha, settings.l1_ratio)
        if start:
            engine.propose(penalty, start.columns, *units.to_engine(*start))
            start = None
        gap, steps, trouble = engine.solve(penalty, settings.tol, settings.max_iter)
        columns, coef, intercept = engine.solution()
        yield Fit(alpha, Model(columns, *units.to_user(columns, coef, intercept)), gap, max(steps, 1), trouble)


def _solve_directly(problem: Problem, alphas: Vector) -> Iterator[direct.Solution] | None:
    """Solutions for the alphas that have no l1 part, if factoring suits the problem. The engine certifies them."""
    settings, X = problem.settings, problem.design.array
    if not (isinstance(settings.loss, Squared) and direct.suits(X)):
        return None
    smooth = alphas[alphas == 0] if settings.l1_ratio else alphas
    return direct.solve(X, problem.y, problem.weights, smooth, settings.fit_intercept, settings.threads)


def _largest_alpha(problem: Problem, units: Units, engine: Engine) -> float:
    """The least that zeroes every coefficient. No l2 penalty does, so there it is ten times the total variance."""
    if problem.settings.l1_ratio:
        largest = units.largest_gradient(engine.null_gradient()) / problem.settings.l1_ratio
    else:
        means, squares = problem.design.matrix.moments(problem.weights)
        with np.errstate(all="ignore"):
            variances = np.maximum(squares - problem.settings.fit_intercept * means**2, 0)
            largest = 10 * float(np.sum(variances if units.scales is None else variances * units.scales**2))
    if not largest < np.inf:
        if units.scales is None:
            raise BadlyScaled
        raise ValueError("X and y are so large that the default alpha overflows; rescale them, or choose alpha")
    return largest or 1.0  # with nothing to explain, any alpha gives the same model


def _warn_of_trouble(fits: list[Fit], settings: Settings) -> None:
    troubled = [fit for fit in fits if fit.trouble]
    if not troubled:
        return
    worst = max(troubled, key=lambda fit: fit.gap)
    short = (
        f"The fit stopped with a relative gap of {worst.gap:.2g} at alpha={worst.alpha:.3g}, for tol={settings.tol:g}"
    )
    message = {
        "out of steps": f"{short}, after max_iter={settings.max_iter} Newton steps. Raise max_iter, tol or alpha.",
        "stalled": f"{short}: rounding allows no further progress. Raise tol or alpha.",
        "no minimum": "No finite optimum exists: some of the rows are separable, so the loss keeps falling as the "
        "coefficients grow, and their size is arbitrary. Use alpha > 0.",
    }[str(worst.trouble)]
    if len(fits) > 1:
        message += f" This affects {len(troubled)} of the {len(fits)} alphas."
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
