"""The walks over a linear model's rows, in which a step costs the entries of its rows."""

import math
from collections.abc import Callable

import numpy as np

from talweg._checks import Vector
from talweg._core.stochastic.passes import Saga, SparseAdaGrad
from talweg._core.stochastic.visits import Rows
from talweg._stochastic.descent import Checkpoint, DivergenceError, Schedule, Trainer
from talweg._stochastic.risk import Order, Risk, Shuffler
from talweg._stochastic.scaling import ColumnSums, LossSums, Scaling
from talweg._stochastic.walks import Course, GuardedWalk, Walk

SAGA_LEVEL = 0.35  # the share of its own slope that a typical row's step takes back
ROUNDING = 1e-14  # of the terms that cancel in a score


def _split(risk: Risk, x: Vector) -> tuple[Vector, float]:
    """The coefficients and the intercept."""
    return x[: risk.matrix.shape[1]], float(x[-1]) if risk.fit_intercept else 0.0


def _join(risk: Risk, coef: Vector, intercept: float) -> Vector:
    return np.append(coef, intercept) if risk.fit_intercept else coef


def measure(risk: Risk, may_centre: bool = True) -> tuple[LossSums, Scaling]:
    losses = LossSums().plus(risk)
    return losses, ColumnSums().plus(risk, losses.curvature(risk), may_centre and not any(risk.intercept_penalty))[1]


def empty_model(risk: Risk) -> Vector | None:
    """With the intercept that suits y, if there is one to find."""
    constant = LossSums().plus(risk).constant(risk) if risk.fit_intercept and not risk.classifies else 0
    return _join(risk, np.zeros(risk.matrix.shape[1]), constant) if constant else None


def step_scales(risk: Risk) -> Vector:
    """For each variable, a factor for its step that undoes the units of its column."""
    scaling = measure(risk, may_centre=False)[1]
    stiffness = np.full(risk.matrix.shape[1], scaling.stiffness)
    stiffness[stiffness < 1e-190] = max(stiffness.max(), 1e-100)  # an empty column feels only the penalty
    return 1 / _join(risk, stiffness + risk.l2, scaling.intercept_stiffness)


class DescentWalk(Walk):
    """The estimators' stochastic gradient descent."""

    def __init__(self, risk: Risk, course: Course) -> None:
        self.risk, self.course = risk, course

    def begin(self, x: Vector, value: float, gradient: Vector, value_at: Callable[[Vector], float]) -> None:
        risk, course, start = self.risk, self.course, Checkpoint(*_split(self.risk, x))
        steps: Schedule | Scaling
        if course.step is None:
            losses, steps = measure(risk)
            risk, start = risk.evened(), start._replace(losses=losses)
        self.rows = Shuffler(risk.rows(), course.seed, retraces=course.step is None)
        n_rows = len(self.rows.rows)
        batch_size = min(course.batch_size, n_rows)
        if course.step is not None:
            count = -(-n_rows // batch_size)
            steps = Schedule(course.step * count**course.decay, course.decay, count)
        average_from = None if course.average_after is None else course.average_after * n_rows + batch_size
        self.trainer = Trainer(risk, start, steps, batch_size, average_from)
        if course.schedule in (None, "linear"):
            self.trainer.cool(max(course.passes, 1) * n_rows)

    def advance(self) -> Vector:
        try:
            self.trainer.advance(self.rows.next(), wants_objective=False)
            model = self.trainer.checkpoint().model()
        except DivergenceError:
            return _join(self.risk, np.full(self.risk.matrix.shape[1], math.nan), math.nan)
        self.step = self.trainer.last_step
        return _join(self.risk, *model)


class SagaWalk(GuardedWalk):
    """An automatic step suits each column's units, and a row comes the more often the steeper it is."""

    wanders = False

    def __init__(self, risk: Risk, course: Course) -> None:
        super().__init__(course)
        self.risk, self.step, n_rows = risk, course.step or 1.0, len(risk.y)
        self.scaling: Scaling | None = None
        self.steps: Vector | float
        self.before: Vector | None = None  # the point before the latest
        if course.step is None:
            rows, repeats = self._choose_steps()
        else:
            rows, repeats = Rows(risk.matrix), np.ones(n_rows, np.int64)
            self.steps, self.intercept_step = 1.0, float(risk.fit_intercept)
        self.factors = repeats.sum() / n_rows / np.maximum(repeats, 1)
        self.rows = Shuffler(np.repeat(np.arange(n_rows, dtype=np.int64), repeats), course.seed)
        self.saga = Saga(rows, risk)

    def _choose_steps(self) -> tuple[Rows, Order]:
        risk = self.risk
        losses, scaling = measure(risk)
        self.scaling, rows, weights = scaling, scaling.rows(risk), risk.all_weights()
        curvature = risk.loss.max_curvature if risk.loss.max_curvature < math.inf else 2 * losses.curvature(risk)
        curvature /= 2 if risk.classifies else 1  # most rows soon lie where such a loss is flatter
        stiffness, for_intercept = scaling.stiffness, 1 / scaling.intercept_stiffness
        squares = rows.squares(1 / stiffness) if isinstance(stiffness, np.ndarray) else rows.squares(None) / stiffness
        steepness = weights * (squares + risk.fit_intercept * for_intercept)
        typical = float(steepness[weights > 0].mean()) or 1.0
        repeats = np.maximum(np.rint(steepness / typical), weights > 0).astype(np.int64)
        level = SAGA_LEVEL / (curvature * typical * repeats.sum() / len(repeats))
        # A column need not forget faster than the rows' slopes are renewed.
        self.steps = 1 / (stiffness / level + risk.l2 * max(repeats.sum() / 2, 2))
        self.intercept_step = level * for_intercept * risk.fit_intercept
        return rows, repeats

    def _lift(self, coef: Vector) -> float:
        return self.scaling.lift(coef) if self.scaling else 0.0

    def _restart(self, x: Vector) -> None:
        coef, intercept = _split(self.risk, x)
        steps, intercept_step = self.step * self.steps, self.step * self.intercept_step
        self.saga.start(coef, intercept + self._lift(coef), steps, intercept_step, self.factors)

    def _halve(self) -> None:
        self.step /= 2
        self.saga.scale_steps(0.5)

    def advance(self) -> Vector:
        self.saga.run(self.rows.next())
        coef = self.saga.coef()
        self.before, self.latest = self.latest, _join(self.risk, coef, self.saga.intercept - self._lift(coef))
        return self.latest

    def distance(self, x: Vector, gradient: Vector) -> float:
        """A column far from zero, such as a timestamp, magnifies the intercept's rounding into a large gradient.

        So x is as near as can be when it has come to rest, and a step in centred units would be lost in that rounding.
        """
        risk, scaling = self.risk, self.scaling
        if scaling is None or not len(scaling.centred) or self.before is None:
            return math.inf
        (coef, _), (slopes, slope) = _split(risk, x), _split(risk, gradient.copy())
        rounding = ROUNDING * abs(scaling.centres * coef[scaling.centred]).sum()
        if (move := float(abs(x - self.before).max())) > rounding:
            return math.inf
        slopes[scaling.centred] -= scaling.centres * slope
        slopes = np.where(coef == 0, np.maximum(abs(slopes) - risk.l1, 0), slopes + risk.l1 * np.sign(coef))
        step = math.sqrt((slopes**2 * self.steps).sum() * self.intercept_step) + abs(slope) * self.intercept_step
        return move if step <= rounding else math.inf


class AdaGradStepper:
    """A `Stepper` for batches that come in order, with one step size from each reset to the next."""

    averages = False

    def __init__(self, risk: Risk, batch_size: int, scales: Vector) -> None:
        self.risk, self.batch_size, self.scales = risk, batch_size, scales
        self.adagrad = SparseAdaGrad(Rows(risk.matrix), risk)
        self.start: Vector | None = None

    def reset(self, x: Vector) -> None:
        self.start = x

    def run(self, order: Order, batches: Order, steps: Vector) -> None:
        if self.start is not None:
            own_steps = _split(self.risk, steps[0] * self.scales)
            self.adagrad.start(*_split(self.risk, self.start), *own_steps, self.batch_size)
            self.start = None
        self.adagrad.run(order[: len(batches) * self.batch_size])

    def point(self) -> Vector:
        return _join(self.risk, self.adagrad.coef(), self.adagrad.intercept)
