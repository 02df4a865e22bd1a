"""The linear models, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit, log_expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from talweg._checks import Vector, check_flag, check_number
from talweg._design import check_design
from talweg._threads import count_threads
from talweg.linear.fitting import Fractions, Model, fit_alphas
from talweg.linear.problem import Problem, check_problem, check_settings
from talweg.losses import Loss

_SHARED_DOC = """
    It minimises, with the intercept b unpenalised::

        weighted_mean(loss(y, X @ w + b)) + alpha * (l1_ratio * |w|₁ + (1 − l1_ratio) / 2 * |w|²)

    Parameters
    ----------
    loss : str or talweg.losses.Loss
    alpha : float, optional
        The strength of the penalty; 0 for none. The default is a hundredth of the least value that zeroes every
        coefficient or, with ``l1_ratio=0``, one over the number of rows (the sum of the weights).
    l1_ratio : float
        From 0 (ridge) to 1 (lasso).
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
        ``"duality gap"``, which is a proof, or with ``alpha=0`` ``"Newton decrement"``, which is an estimate.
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
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a dense or sparse X. If this raises, the last fit stands.

        A row's weight counts as that many copies of it.
        """
        settings = check_settings(self.loss, self.l1_ratio, self.fit_intercept, self.tol, self.max_iter, self.n_threads)
        if settings.loss.classifies != isinstance(self, ClassifierMixin):
            other = "LinearClassifier" if settings.loss.classifies else "LinearRegressor"
            raise ValueError(f"loss={self.loss!r} belongs to {other}, not {type(self).__name__}")
        problem = check_problem(X, y, sample_weight, settings)
        (fit,), passes = fit_alphas(problem, self._alphas(problem, sample_weight), self._start(problem))

        coef = np.zeros(problem.design.matrix.shape[1])
        coef[fit.model.columns] = fit.model.coef
        self._match_columns(X, reset=True)
        self.n_features_in_ = len(coef)
        if problem.classes is None:
            self.coef_, self.intercept_ = coef, fit.model.intercept
        else:
            self.coef_, self.intercept_, self.classes_ = coef[None, :], np.array([fit.model.intercept]), problem.classes
        self.alpha_, self.gap_, self.n_iter_, self.n_passes_ = fit.alpha, fit.gap, fit.steps, passes
        self.gap_kind_ = "duality gap" if fit.alpha else "Newton decrement"
        return self

    def _alphas(self, problem: Problem, sample_weight: Any) -> Vector | Fractions:
        if self.alpha is not None:
            return np.array([check_number(self.alpha, "alpha")])
        if problem.settings.l1_ratio:
            return Fractions(np.array([0.01]))
        # One over the sum of the weights, which could itself overflow.
        return np.array([problem.weights.max() / (1 if sample_weight is None else float(np.max(sample_weight)))])

    def _start(self, problem: Problem) -> Model | None:
        if not (check_flag(self.warm_start, "warm_start") and hasattr(self, "coef_")):
            return None
        coef, intercept = self._parameters()
        if len(coef) != (n_features := problem.design.matrix.shape[1]):
            raise ValueError(f"warm_start needs the {len(coef)} features of the last fit, but X has {n_features}")
        return Model.from_dense(coef, intercept)

    def _parameters(self) -> tuple[Vector, float]:
        return np.ascontiguousarray(self.coef_, dtype=np.float64).ravel(), float(np.ravel(self.intercept_)[0])

    def _match_columns(self, X: Any, reset: bool) -> None:
        """Record or check the names of a data frame's columns. For other input scikit-learn's check only costs time."""
        if hasattr(self, "feature_names_in_") or not (isinstance(X, np.ndarray) or sparse.issparse(X)):
            validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=False)

    def _scores(self, X: Any) -> Vector:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        self._match_columns(X, reset=False)
        matrix = check_design(X, count_threads(self.n_threads)).matrix
        coef, intercept = self._parameters()
        if matrix.shape[1] != len(coef):
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting {len(coef)} features as input"
            )
        scores = matrix @ coef
        scores += intercept
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, _LinearModel):
    __doc__ = "Lasso, elastic net, ridge or least squares, with a certificate of optimality.\n" + _SHARED_DOC

    def predict(self, X: Any) -> Vector:
        """The prediction for each row."""
        return self._scores(X)


class LinearClassifier(ClassifierMixin, _LinearModel):
    __doc__ = "Penalised logistic regression for two classes, with a certificate of optimality.\n" + _SHARED_DOC

    def __init__(
        self,
        loss: str | Loss = "logistic",
        *,
        alpha: float | None = None,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            loss,
            alpha=alpha,
            l1_ratio=l1_ratio,
            fit_intercept=fit_intercept,
            tol=tol,
            max_iter=max_iter,
            warm_start=warm_start,
            n_threads=n_threads,
        )

    def decision_function(self, X: Any) -> Vector:
        """The log-odds of ``classes_[1]`` for each row."""
        return self._scores(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class for each row."""
        is_second = self._scores(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def predict_proba(self, X: Any) -> Vector:
        """The probability of each class, in the order of `classes_`, for each row."""
        return np.asarray(expit(np.multiply.outer(self._scores(X), [-1, 1])))

    def predict_log_proba(self, X: Any) -> Vector:
        """The logarithm of `predict_proba`, without underflow."""
        return np.asarray(log_expit(np.multiply.outer(self._scores(X), [-1, 1])))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
