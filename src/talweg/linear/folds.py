"""Fits the same alphas to several subsets of the rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from talweg._checks import Vector
from talweg.linear.fitting import fit_alphas
from talweg.linear.model import Fit
from talweg.linear.problem import Problem


def fit_folds(
    problem: Problem, alphas: Vector, weights: Vector, on_progress: Callable[[float], object]
) -> Iterator[list[Fit]]:
    """Each fold's fits, in order. The caller scores and drops them one fold at a time, since dense ones are large.

    The alphas do not rise. `weights` has a row for each fold, which sums to 1 and takes the place of the problem's; a
    row of X with weight 0 is dropped. Every class has weight in every fold. `on_progress` is told the share of all the
    work that is done.
    """
    for k, training in enumerate(weights):

        def report(share: float, done: int = k) -> None:
            on_progress((done + share) / len(weights))

        yield fit_alphas(replace(problem, weights=training), alphas, on_progress=report).fits
