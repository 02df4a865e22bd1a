"""Stochastic gradient descent on one linear model: its steps, its average, and the watch for divergence."""

import math
from typing import NamedTuple

import numpy as np

from talweg._checks import Vector
from talweg._core.stochastic.passes import Descent, Rule
from talweg._core.stochastic.visits import Rows
from talweg._stochastic.risk import Order, Risk
from talweg._stochastic.scaling import LossSums, Scaling

# A level is the share of a typical row's residual that a step would remove, if nothing cut it short.
STREAM_LEVEL = 1.0  # the first level, if the noise of the last steps is to stay in the model
COOLED_LEVEL = 16.0  # and if the steps are to fall to zero
MEMORY = 0.4  # with an l2 penalty the steps tend to 1 / (MEMORY l2 t), which forgets the start faster than 1 / (l2 t)
KEPT = 0.5  # after each pass, of the depth to which the l1 penalty has sunk the zero coefficients
DIVERGED = 100  # times the loss at the start


class DivergenceError(ValueError):
    pass


def slowdown(rows_seen: Vector | int, entries: float, n_columns: int) -> Vector:
    """How many times lower the level is after that many rows, each with about so many entries."""
    return np.sqrt(1 + rows_seen / (1 + math.sqrt(entries * n_columns)))


class Schedule(NamedTuple):
    """Step t, counted from 0, has size first / (lag + t) ** power."""

    first: float
    power: float = 0.0
    lag: float = 1.0
    rule: Rule = Rule.PLAIN

    def sizes(self, start: int, count: int) -> Vector:
        return self.first * (self.lag + np.arange(start, start + count, dtype=np.float64)) ** -self.power


class Checkpoint(NamedTuple):
    """All that a model needs in order to go on."""

    coef: Vector
    intercept: float | None = None  # None to start from the best constant
    losses: LossSums = LossSums()
    steps: int = 0
    rows: int = 0
    sums: Vector | None = None  # of the iterates in the average, each followed by its intercept
    samples: int = 0
    until_sample: int = 0
    first_loss: float | None = None  # of the model that it all began with

    def model(self) -> tuple[Vector, float]:
        """The average, once there is one."""
        if self.sums is None or not self.samples:
            return self.coef, self.intercept or 0.0
        return self.sums[:-1] / self.samples, self.sums[-1] / self.samples


class Trainer:
    """Takes a Schedule, or a Scaling for automatic steps. The average begins with the row `average_from`, from 1."""

    def __init__(
        self,
        risk: Risk,
        start: Checkpoint,
        steps: Schedule | Scaling,
        batch_size: int,
        average_from: int | None,
        is_stream: bool = False,
    ) -> None:
        self.risk, self.start, self.steps, self.average_from = risk, start, steps, average_from
        self.batch_size, self.steps_taken, self.rows_seen = batch_size, start.steps, start.rows
        self.pace, self.cooling = 1.0, 0.0  # the steps' factor, and what it loses with each row
        self.sums: Vector | None = None
        self.curvature = start.losses.curvature(risk)
        self.scaling = steps if isinstance(steps, Scaling) else None
        rows = Rows(risk.matrix) if self.scaling is None else self.scaling.rows(risk)
        self.descent = Descent(rows, risk)
        if isinstance(steps, Schedule):
            held = 1 if risk.fit_intercept else math.inf
            self.descent.start(start.coef, start.intercept or 0, steps.rule, batch_size, None, 1, 0, held, 0)
        else:
            self.level = STREAM_LEVEL if is_stream else self._cooled_level(steps)
            self._start_scaled(steps)
        self.probe = risk.sample(256)
        self.first_loss = self._probe_loss() if start.first_loss is None else start.first_loss

    def _cooled_level(self, scaling: Scaling) -> float:
        """Noise costs more where the l1 penalty of one pass outweighs the push that one entry gives its coefficient."""
        losses = self.start.losses
        push = math.sqrt(losses.square_slope / losses.weight * scaling.square / (scaling.entries or 1))
        weight = self.risk.l1 * self.risk.count() / (push or 1)
        return max(COOLED_LEVEL / (1 + weight / 12), 2)

    def _start_scaled(self, scaling: Scaling) -> None:
        risk, start = self.risk, self.start
        self.gain = scaling.batch_gain(risk, self.batch_size)
        intercept = (
            start.losses.constant(risk) if start.intercept is None else start.intercept + scaling.lift(start.coef)
        )
        # The intercept slows down as a column of typical values would, unless the penalty dwarfs those.
        share = 1 / (scaling.square / scaling.intercept_stiffness + 10 * risk.l2 / self.curvature or 1)
        stiffness = scaling.stiffness if isinstance(scaling.stiffness, np.ndarray) else None
        own = scaling.intercept_stiffness - (0 if stiffness is not None else share * float(scaling.stiffness))
        self.descent.start(
            start.coef, intercept, Rule.SCALED, self.batch_size,
            stiffness, self._shift(), self.curvature, own if risk.fit_intercept else math.inf, share,
        )  # fmt: skip

    def cool(self, rows: float) -> None:
        """Let the steps fall in a straight line from here, to zero after that many more rows."""
        self.cooling = self.pace / rows

    def _levels(self, scaling: Scaling, rows_seen: Vector) -> Vector:
        for_each_row = self.batch_size / slowdown(rows_seen, scaling.entries, self.risk.matrix.shape[1])
        return np.minimum(self.level * for_each_row, self.level if self.batch_size == 1 else self.gain) / self.curvature

    def _shift(self) -> float:
        if self.scaling is None:
            return 1.0
        level = self._levels(self.scaling, np.array([self.rows_seen], np.float64))[0]
        common = 0 if isinstance(self.scaling.stiffness, np.ndarray) else self.scaling.stiffness
        return float(common + level * MEMORY * self.risk.l2 * self.rows_seen / self.batch_size)

    def _sizes(self, rows: int) -> Vector:
        """Of the steps on that many more rows."""
        ahead = np.arange(0, rows, self.batch_size, dtype=np.float64)
        if isinstance(self.steps, Schedule):
            sizes = self.steps.sizes(self.steps_taken, len(ahead))
        else:
            sizes = self._levels(self.steps, self.rows_seen + ahead)
            sizes[-1] *= (rows - ahead[-1]) / self.batch_size  # a short batch is noisier
        sizes *= self.pace - self.cooling * ahead if self.cooling else self.pace
        return sizes

    def advance(self, order: Order, wants_objective: bool = True) -> float:
        """Step through these rows. Returns their mean loss at the moment that each was met, plus the last penalty."""
        if self.rows_seen > self.start.rows:
            self.descent.set_shift(self._shift(), KEPT if self.scaling else 0)
        scores, sizes = np.empty(len(order)), self._sizes(len(order))
        self.pace, self.last_step = max(self.pace - self.cooling * len(order), 0), float(sizes[-1])
        plain = len(sizes)
        if self.average_from is not None and self.sums is None:
            plain = min(max((self.average_from - self.rows_seen - 1) // self.batch_size, 0), plain)
        cut = plain * self.batch_size
        self.descent.run(order[:cut], sizes[:plain], scores[:cut])
        if plain < len(sizes):
            self._begin_average()
            self.descent.run(order[cut:], sizes[plain:], scores[cut:])
        self.steps_taken, self.rows_seen = self.steps_taken + len(sizes), self.rows_seen + len(order)
        objective = self.risk.mean_loss(order, scores) + self.descent.penalty() if wants_objective else scores[-1]
        if not math.isfinite(objective + self.descent.intercept):
            raise self._divergence()
        return float(objective) if wants_objective else math.nan

    def objective(self) -> float:
        """At the latest iterate."""
        rows = self.risk.rows()
        return self.risk.mean_loss(rows, self.descent.score(rows)) + self.descent.penalty()

    def _begin_average(self) -> None:
        """Adding up an iterate costs every column, so on very sparse rows the average takes them at intervals."""
        n_columns, weights = self.risk.matrix.shape[1], self.risk.all_weights()
        entries = Rows(self.risk.matrix).totals(weights)[1] / weights.sum() * self.batch_size
        self.sums = np.zeros(n_columns + 1)
        self.descent.average_into(self.sums, 1 + int(n_columns / (8 * entries + 256)))
        self.descent.until_sample = self.start.until_sample

    def _probe_loss(self) -> float:
        return self.risk.mean_loss(self.probe, self.descent.score(self.probe))

    def _divergence(self) -> DivergenceError:
        return DivergenceError(
            f"The iterates diverged within {self.steps_taken} steps. "
            + ("Use a smaller step size, or the automatic one." if self.scaling is None else "Rescale X and y.")
        )

    def check(self) -> None:
        """A model far worse than none has run away. A classifier's scale is harmless if its slopes are bounded."""
        limit, risk, losses = 0.0, self.risk, self.start.losses
        if self.scaling is None and not (risk.classifies and risk.loss.max_slope < math.inf):
            at_zero = risk.mean_loss(
                self.probe, np.zeros(len(self.probe)) if risk.offset is None else risk.offset[self.probe]
            )
            limit = DIVERGED * max(self.first_loss, at_zero, losses.value_at_zero / (losses.weight or 1))
        if not self._probe_loss() < (limit or math.inf):
            raise self._divergence()

    def checkpoint(self) -> Checkpoint:
        descent, coef, sums = self.descent, self.descent.coef(), self.start.sums
        lift = self.scaling.lift if self.scaling else lambda _: 0.0
        if not descent.is_finite:
            raise self._divergence()
        if self.sums is not None:
            sums = self.sums + (0 if sums is None else sums)
            sums[-1] -= lift(self.sums)
        return Checkpoint(
            coef, descent.intercept - lift(coef), self.start.losses, self.steps_taken, self.rows_seen,
            sums, self.start.samples + descent.samples, descent.until_sample, self.first_loss,
        )  # fmt: skip
