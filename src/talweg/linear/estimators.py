"""The linear models, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, check_flag, check_number
from talweg.linear.base import Classifier, LinearModel, Regressor
from talweg.linear.dispatch import fit_alphas
from talweg.linear.fitting import Fractions, warn_of_trouble
from talweg.linear.frames import Encoding
from talweg.linear.inputs import PerFeature, prepare
from talweg.linear.model import Fit, Model
from talweg.linear.problem import Problem
from talweg.losses import Loss, resolve
from talweg.penalties import Penalty

_SHARED_DOC = """
    It minimises, with the intercept b unpenalised::

        weighted_mean(loss(y, X @ w + b + offset)) + alpha * (l1_ratio * penalty(w) + (1 − l1_ratio) / 2 * |w|²)

    Parameters
    ----------
    loss : str or talweg.losses.Loss
    alpha : float, optional
        The strength of the penalty; 0 for none. The default is a hundredth of the least value that zeroes every
        coefficient or, with ``l1_ratio=0``, one over the number of rows (the sum of the weights).
    penalty : str or talweg.penalties.Penalty
        ``"l1"``, ``"mcp"``, ``"scad"``, or an object such as a `GroupLasso`.
    l1_ratio : float
        From 0 (ridge) to 1 (the penalty alone).
    penalty_factor : array-like of shape (n_features,), optional
        Multiplies each feature's whole penalty; 0 leaves it unpenalised. Used as given, not rescaled.
    lower, upper : float or array-like of shape (n_features,), optional
        Limits on the coefficients; ``lower=0`` makes them non-negative. For a data frame, these and
        `penalty_factor` may have an entry for each column, or be dictionaries by name.
    standardize : bool
        Whether the penalty applies to columns of unit (weighted) variance. `coef_` is in the units of X either way.
    fit_intercept : bool
    class_weight : dict or "balanced", optional
        For a classifier: multiplies the weights of each class's rows.
    tol : float
        The largest duality gap to accept, relative to the objective.
    max_iter : int
        The most Newton steps to take.
    warm_start : bool
        Whether to start from the last fit, if that is better than the empty model.
    handle_unknown : "error" or "ignore"
        Whether a level of a categorical column that was not seen in training is refused, or has no effect.
    n_threads : int, optional
        The default is every core that the process may use.

    Attributes
    ----------
    coef_, intercept_
        In scikit-learn's shapes.
    coef_names_ : ndarray
        After a fit on a data frame, the name of each coefficient.
    alpha_ : float
        The alpha that was used.
    gap_ : float
        The objective is above its minimum by at most this share of itself.
    gap_kind_ : str
        ``"duality gap"``, which is a proof, or ``"Newton decrement"``, which is an estimate: for ``alpha=0`` with a
        smooth loss, for MCP and SCAD, and for a loss or penalty of your own.
    n_iter_ : int
        The Newton steps taken, and at least 1.
    n_passes_ : float
        How many times over the engine read X.
    """


class CertifiedModel(LinearModel):
    """An estimator that the engine fits."""

    n_iter_: Any

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Given the `locals()` of `__init__`, whose signature scikit-learn needs spelt out."""
        self.__dict__.update(item for item in arguments.items() if item[0] != "self")

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, **overrides: Any
    ) -> tuple[Problem, Encoding | None]:
        """For the estimators whose parameters are the engine's own."""
        if self.handle_unknown not in ("error", "ignore"):
            raise ValueError(f"handle_unknown must be 'error' or 'ignore', not {self.handle_unknown!r}")
        if (classifies := resolve(self.loss).classifies) != isinstance(self, Classifier):
            other = "LinearClassifier" if classifies else "LinearRegressor"
            raise ValueError(f"loss={self.loss!r} belongs to {other}, not {type(self).__name__}")
        return prepare({**vars(self), **overrides}, X, y, sample_weight, offset)

    def _start(self, problem: Problem, width: int) -> Model | None:
        """The last fit, if a warm start is asked for and it has this many rows of coefficients."""
        if not (check_flag(getattr(self, "warm_start", False), "warm_start") and hasattr(self, "coef_")):
            return None
        n_features = (coef := self._dense_coef()).shape[1]
        if n_features != problem.n_features:
            raise ValueError(
                f"warm_start needs the {n_features} features of the last fit, but X has {problem.n_features}"
            )
        return Model.from_dense(coef, self.intercept_) if len(coef) == width else None

    def _keep_fit(self, fit: Fit, problem: Problem, encoding: Encoding | None) -> None:
        self._keep_model(fit.model, problem, encoding)
        self.gap_, self.gap_kind_, self.n_iter_ = fit.outcome.gap, fit.outcome.gap_kind, fit.outcome.steps


class _SingleFit(CertifiedModel):
    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        alpha: float | None = None,
        penalty: str | Penalty = "l1",
        l1_ratio: float = 1.0,
        penalty_factor: PerFeature = None,
        lower: PerFeature = None,
        upper: PerFeature = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        handle_unknown: str = "error",
        n_threads: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Self:
        """Fit to an array, a sparse matrix, a data frame or a Dask array. If this raises, the last fit stands.

        A row's weight counts as that many copies of it. The offset is added to its score, here and in predictions.
        """
        problem, encoding = self._prepare(X, y, sample_weight, offset)
        (fit,), passes = fit_alphas(problem, self._alphas(problem), self._start(problem, problem.width))
        warn_of_trouble([fit], problem.settings)
        self._keep_fit(fit, problem, encoding)
        self.alpha_, self.n_passes_ = fit.alpha, passes
        return self

    def _alphas(self, problem: Problem) -> Vector | Fractions:
        if self.alpha is not None:
            return np.array([check_number(self.alpha, "alpha")])
        return np.array([problem.row_weight]) if problem.settings.is_ridge else Fractions(np.array([0.01]))


class LinearRegressor(Regressor, _SingleFit):
    __doc__ = "Penalised regression, with a certificate of optimality.\n" + _SHARED_DOC


class LinearClassifier(Classifier, _SingleFit):
    __doc__ = "Penalised classification, with a certificate of optimality.\n" + _SHARED_DOC

    def __init__(
        self,
        loss: str | Loss = "logistic",
        *,
        alpha: float | None = None,
        penalty: str | Penalty = "l1",
        l1_ratio: float = 1.0,
        penalty_factor: PerFeature = None,
        lower: PerFeature = None,
        upper: PerFeature = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        handle_unknown: str = "error",
        n_threads: int | None = None,
        class_weight: Any = None,
    ) -> None:
        self._store_parameters(locals())
