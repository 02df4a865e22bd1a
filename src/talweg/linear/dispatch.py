"""Sends a problem to the fitter for data in memory, or to that for Dask arrays, which is imported only then."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

from talweg._checks import Vector
from talweg.linear import fitting, folds
from talweg.linear.fitting import Fractions, Result
from talweg.linear.model import Fit, Model
from talweg.linear.problem import Problem


def is_remote(problem: Problem) -> bool:
    return hasattr(problem, "scheduler")


def largest_alpha(problem: Problem) -> float:
    return float(_home(problem).largest_alpha(problem))


def fit_alphas(
    problem: Problem,
    alphas: Vector | Fractions,
    start: Model | None = None,
    on_progress: Callable[[float], object] | None = None,
) -> Result:
    result: Result = _home(problem).fit_alphas(problem, alphas, start, on_progress)
    return result


def fit_folds(
    problem: Problem, alphas: Vector, weights: Vector, on_progress: Callable[[float], object]
) -> Iterator[list[Fit]]:
    if not is_remote(problem):
        yield from folds.fit_folds(problem, alphas, weights, on_progress)
        return
    for k, training in enumerate(weights):
        fits = fit_alphas(replace(problem, weights=training), alphas).fits
        on_progress((k + 1) / len(weights))
        yield fits


def _home(problem: Problem) -> Any:
    return import_module("talweg.distributed.fitter") if is_remote(problem) else fitting
