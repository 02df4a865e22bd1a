"""Regularisation paths."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from talweg._checks import Vector, as_array, as_floats, check_count, check_number
from talweg.linear.fitting import Fractions, fit_alphas
from talweg.linear.problem import check_problem, check_settings
from talweg.losses import Loss


@dataclass(frozen=True, eq=False)
class Path:
    """The models along a path, one for each alpha.

    Attributes
    ----------
    alphas, intercepts, gaps : ndarray of shape (n_alphas,)
        A gap is the duality gap relative to the objective or, where alpha is 0, the Newton decrement.
    coefs : scipy.sparse.csr_array of shape (n_alphas, n_features)
    classes : ndarray of shape (2,), or None for regression
        A positive score predicts the second.
    n_passes : float
        How many times over the engine read X.
    """

    alphas: Vector
    coefs: Any
    intercepts: Vector
    gaps: Vector
    classes: NDArray[Any] | None
    n_passes: float


def fit_path(
    X: Any,
    y: ArrayLike,
    *,
    loss: str | Loss = "squared",
    l1_ratio: float = 1.0,
    alphas: int | ArrayLike = 100,
    min_ratio: float | None = None,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    max_iter: int = 1000,
    n_threads: int | None = None,
) -> Path:
    """Fit a linear model for many alphas, each starting from the last and each with its own certificate.

    Parameters
    ----------
    X, y, sample_weight, loss, l1_ratio, fit_intercept, tol, max_iter, n_threads
        As for `LinearRegressor` and `LinearClassifier`. `max_iter` holds for each alpha.
    alphas : int or array-like
        The values, in any order, which the result keeps; or how many to space geometrically, down from the least
        that zeroes every coefficient. With ``l1_ratio=0`` none does, and they start at ten times the total
        variance of X.
    min_ratio : float, optional
        The last alpha over the first, when `alphas` is a count. The default is 1e-2, or 1e-7 with ``l1_ratio=0``.
    """
    settings = check_settings(loss, l1_ratio, fit_intercept, tol, max_iter, n_threads)
    problem = check_problem(X, y, sample_weight, settings)
    if isinstance(alphas, Integral):
        if min_ratio is None:
            min_ratio = 1e-2 if settings.l1_ratio else 1e-7
        grid = np.geomspace(1, check_number(min_ratio, "min_ratio", 1e-300, 1), check_count(alphas, "alphas"))
        fits, passes = fit_alphas(problem, Fractions(grid))
    else:
        values = _check_alphas(alphas)
        order = np.argsort(-values, kind="stable")
        fits, passes = fit_alphas(problem, values[order])
        fits = [fits[rank] for rank in order.argsort()]

    columns, coefs, intercepts = zip(*(fit.model for fit in fits), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    return Path(
        np.array([fit.alpha for fit in fits]),
        sparse.csr_array(
            (np.concatenate(coefs), np.concatenate(columns), starts), shape=(len(fits), problem.design.matrix.shape[1])
        ),
        np.array(intercepts),
        np.array([fit.gap for fit in fits]),
        problem.classes,
        passes,
    )


def _check_alphas(alphas: Any) -> Vector:
    values = as_floats(as_array(alphas, "alphas"), "alphas")
    if values.ndim != 1 or not len(values):
        raise ValueError(f"alphas must be a count or a non-empty list of values, not {alphas!r}")
    for extreme in (values.min(), values.max()):
        check_number(float(extreme), "Each of the alphas")
    return values
