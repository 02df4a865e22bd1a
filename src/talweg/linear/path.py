"""Regularisation paths."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from talweg._checks import Vector, check_flag
from talweg._progress import Progress
from talweg.linear.dispatch import fit_alphas
from talweg.linear.estimators import LinearClassifier, LinearRegressor
from talweg.linear.fitting import Fractions, warn_of_trouble
from talweg.linear.frames import Encoding
from talweg.linear.inputs import PerFeature, check_alphas, prepare
from talweg.linear.model import Fit
from talweg.linear.problem import Problem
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
    coef_names : ndarray, or None unless X was a data frame
        The name of each feature.
    """

    alphas: Vector
    coefs: Any
    intercepts: Vector
    gaps: Vector
    gap_kinds: list[str]
    classes: NDArray[Any] | None
    n_passes: float
    loss: Loss
    has_offset: bool
    encoding: Encoding | None = field(repr=False)

    @property
    def coef_names(self) -> NDArray[np.object_] | None:
        return None if self.encoding is None else self.encoding.feature_names

    def model(self, index: int) -> LinearRegressor | LinearClassifier:
        """The point with this index as a fitted estimator, which can predict, tabulate itself and be saved.

        Of its parameters, only the loss and alpha are those of the path.
        """
        index = range(len(self.alphas))[index]
        alpha, intercept = float(self.alphas[index]), np.array(self.intercepts[index], ndmin=1)
        model = (LinearRegressor if self.classes is None else LinearClassifier)(self.loss, alpha=alpha)
        coef = self.coefs[[index]].toarray().reshape(len(intercept), -1)
        model._keep(
            coef, intercept, loss=self.loss, classes=self.classes, encoding=self.encoding, has_offset=self.has_offset
        )
        model.alpha_, model.gap_, model.gap_kind_ = alpha, float(self.gaps[index]), self.gap_kinds[index]
        return model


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
    penalty_factor: PerFeature = None,
    lower: PerFeature = None,
    upper: PerFeature = None,
    standardize: bool = False,
    fit_intercept: bool = True,
    tol: float = 1e-6,
    max_iter: int = 1000,
    n_threads: int | None = None,
    progress: bool = False,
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
    progress : bool
        Whether to show a progress bar, on standard error.
    """
    problem, encoding = prepare(locals(), X, y, sample_weight, offset)
    grid = check_alphas(alphas, min_ratio, problem.settings)
    count = len(grid.values if isinstance(grid, Fractions) else grid)
    with Progress("path", count, "alpha", check_flag(progress, "progress")) as bar:
        if isinstance(grid, Fractions):
            fits, passes = fit_alphas(problem, grid, on_progress=bar.follow(count))
        else:
            order = np.argsort(-grid, kind="stable")
            fits, passes = fit_alphas(problem, grid[order], on_progress=bar.follow(count))
            fits = [fits[rank] for rank in order.argsort()]
    warn_of_trouble(fits, problem.settings)
    return _gather(fits, passes, problem, encoding)


def _gather(fits: list[Fit], passes: float, problem: Problem, encoding: Encoding | None) -> Path:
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
        problem.settings.loss,
        problem.offset is not None,
        encoding,
    )
