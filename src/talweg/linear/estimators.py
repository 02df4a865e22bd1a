"""The linear models, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from talweg._checks import Vector, check_flag, check_number
from talweg._design import check_design
from talweg._threads import count_threads
from talweg.linear.fitting import Fractions, fit_alphas, warn_of_trouble
from talweg.linear.model import Model
from talweg.linear.problem import Problem, check_offset, check_problem
from talweg.linear.settings import check_settings
from talweg.losses import Logistic, Loss, resolve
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
        Limits on the coefficients; ``lower=0`` makes them non-negative.
    standardize : bool
        Whether the penalty applies to columns of unit (weighted) variance. `coef_` is in the units of X either way.
    fit_intercept : bool
    tol : float
        The largest duality gap to accept, relative to the objective.
    max_iter : int
        The most Newton steps to take.
    warm_start : bool
        Whether to start from the last fit, if that is better than the empty model.
    n_threads : int, optional
        The default is every core that the process may use.

    Attributes
    ----------
    coef_, intercept_
        In scikit-learn's shapes.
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


class _LinearModel(BaseEstimator):
    coef_: Vector
    intercept_: Any

    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        alpha: float | None = None,
        penalty: str | Penalty = "l1",
        l1_ratio: float = 1.0,
        penalty_factor: ArrayLike | None = None,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.lower = lower
        self.upper = upper
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Self:
        """Fit to a dense or sparse X. If this raises, the last fit stands.

        A row's weight counts as that many copies of it. The offset is added to its score, here and in predictions.
        """
        settings = check_settings(
            loss=self.loss,
            penalty=self.penalty,
            l1_ratio=self.l1_ratio,
            penalty_factor=self.penalty_factor,
            lower=self.lower,
            upper=self.upper,
            standardize=self.standardize,
            fit_intercept=self.fit_intercept,
            tol=self.tol,
            max_iter=self.max_iter,
            n_threads=self.n_threads,
        )
        if settings.loss.classifies != isinstance(self, ClassifierMixin):
            other = "LinearClassifier" if settings.loss.classifies else "LinearRegressor"
            raise ValueError(f"loss={self.loss!r} belongs to {other}, not {type(self).__name__}")
        problem = check_problem(X, y, settings, sample_weight, offset, getattr(self, "class_weight", None))
        (fit,), passes = fit_alphas(problem, self._alphas(problem), self._start(problem))
        warn_of_trouble([fit], settings)

        self._match_columns(X, reset=True)
        coef, intercept = fit.model.to_dense(problem.n_features), fit.model.intercept
        if problem.classes is None:
            self.coef_, self.intercept_ = coef[0], float(intercept[0])
        else:
            self.coef_, self.intercept_, self.classes_ = coef, intercept, problem.classes
        self.n_features_in_, self.has_offset_ = problem.n_features, offset is not None
        self.alpha_, self.n_passes_ = fit.alpha, passes
        self.gap_, self.gap_kind_, self.n_iter_, _ = fit.outcome
        return self

    def _alphas(self, problem: Problem) -> Vector | Fractions:
        if self.alpha is not None:
            return np.array([check_number(self.alpha, "alpha")])
        return np.array([problem.row_weight]) if problem.settings.is_ridge else Fractions(np.array([0.01]))

    def _start(self, problem: Problem) -> Model | None:
        if not (check_flag(self.warm_start, "warm_start") and hasattr(self, "coef_")):
            return None
        width, n_features = np.atleast_2d(self.coef_).shape
        if n_features != problem.n_features:
            raise ValueError(
                f"warm_start needs the {n_features} features of the last fit, but X has {problem.n_features}"
            )
        return Model.from_dense(self.coef_, self.intercept_) if width == problem.width else None

    def _match_columns(self, X: Any, reset: bool) -> None:
        """Record or check the names of a data frame's columns. For other input scikit-learn's check only costs time."""
        if hasattr(self, "feature_names_in_") or not (isinstance(X, np.ndarray) or sparse.issparse(X)):
            validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=False)

    def _scores(self, X: Any, offset: Any) -> Vector:
        """Of shape (rows,), or (rows, classes) above two classes."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        if offset is None and self.has_offset_:
            raise ValueError("This model was fitted with an offset, so it needs one to predict; pass zeros for none")
        self._match_columns(X, reset=False)
        matrix, coef = check_design(X, count_threads(self.n_threads)).matrix, np.atleast_2d(self.coef_)
        if matrix.shape[1] != coef.shape[1]:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting {coef.shape[1]} features "
                "as input"
            )
        scores = matrix @ np.ascontiguousarray(coef.T, dtype=np.float64)
        scores += self.intercept_
        if offset is not None:
            scores += check_offset(offset, *scores.shape).T
        return scores if len(coef) > 1 else scores[:, 0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, _LinearModel):
    __doc__ = "Penalised regression, with a certificate of optimality.\n" + _SHARED_DOC

    def predict(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """The prediction for each row: its score, or for Poisson, Gamma and Tweedie the mean exp(score)."""
        return resolve(self.loss).predict(self._scores(X, offset))


class LinearClassifier(ClassifierMixin, _LinearModel):
    __doc__ = "Penalised classification, with a certificate of optimality.\n" + _SHARED_DOC

    def __init__(
        self,
        loss: str | Loss = "logistic",
        *,
        alpha: float | None = None,
        penalty: str | Penalty = "l1",
        l1_ratio: float = 1.0,
        penalty_factor: ArrayLike | None = None,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
        class_weight: Any = None,
    ) -> None:
        self.class_weight = class_weight
        super().__init__(
            loss,
            alpha=alpha,
            penalty=penalty,
            l1_ratio=l1_ratio,
            penalty_factor=penalty_factor,
            lower=lower,
            upper=upper,
            standardize=standardize,
            fit_intercept=fit_intercept,
            tol=tol,
            max_iter=max_iter,
            warm_start=warm_start,
            n_threads=n_threads,
        )

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """Each row's score for ``classes_[1]`` or, above two classes, for each."""
        return self._scores(X, offset)

    def predict(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """The class with the highest score, for each row."""
        scores = self._scores(X, offset)
        return self.classes_.take(scores.argmax(axis=1) if scores.ndim == 2 else scores > 0)

    def _is_logistic(self) -> bool:
        return self.loss == "logistic" or isinstance(self.loss, Logistic)

    @available_if(_is_logistic)
    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """The probability of each class, in the order of `classes_`, for each row."""
        scores = self._scores(X, offset)
        return np.asarray(softmax(scores, axis=1) if scores.ndim == 2 else expit(np.multiply.outer(scores, [-1, 1])))

    @available_if(_is_logistic)
    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """The logarithm of `predict_proba`, without underflow."""
        scores = self._scores(X, offset)
        return np.asarray(
            log_softmax(scores, axis=1) if scores.ndim == 2 else log_expit(np.multiply.outer(scores, [-1, 1]))
        )
