"""How well the models of a fold do on its held-out rows."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import get_scorer, get_scorer_names

from talweg._checks import Vector, normalized
from talweg._design import check_design
from talweg.linear.base import Classifier, LinearModel, Regressor
from talweg.linear.dispatch import is_remote
from talweg.linear.frames import Encoding, as_frame
from talweg.linear.metrics import Metric, negative_mean_loss, quick_metric
from talweg.linear.model import Fit, Model
from talweg.linear.problem import Problem

Rows = NDArray[np.intp]

_BATCH_NUMBERS = 2**19  # of coefficients, or of scores, in one product: they should stay in cache


class Scoring:
    """`scoring` is None for minus the mean loss, a scorer's name, or ``scorer(estimator, X, y)``.

    X and `sample_weight` are as the user gave them. Class weights count in the loss, but a scorer does not see them.
    """

    def __init__(self, scoring: Any, X: Any, encoding: Encoding | None, sample_weight: Vector | None) -> None:
        if not (scoring is None or callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
            raise ValueError(
                "scoring must be None (the mean loss), one of sklearn.metrics.get_scorer_names(), or a function of "
                f"(estimator, X, y), not {scoring!r}"
            )
        if (getattr(scoring, "__module__", None) or "").startswith("sklearn.metrics") and hasattr(scoring, "__name__"):
            raise ValueError(f"scoring={scoring.__name__} is a metric; wrap it in sklearn.metrics.make_scorer")
        self.scoring, self.frame, self.encoding, self.sample_weight = scoring, as_frame(X), encoding, sample_weight

    def __call__(self, problem: Problem, rows: Rows, fits: Sequence[Fit]) -> Vector:
        """A score for each fit; higher is better, and NaN means that the scorer is not defined on these rows."""
        find_scores = _on_dask().held_out_scores if is_remote(problem) else held_out_scores
        scores, y = find_scores(problem, rows, [fit.model for fit in fits]), problem.y[rows]
        metric = self._metric(problem)
        if metric is None:
            return self._ask_scorer(problem, rows, fits, scores)
        weights = problem.weights if self.scoring is None else self.sample_weight
        weights = normalized(np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].max())
        with np.errstate(over="ignore", invalid="ignore"):  # a wild model merely scores badly
            return np.array([metric(y, z, weights) for z in scores])

    def _metric(self, problem: Problem) -> Metric | None:
        if self.scoring is None:
            return negative_mean_loss(problem.settings.loss)
        if self.scoring == "roc_auc" and problem.width > 1:
            raise ValueError("scoring='roc_auc' is for two classes; for more, use 'roc_auc_ovr' or 'roc_auc_ovo'")
        return quick_metric(self.scoring, problem.settings.loss, problem.width) if type(self.scoring) is str else None

    def _ask_scorer(self, problem: Problem, rows: Rows, fits: Sequence[Fit], scores: Iterator[Vector]) -> Vector:
        scorer, y, classes = get_scorer(self.scoring), problem.y[rows], problem.classes
        if is_remote(problem):
            X = _on_dask().HeldOutRows(len(rows), problem.n_features)
        else:
            X = problem.design.array[rows] if self.frame is None else self.frame[rows].to_native()
        lacks_a_class = classes is not None and len(np.unique(y)) < len(classes)
        if classes is not None:
            y = classes[class_numbers(problem)[rows]]
        options = {} if self.sample_weight is None else {"sample_weight": self.sample_weight[rows]}
        values = []
        for fit, z in zip(fits, scores, strict=True):
            model = (_HeldOutRegressor if classes is None else _HeldOutClassifier)()
            model.hold(fit, problem, self.encoding, X, z)
            try:
                values.append(float(scorer(model, X, y, **options)))
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
                raise ValueError(f"The fit has weights, so its scorer must take sample_weight: {error}") from error
            except AttributeError as error:
                if "predict_proba" not in str(error):
                    raise
                loss = problem.settings.loss
                raise ValueError(f"scoring={self.scoring!r} needs probabilities, which {loss} does not give") from error
            except ValueError as error:
                if not (lacks_a_class and any(word in str(error) for word in ("class", "label"))):
                    raise
                return np.full(len(fits), np.nan)
        return np.array(values)


def _on_dask() -> Any:
    return import_module("talweg.distributed.predictions")


class _HeldOut(LinearModel):
    """What a scorer is given: a fitted model, which already knows its scores on the held-out rows, offset included."""

    def hold(self, fit: Fit, problem: Problem, encoding: Encoding | None, X: Any, scores: Vector) -> None:
        self._keep_model(fit.model, problem, encoding)
        self.alpha_, self._held_out, self._held_out_scores = fit.alpha, X, scores

    def _scores(self, X: Any, offset: Any) -> Vector:
        return self._held_out_scores.copy() if X is self._held_out and offset is None else super()._scores(X, offset)


class _HeldOutRegressor(_HeldOut, Regressor):
    pass


class _HeldOutClassifier(_HeldOut, Classifier):
    pass


def held_out_scores(problem: Problem, rows: Rows, models: Sequence[Model]) -> Iterator[Vector]:
    """Each model's scores on these rows. Many models share each product, over only the columns in use."""
    width, is_used = problem.width, np.zeros(problem.n_features * problem.width, bool)
    is_used[0] = True  # a matrix needs a column
    for model in models:
        is_used[model.columns] = True
    features = np.flatnonzero(is_used.reshape(-1, width).any(axis=1))
    places = np.empty(problem.n_features, np.intp)
    places[features] = np.arange(len(features))
    matrix = check_design(_submatrix(problem.design.array, rows, features), problem.settings.threads).matrix
    offset = None if problem.offset is None else problem.offset[:, rows]
    lanes = max(_BATCH_NUMBERS // max(matrix.shape) // 8, 1) * 8  # whole vectors
    count = max(lanes // width, 1)
    for first in range(0, len(models), count):
        batch = models[first : first + count]
        coefs = np.zeros((len(features), len(batch), width))
        for k, model in enumerate(batch):
            used, classes = np.divmod(model.columns, width) if width > 1 else (model.columns, 0)
            coefs[places[used], k, classes] = model.coef
        products = _transposed(matrix @ coefs.reshape(len(features), -1)).reshape(len(batch), width, len(rows))
        for model, scores in zip(batch, products, strict=True):
            scores += model.intercept[:, None]
            if offset is not None:
                scores += offset
            yield scores.T if width > 1 else scores[0]


def _submatrix(X: Any, rows: Rows, columns: Rows) -> Any:
    if not sparse.issparse(X):
        return X[rows].take(columns, axis=1) if X.flags.c_contiguous else X.T[columns].take(rows, axis=1).T
    return X[rows][:, columns] if X.format == "csr" else X[:, columns][rows]


def _transposed(array: Vector) -> Vector:
    """A contiguous copy, made in blocks that stay in cache."""
    result = np.empty(array.shape[::-1])
    step = max(8192 // array.shape[1], 64)
    for first in range(0, len(array), step):
        result[:, first : first + step] = array[first : first + step].T
    return result


def class_numbers(problem: Problem) -> Rows:
    """Each row's place in `problem.classes`."""
    return (problem.y > 0 if problem.width == 1 else problem.y).astype(np.intp)
