"""The commonest of scikit-learn's scorers, straight from the scores.

Cross-validation scores hundreds of models, and a scorer's checks of its input would cost more than the fits. Each
function here takes y as `Problem` holds it, and weights that sum to 1. Higher is better.
"""

from collections.abc import Callable

import numpy as np

from talweg._checks import Vector
from talweg.losses import Gamma, Logistic, Loss, Poisson, Tweedie

Metric = Callable[[Vector, Vector, Vector], float]  # of y, the scores and the weights


def negative_mean_loss(loss: Loss) -> Metric:
    total = loss._compile().total

    def metric(y: Vector, scores: Vector, weights: Vector) -> float:
        if scores.ndim == 1:
            return -total(y, scores, weights)
        by_class = scores.T
        if not isinstance(loss, Logistic):
            return -sum(total(2.0 * (y == k) - 1, np.ascontiguousarray(z), weights) for k, z in enumerate(by_class))
        shifted = by_class - by_class.max(axis=0)
        own = shifted[y.astype(np.intp), np.arange(len(y))]
        return float(weights @ (own - np.log(np.exp(shifted).sum(axis=0))))

    return metric


def quick_metric(name: str, loss: Loss, width: int) -> Metric | None:
    """The metric of that scorer, if there is one here for such a model."""
    if loss.classifies:
        if name == "neg_log_loss" and isinstance(loss, Logistic):
            return negative_mean_loss(loss)
        return _accuracy if name == "accuracy" else _roc_auc if name == "roc_auc" and width == 1 else None
    if name in _DEVIANCES and isinstance(loss, Tweedie) and _DEVIANCES[name].power <= loss.power:  # so y is valid
        half = negative_mean_loss(_DEVIANCES[name])
        return lambda y, scores, weights: 2 * half(y, scores, weights)
    if of_errors := _OF_ERRORS.get(name):
        return lambda y, scores, weights: float(of_errors(y, y - loss.predict(scores), weights))
    return None


def _accuracy(y: Vector, scores: Vector, weights: Vector) -> float:
    return float(weights @ ((scores > 0) == (y > 0) if scores.ndim == 1 else scores.argmax(axis=1) == y))


def _roc_auc(y: Vector, scores: Vector, weights: Vector) -> float:
    """The chance that a row of the second class outscores one of the first. A tie counts half."""
    order = scores.argsort()
    ranked, weights = scores[order], weights[order]
    ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(y) - 1)  # of the runs of equal scores
    positive = weights * (y[order] > 0)
    hits, misses = (np.append(0, part.cumsum()[ends]) for part in (positive, weights - positive))
    pairs = hits[-1] * misses[-1]
    return float(np.diff(hits) @ (misses[1:] + misses[:-1]) / (2 * pairs)) if pairs else np.nan


def _r2(y: Vector, errors: Vector, weights: Vector) -> float:
    if len(y) < 2:
        return np.nan
    left, spread = weights @ errors**2, weights @ (y - y[0] - weights @ (y - y[0])) ** 2
    return float(1 - left / spread if spread else left == 0)


_DEVIANCES = {"neg_mean_poisson_deviance": Poisson(), "neg_mean_gamma_deviance": Gamma()}
_OF_ERRORS: dict[str, Metric] = {
    "r2": _r2,
    "neg_mean_squared_error": lambda _, errors, weights: -float(weights @ errors**2),
    "neg_root_mean_squared_error": lambda _, errors, weights: -(float(weights @ errors**2) ** 0.5),
    "neg_mean_absolute_error": lambda _, errors, weights: -float(weights @ abs(errors)),
}
