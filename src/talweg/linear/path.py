"""Regularisation paths."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from talweg._checks import Vector, as_array, as_floats, check_count, check_number
from talweg.linear.fitting import Fractions, fit_alphas, warn_of_trouble
from talweg.linear.problem import check_problem
from talweg.linear.settings import check_settings
from talweg.losses import Loss
from talweg.penalties import Penalty


@dataclass(frozen=True, eq=False)
class Path:
    """The models along a path, one for each alpha.

    Attributes
    ----------
    alphas, gaps : ndarray of shape (n_alphas,)
    gap_kinds : list of str
        What each gap is; see ``gap_kind_`` in `LinearRegressor`.
    coefs : scipy.sparse.csr_array of shape (n_alphas, n_features)
        Above two classes a row has each class's coefficients in turn, and reshapes to (n_classes, n_features).
    intercepts : ndarray of shape (n_alphas,), or (n_alphas, n_classes) above two classes
    classes : ndarray, or None for regression
        Of two, a positive score predicts the second.
    n_passes : float
        How many times over the engine read X.
    """

    alphas: Vector
    coefs: Any
    intercepts: Vector
    gaps: Vector
    gap_kinds: list[str]
    classes: NDArray[Any] | None
    n_passes: float


def fit_path(
    X: Any,
    y: ArrayLike,
    *,
    loss: str | Loss = "squared",
    penalty: str | Penalty = "l1",
    l1_ratio: float = 1.0,
    alphas: int | ArrayLike = 100,
    min_ratio: float | None = None,
    sample_weight: ArrayLike | None = None,
    class_weight: Any = None,
    offset: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    standardize: bool = False,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    max_iter: int = 1000,
    n_threads: int | None = None,
) -> Path:
    """Fit a linear model for many alphas, each starting from the last and each with its own certificate.

    The other parameters are those of `LinearRegressor` and `LinearClassifier`; `max_iter` holds for each alpha.

    Parameters
    ----------
    alphas : int or array-like
        The values, in any order, which the result keeps; or how many to space geometrically, down from the least
        that zeroes every coefficient. With ``l1_ratio=0`` none does, and they start at ten times the total
        variance of X.
    min_ratio : float, optional
        The last alpha over the first, when `alphas` is a count. The default is 1e-2, or 1e-7 with ``l1_ratio=0``.
    """
    settings = check_settings(
        loss=loss,
        penalty=penalty,
        l1_ratio=l1_ratio,
        penalty_factor=penalty_factor,
        lower=lower,
        upper=upper,
        standardize=standardize,
        fit_intercept=fit_intercept,
        tol=tol,
        max_iter=max_iter,
        n_threads=n_threads,
    )
    problem = check_problem(X, y, settings, sample_weight, offset, class_weight)
    if isinstance(alphas, Integral):
        if min_ratio is None:
            min_ratio = 1e-7 if settings.is_ridge else 1e-2
        grid = np.geomspace(1, check_number(min_ratio, "min_ratio", 1e-300, 1), check_count(alphas, "alphas"))
        fits, passes = fit_alphas(problem, Fractions(grid))
    else:
        values = _check_alphas(alphas)
        order = np.argsort(-values, kind="stable")
        fits, passes = fit_alphas(problem, values[order])
        fits = [fits[rank] for rank in order.argsort()]
    warn_of_trouble(fits, settings)

    numbers, values, intercepts = zip(*(fit.model for fit in fits), strict=True)
    features, classes = np.divmod(np.concatenate(numbers), problem.width)
    parts = np.concatenate(values), classes * problem.n_features + features, np.cumsum([0, *map(len, values)])
    coefs = sparse.csr_array(parts, shape=(len(fits), problem.width * problem.n_features))
    coefs.sort_indices()
    return Path(
        np.array([fit.alpha for fit in fits]),
        coefs,
        np.array(intercepts) if problem.width > 1 else np.concatenate(intercepts),
        np.array([fit.outcome.gap for fit in fits]),
        [fit.outcome.gap_kind for fit in fits],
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
