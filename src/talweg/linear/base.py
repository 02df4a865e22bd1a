"""What every estimator with `coef_` and `intercept_` can do once it is fitted, however it was fitted.

A subclass passes X through `frames.encode` in `fit`, and ends by calling `_keep`.
"""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from talweg._checks import Vector, is_dask, realigned
from talweg._design import multiply
from talweg._threads import count_threads
from talweg.distributed import gathered
from talweg.linear import frames, saving
from talweg.linear.model import Model
from talweg.linear.problem import Problem, check_offset
from talweg.linear.table import Table, tabulate
from talweg.losses import Logistic, Loss, Tweedie

_Method = TypeVar("_Method", bound=Callable[..., Any])


class LinearModel(BaseEstimator):
    coef_: Any
    intercept_: Any
    classes_: NDArray[Any]
    loss_: Loss

    def _keep(
        self,
        coef: Vector,
        intercept: Vector,
        *,
        loss: Loss,
        classes: NDArray[Any] | None = None,
        encoding: frames.Encoding | None = None,
        has_offset: bool = False,
    ) -> None:
        """Record a fit. `coef` has shape (scores, features), and predicts fastest in Fortran order."""
        is_flat = classes is None and len(coef) == 1
        self.coef_, self.intercept_ = (coef[0], float(intercept[0])) if is_flat else (coef, intercept)
        self.loss_, self.encoding_, self.has_offset_ = loss, encoding, has_offset
        if classes is not None:
            self.classes_ = classes
        self.n_features_in_ = coef.shape[1] if encoding is None else len(encoding.columns)
        if encoding is not None and all(isinstance(name, str) for name in encoding.columns):
            self.feature_names_in_ = np.array(encoding.columns, dtype=object)
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _keep_model(self, model: Model, problem: Problem, encoding: frames.Encoding | None) -> None:
        coef, loss, has_offset = model.to_dense(problem.n_features), problem.settings.loss, problem.offset is not None
        self._keep(coef, model.intercept, loss=loss, classes=problem.classes, encoding=encoding, has_offset=has_offset)

    def _features(self, X: Any) -> Any:
        """New rows, encoded as those of the fit were. The result still needs `check_design`."""
        encoding, frame = getattr(self, "encoding_", None), frames.as_frame(X)
        if frame is None and encoding is None:
            return X
        if frame is None or encoding is None or frame.columns != encoding.columns:
            is_refused_below = frame is None and encoding is not None and encoding.levels
            if not is_refused_below:  # scikit-learn's own warnings and errors, which its users know
                validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        ignores_unknown = getattr(self, "handle_unknown", "error") == "ignore"
        return frames.transform(X if frame is None else frame, encoding, ignores_unknown)

    def _scores(self, X: Any, offset: Any) -> Vector:
        """Of shape (rows,), or (rows, classes) above two classes."""
        coef = self._dense_coef()
        if offset is None and getattr(self, "has_offset_", False):
            raise ValueError("This model was fitted with an offset, so it needs one to predict; pass zeros for none")
        vectors = np.ascontiguousarray(coef.T, dtype=np.float64)
        scores = multiply(self._features(X), vectors, self._threads(), type(self).__name__)
        scores += self.intercept_
        if offset is not None:
            scores += check_offset(offset, *scores.shape).T
        return scores if len(coef) > 1 else scores[:, 0]

    def _threads(self) -> int:
        return count_threads(getattr(self, "n_threads", None))

    def _dense_coef(self) -> Vector:
        """Of shape (scores, features)."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        return np.atleast_2d(self.coef_.toarray() if sparse.issparse(self.coef_) else realigned(self.coef_))

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        """The name of each feature in `coef_`, such as ``age`` or ``region=north``, after a fit on a data frame."""
        if (encoding := getattr(self, "encoding_", None)) is None:
            raise AttributeError("coef_names_ exists only after a fit on a data frame")
        return encoding.feature_names  # type: ignore[no-any-return]

    def coef_table(self, names: ArrayLike | None = None, top: int | None = None) -> Table:
        """The coefficients that are not zero, by name, from the largest in size down.

        Parameters
        ----------
        names : array-like of shape (n_features,), optional
            Such as a vectoriser's ``get_feature_names_out()``. The default is `coef_names_`, or else x0, x1 and so on.
        top : int, optional
            The most rows to return.
        """
        names = getattr(self, "coef_names_", None) if names is None else names
        return tabulate(self._dense_coef(), names, getattr(self, "classes_", None), top)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model for `talweg.load`, which runs no code from the file. The write is atomic."""
        check_is_fitted(self, "coef_")
        saving.save(self, path)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse array of shape (scores, features), which makes a pickle smaller."""
        self.coef_ = sparse.csr_array(self._dense_coef())
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        coef = self._dense_coef()
        self.coef_ = coef[0] if len(coef) == 1 and not hasattr(self, "classes_") else coef
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _lazy_on_dask(method: _Method) -> _Method:
    """Given a Dask array, the method returns one."""

    @wraps(method)
    def dispatch(self: LinearModel, X: Any, offset: Any = None) -> Any:
        if not is_dask(X):
            return method(self, X, offset)
        from talweg.distributed.predictions import predict_lazily

        return predict_lazily(self, method.__name__, X, offset)

    return cast(_Method, dispatch)


class Regressor(RegressorMixin, LinearModel):
    @_lazy_on_dask
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """The prediction for each row: its score, or for Poisson, Gamma and Tweedie the mean exp(score)."""
        scores = self._scores(X, offset)
        return self.loss_.predict(scores) if hasattr(self, "loss_") else scores

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """The R² of the predictions."""
        y, predictions, sample_weight = map(gathered, (y, self.predict(X, offset), sample_weight))
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags, loss = super().__sklearn_tags__(), getattr(self, "loss", None)
        tags.target_tags.positive_only = isinstance(loss, Tweedie) or loss in ("poisson", "gamma", "tweedie")
        return tags


def _has_probabilities(model: "Classifier") -> bool:
    return model._has_probabilities()


class Classifier(ClassifierMixin, LinearModel):
    @_lazy_on_dask
    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """Each row's score for ``classes_[1]`` or, above two classes, for each."""
        return self._scores(X, offset)

    @_lazy_on_dask
    def predict(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """The class with the highest score, for each row."""
        scores = self._scores(X, offset)
        return self.classes_.take(scores.argmax(axis=1) if scores.ndim == 2 else scores > 0)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """The accuracy of the predictions."""
        y, predictions, sample_weight = map(gathered, (y, self.predict(X, offset), sample_weight))
        return float(accuracy_score(y, predictions, sample_weight=sample_weight))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @_lazy_on_dask
    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """The probability of each class, in the order of `classes_`, for each row."""
        return self._probabilities(self._scores(X, offset))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @_lazy_on_dask
    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> Vector:
        """The logarithm of `predict_proba`, without underflow."""
        return self._log_probabilities(self._scores(X, offset))

    # A subclass whose probabilities are not the multinomial model's overrides these three.

    def _has_probabilities(self) -> bool:
        """By the fitted loss or, before a fit, by the parameter."""
        loss = self.loss_ if hasattr(self, "loss_") else getattr(self, "loss", "logistic")
        return loss == "logistic" or isinstance(loss, Logistic)

    def _probabilities(self, scores: Vector) -> Vector:
        if scores.ndim == 2:
            return np.asarray(softmax(scores, axis=1))
        odds = np.array([scores, -scores])  # against each class; NumPy's exp is several times as fast as expit
        with np.errstate(over="ignore"):
            np.exp(odds, out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds).T

    def _log_probabilities(self, scores: Vector) -> Vector:
        if scores.ndim == 2:
            return np.asarray(log_softmax(scores, axis=1))
        return np.asarray(log_expit(np.multiply.outer(scores, [-1, 1])))
