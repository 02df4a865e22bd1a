"""`SGDRegressor` and `SGDClassifier`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_expit, log_softmax

from talweg._checks import Vector, as_array, check_length, check_vector
from talweg.linear.base import Classifier, Regressor
from talweg.linear.problem import class_weights, number_classes
from talweg.linear.sgd.base import StochasticModel, Targets
from talweg.losses import Logistic, Loss, ModifiedHuber

_SHARED_DOC = """
    It takes the parameters of scikit-learn's class of this name, and minimises, with b unpenalised::

        weighted_mean(loss(y, X @ w + b)) + alpha * (l1_ratio * |w|₁ + (1 − l1_ratio) / 2 * |w|²)

    Parameters
    ----------
    loss : str or talweg.losses.Loss
        By scikit-learn's name or talweg's.
    penalty : "l2", "l1", "elasticnet" or None
    alpha, l1_ratio : float
        `l1_ratio` is for the elastic net only.
    fit_intercept : bool
    max_iter : int
        The most passes that `fit` makes.
    tol : float or None
        `fit` stops when a pass lowers the objective by less than this share of itself, judged over at least
        `n_iter_no_change` passes; on few rows, several passes count as one. That is no certificate.
        None makes exactly `max_iter` passes.
    shuffle : bool
        Whether each pass, and each call of `partial_fit`, takes its rows in a random order.
    verbose : int
        Above 0, show a progress bar.
    epsilon : float
        Of the Huber and the epsilon-insensitive losses, in the units of y.
    random_state : int, generator or None
    learning_rate : str
        ``"auto"`` takes its steps from the data, whatever their units. The others are scikit-learn's: ``"constant"``,
        ``"invscaling"``, ``"optimal"``, ``"adaptive"``, ``"pa1"`` and ``"pa2"``. If they diverge, fitting raises a
        ValueError and the last model stands.
    eta0, power_t : float
        The first step and the exponent of those schedules. ``"auto"`` uses neither.
    early_stopping, validation_fraction, n_iter_no_change
        Judge the passes by their score on a share of the rows, which is held out.
    warm_start : bool
        Whether `fit` starts from the last model.
    average : bool or int
        Return the mean of the iterates: of all, or of those from that row on.
    batch_size : int
        The rows whose mean gradient makes a step.
    n_threads : int, optional
        For checking X, predicting, and fitting classes side by side. The model does not depend on it.
{}
    Attributes
    ----------
    coef_, intercept_
        In scikit-learn's shapes.
    n_iter_ : int
        The passes made.
    t_ : float
        One more than the visits to rows.
    """
_CLASSIFIER_DOC = """\
    class_weight : dict or "balanced", optional
        Multiplies the weight of each row of a class.
    n_jobs : int, optional
        A further limit on the threads.
"""


class _Estimator(StochasticModel):
    def _set_parameters(self, given: dict[str, Any]) -> None:
        for name in given.keys() - {"self"}:
            setattr(self, name, given[name])

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit to an array, a sparse matrix or a data frame. If this raises, the last fit stands."""
        self._train(X, y, sample_weight, False, coef_init=coef_init, intercept_init=intercept_init)
        return self


class SGDRegressor(Regressor, _Estimator):
    __doc__ = "Regression by stochastic gradient descent.\n" + _SHARED_DOC.format("")

    def __init__(
        self,
        loss: str | Loss = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int = 1,
        n_threads: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Make one pass over the next rows of a stream."""
        self._train(X, y, sample_weight, True)
        return self

    def _check_targets(self, y: NDArray[Any], weights: Vector, loss: Loss, classes: Any) -> Targets:
        values = np.array([check_vector(column, "y", len(weights)) for column in np.atleast_2d(y.T)]).T
        if not weights.all():  # a row without weight is dropped, whatever its target
            values = np.where(weights[:, None] > 0, values, values[weights.argmax()])
        for column in values.T:
            loss.check_target(column)
        return Targets(values, None, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class SGDClassifier(Classifier, _Estimator):
    __doc__ = "Classification by stochastic gradient descent, each class against the rest.\n" + _SHARED_DOC.format(
        _CLASSIFIER_DOC
    )

    def __init__(
        self,
        loss: str | Loss = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int = 1,
        n_threads: int | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one pass over the next rows of a stream. The first call needs all the `classes` that will come."""
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all of y, which partial_fit never sees; pass a dict")
        known = getattr(self, "classes_", None)
        if classes is not None:
            labels = as_array(classes, "classes").ravel()
            given = number_classes(labels, np.ones(len(labels)))[0] if len(labels) > 1 else None
            if given is None:
                raise ValueError(f"classes must list at least two labels, not {len(labels)} class(es)")
            if known is not None and given.tolist() != known.tolist():
                raise ValueError(f"classes={given.tolist()} is not the same as on the last call, {known.tolist()}")
            known = given
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        self._train(X, y, sample_weight, True, known)
        return self

    def _check_targets(self, y: NDArray[Any], weights: Vector, loss: Loss, classes: Any) -> Targets:
        check_length(y, "y", len(weights))
        classes, numbers = number_classes(y, weights) if classes is None else (classes, _find(y, classes, weights))
        if self.class_weight is not None:
            shares = np.bincount(numbers, weights / weights.max(), len(classes))
            weights = weights * class_weights(self.class_weight, classes, shares / shares.sum())[numbers]
            if not weights.any():
                raise ValueError("class_weight gives every row a weight of zero; at least one must be non-zero")
        return Targets(numbers, classes, weights)

    def _has_probabilities(self) -> bool:
        loss = getattr(self, "loss_", self.loss)
        return isinstance(loss, Logistic | ModifiedHuber) or loss in ("log_loss", "logistic", "modified_huber")

    def _probabilities(self, scores: Vector) -> Vector:
        """Each model's own, scaled to sum to 1."""
        if not isinstance(self.loss_, ModifiedHuber):
            return np.exp(self._log_probabilities(scores))
        chances = np.clip(scores if scores.ndim == 2 else np.multiply.outer(scores, [-1, 1]), -1, 1) + 1
        chances[~chances.any(axis=1)] = 1
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def _log_probabilities(self, scores: Vector) -> Vector:
        if isinstance(self.loss_, ModifiedHuber):
            with np.errstate(divide="ignore"):
                return np.log(self._probabilities(scores))
        if scores.ndim == 1:
            return super()._log_probabilities(scores)
        return np.asarray(log_softmax(log_expit(scores), axis=1))


def _find(y: NDArray[Any], classes: NDArray[Any], weights: Vector) -> NDArray[np.intp]:
    """Each row's number among the classes."""
    try:
        numbers = np.minimum(classes.searchsorted(y), len(classes) - 1)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of another type than the classes: {error}") from error
    if (is_unknown := (classes[numbers] != y) & (weights > 0)).any():
        label = y[is_unknown][:1].tolist()[0]
        raise ValueError(f"y has the label {label!r}, which is not among the classes {classes.tolist()}")
    return numbers
