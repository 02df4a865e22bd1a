"""Fits the same alphas to several subsets of the rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Lock

import numpy as np
from scipy import sparse

from talweg._checks import Vector
from talweg._design import check_design
from talweg._threads import map_in_threads, serial_blas
from talweg.linear.fitting import fit_alphas
from talweg.linear.model import Fit
from talweg.linear.problem import Problem
from talweg.penalties import CompiledPenalty

LEAST_ENTRIES = 10**5  # below which a fit is mostly Python, which threads cannot share
MOST_ENTRIES = 2 * 10**8  # in all the folds that are fitted at once, since each may copy X


def fit_folds(
    problem: Problem, alphas: Vector, weights: Vector, on_progress: Callable[[float], object]
) -> Iterator[list[Fit]]:
    """Each fold's fits, in order. The caller scores and drops them one fold at a time, since dense ones are large.

    The alphas do not rise. `weights` has a row for each fold, which sums to 1 and takes the place of the problem's; a
    row of X with weight 0 is dropped. Every class has weight in every fold. `on_progress` is told the share of all the
    work that is done.
    """
    shares, lock, threads = np.zeros(len(weights)), Lock(), problem.settings.threads

    def fit(k: int, own_threads: int) -> list[Fit]:
        def report(share: float) -> None:
            with lock:
                shares[k] = share
                on_progress(float(shares.mean()))

        return fit_alphas(_fold(problem, weights[k], own_threads), alphas, on_progress=report).fits

    # A fold on each thread keeps them busier than all of them on one fold, so that is only for the folds left over.
    together = min(_most_at_once(problem), len(weights))
    shared = len(weights) // together * together if together > 1 else 0
    with serial_blas.for_job(problem.design.array.size, threads):
        yield from map_in_threads(lambda k: fit(k, threads // together), range(shared), together)
        yield from (fit(k, threads) for k in range(shared, len(weights)))


def _most_at_once(problem: Problem) -> int:
    settings, entries = problem.settings, problem.design.array.size * problem.width
    is_compiled = settings.loss._compile().is_native and isinstance(settings.penalty, CompiledPenalty)
    return max(min(settings.threads, MOST_ENTRIES // entries), 1) if is_compiled and entries > LEAST_ENTRIES else 1


def _fold(problem: Problem, weights: Vector, threads: int) -> Problem:
    """With a matrix of its own, since each holds its threads' sums. A sparse one is worth a copy without idle rows."""
    X, settings = problem.design.array, replace(problem.settings, threads=threads)
    rows = np.flatnonzero(weights)
    if sparse.issparse(X) and X.size > LEAST_ENTRIES and len(rows) < 0.9 * len(weights):
        return replace(problem, weights=weights, settings=settings).of_rows(rows, check_design(X[rows], threads))
    design = problem.design._replace(matrix=problem.design.matrix.on_threads(threads))
    return replace(problem, design=design, weights=weights, settings=settings)
