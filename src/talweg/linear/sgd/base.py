"""What the two estimators share: `fit` and `partial_fit` as one procedure, and the state that a stream leaves."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import column_or_1d

from talweg._checks import Vector, as_array, check_flag, check_number, check_weights
from talweg._operands import Operand, finite_copy
from talweg._progress import Progress
from talweg._stochastic.descent import Checkpoint
from talweg._stochastic.outliers import FAR_TARGET
from talweg._stochastic.risk import Risk
from talweg._stochastic.scaling import ColumnSums, LossSums
from talweg._stochastic.training import Holdout, Outcome, Plan, Training
from talweg.linear import frames
from talweg.linear.base import LinearModel
from talweg.linear.sgd.settings import draw_seed, read_loss, read_penalty, read_plan
from talweg.losses import Loss

WARM_PASSES = 10  # a warm start takes up the automatic steps where at most this many passes leave them


class Targets(NamedTuple):
    """y, checked."""

    values: NDArray[Any]  # for classes, each row's number among them; otherwise a column for each output
    classes: NDArray[Any] | None
    weights: Vector  # with those of the classes

    @property
    def width(self) -> int:
        if self.classes is None:
            return int(self.values.shape[1])
        return 1 if len(self.classes) == 2 else len(self.classes)

    def of_model(self, k: int) -> Vector:
        """Above two classes, model k is for that class against the rest."""
        if self.classes is None:
            return np.ascontiguousarray(self.values[:, k])
        return np.where(self.values == (k if self.width > 1 else 1), 1.0, -1.0)


class Stream(NamedTuple):
    """Plain data, so that a pickled or saved model goes on as if it had never stopped."""

    seed: int
    columns: ColumnSums = ColumnSums()
    weighted_rows: int = 0
    mean_weight: float = 0.0
    models: tuple[Checkpoint, ...] = ()  # without an average, their coefficients are left to coef_

    @classmethod
    def restore(cls, stored: tuple[Any, ...]) -> "Stream":
        """Loading gives tuples without their names."""
        stream = cls(*stored)
        models = (model._replace(losses=LossSums(*model.losses)) for model in map(Checkpoint._make, stream.models))
        return stream._replace(columns=ColumnSums(*stream.columns), models=tuple(models))

    def weigh(self, weights: Vector) -> tuple["Stream", Vector | None]:
        """Weights count relative to the mean of all so far, so that they compare across batches."""
        count, largest = int(np.count_nonzero(weights)), float(weights.max())
        rows, own_mean = self.weighted_rows + count, float((weights / largest).sum()) / count * largest
        mean = self.mean_weight + (own_mean - self.mean_weight) * (count / rows)
        is_even = weights.min() == largest == mean
        return self._replace(weighted_rows=rows, mean_weight=mean), None if is_even else weights / mean


class StochasticModel(LinearModel):
    _stream: tuple[Any, ...]

    def _check_targets(self, y: NDArray[Any], weights: Vector, loss: Loss, classes: Any) -> Targets:
        raise NotImplementedError

    def _train(self, X: Any, y: Any, sample_weight: Any, is_partial: bool, classes: Any = None, **inits: Any) -> None:
        """Nothing is stored until all has gone well."""
        goes_on = is_partial and hasattr(self, "coef_")
        is_warm = check_flag(self.warm_start, "warm_start") and hasattr(self, "coef_")
        earlier = Stream.restore(self._stream) if hasattr(self, "_stream") and (goes_on or is_warm) else None
        stream = earlier if goes_on and earlier else Stream(draw_seed(self.random_state))
        loss, (l1, l2), plan = read_loss(self), read_penalty(self), read_plan(self, stream.seed, is_partial)
        if check_flag(self.early_stopping, "early_stopping") and is_partial:
            raise ValueError("early_stopping should be False with partial_fit, which makes one pass")

        X, encoding = (self._features(X), getattr(self, "encoding_", None)) if goes_on else frames.encode(X)
        matrix = Operand(X, "X", plan.threads).by_rows
        n_rows, n_features = matrix.shape
        targets = self._check_targets(_given_target(y, self), _given_weights(sample_weight, n_rows), loss, classes)
        holdout, weights = self._hold_out(targets, stream.seed) if self.early_stopping else (None, targets.weights)
        stream, unit_weights = stream.weigh(weights)
        fit_intercept, classifies = check_flag(self.fit_intercept, "fit_intercept"), targets.classes is not None
        risk = Risk(matrix, loss._compile(), targets.of_model(0), unit_weights, None, l1, l2, fit_intercept, classifies)

        starts = self._starts((targets.width, n_features), goes_on or is_warm, stream, **inits)
        if earlier and not goes_on and plan.schedule is None:
            starts = [start._replace(rows=min(earlier.models[0].rows, WARM_PASSES * n_rows)) for start in starts]
        total = None if plan.passes is None or plan.tol is not None else plan.passes * targets.width
        bar = Progress(type(self).__name__, total, "pass", enabled=bool(self.verbose))
        with stream.columns.restored_on_error(risk), bar:
            training = Training(risk, targets.of_model, plan, stream.columns, holdout, bar)
            outcomes = training.run(starts)
            _warn_if_unsettled(outcomes, plan)
            _warn_of_far_targets(outcomes, targets)
        # A later batch can measure the columns anew, and the table would be four times the size of the model.
        columns = training.columns if is_partial else training.columns._replace(table=None, table_weight=0.0)
        self._store(outcomes, stream._replace(seed=outcomes[0].seed, columns=columns), loss, targets.classes, encoding)

    def _starts(
        self, shape: tuple[int, int], from_last: bool, stream: Stream, coef_init: Any = None, intercept_init: Any = None
    ) -> list[Checkpoint]:
        """From the stream's models, with any change that the user has made to coef_ and intercept_ since."""
        coefs, intercepts = (self._dense_coef(), np.ravel(self.intercept_)) if from_last else (np.zeros(shape), None)
        if coef_init is not None:
            coefs = np.atleast_2d(finite_copy(coef_init, "coef_init"))
            if coefs.shape != shape:
                raise ValueError(f"coef_init has shape {coefs.shape}, but the data need {shape}")
        if coefs.shape[1] != shape[1]:
            name = type(self).__name__
            raise ValueError(f"X has {shape[1]} features, but {name} is expecting {coefs.shape[1]} features as input")
        if len(coefs) != shape[0]:
            raise ValueError("The model needs the classes or columns of the last y, but their number has changed")
        if intercept_init is not None:
            intercepts = finite_copy(intercept_init, "intercept_init").ravel()
        if intercepts is not None and len(intercepts) != shape[0]:
            raise ValueError(f"intercept_init has {len(intercepts)} entries, but the data need {shape[0]}")
        starts = []
        for k, model in enumerate(stream.models or [Checkpoint(np.empty(0))] * shape[0]):
            if not (model.samples and self.average):
                intercept = None if intercepts is None else float(intercepts[k])
                coef = np.ascontiguousarray(coefs[k], np.float64)
                model = model._replace(coef=coef, intercept=intercept, sums=None, samples=0)
            starts.append(model)
        return starts

    def _hold_out(self, targets: Targets, seed: int) -> tuple[Holdout, Vector]:
        """A share of the rows, or of each class, and the weights without them."""
        share, weights = check_number(self.validation_fraction, "validation_fraction", high=1), targets.weights.copy()
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
        groups = [rows]
        if targets.classes is not None:
            groups = [rows[targets.values[rows] == k] for k in range(len(targets.classes))]
        held = np.concatenate([group[: min(int(np.ceil(share * len(group))), len(group) - 1)] for group in groups])
        if not len(held) or share == 1:
            raise ValueError(
                f"validation_fraction={share} of {len(rows)} sample(s) leaves none to score or to train on"
            )
        weights[held] = 0
        return Holdout(held, targets.weights[held] / targets.weights[held].max()), weights

    def _store(self, outcomes: list[Outcome], stream: Stream, loss: Loss, classes: Any, encoding: Any) -> None:
        models = [outcome.checkpoint for outcome in outcomes]
        coefs, intercepts = zip(*(model.model() for model in models), strict=True)
        coef = coefs[0][None] if len(coefs) == 1 else np.array(coefs)
        self._keep(coef, np.array(intercepts), loss=loss, classes=classes, encoding=encoding)
        self.intercept_ = np.array(intercepts)  # an array for the regressor too, as in scikit-learn
        self.n_iter_, self.t_ = max(outcome.passes for outcome in outcomes), 1.0 + max(model.rows for model in models)
        kept = (model if model.samples else model._replace(coef=np.empty(0)) for model in models)
        self._stream = stream._replace(models=tuple(kept))


def _given_target(y: Any, model: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None")
    array = as_array(y, "y")
    has_outputs = array.ndim == 2 and array.shape[1] > 1 and is_regressor(model)
    return array if array.ndim == 1 or has_outputs else column_or_1d(array, warn=True)


def _given_weights(sample_weight: Any, n_rows: int) -> Vector:
    """At the scale that they were given in."""
    if sample_weight is None:
        return np.ones(n_rows)
    check_weights(sample_weight, n_rows)
    return np.full(n_rows, np.asarray(sample_weight, np.float64))


def _warn_of_far_targets(outcomes: list[Outcome], targets: Targets) -> None:
    for k, outcome in enumerate(outcomes):
        for row in outcome.far_targets[:1]:
            warnings.warn(
                f"Row {row} of this batch has the target {targets.of_model(k)[row]:g}, over {FAR_TARGET} times as far "
                "from the mean as is usual in the stream. With this loss, one such row can outweigh all the others. "
                "If it is an error, drop it or use loss='huber'.",
                stacklevel=4,
            )


def _warn_if_unsettled(outcomes: list[Outcome], plan: Plan) -> None:
    if gains := [outcome.last_gain for outcome in outcomes if outcome.last_gain is not None]:
        pace = f" by {max(gains):.3g} of itself with each pass" if 0 < max(gains) < 1 else ""
        warnings.warn(
            f"The objective may still be falling{pace} after max_iter={plan.passes} passes (tol={plan.tol:g}). Raise "
            "max_iter, or set tol=None to take a fixed number of passes.",
            ConvergenceWarning,
            stacklevel=4,
        )
