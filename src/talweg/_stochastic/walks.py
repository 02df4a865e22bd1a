"""The passes of `minimize`'s stochastic methods. After each the driver looks at all the rows; a walk may retreat."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from talweg._checks import Vector
from talweg._stochastic.risk import Order, Shuffler

MAX_RETREATS = 40  # in one pass
TRIAL_STEPS = 32  # with each step size that the search tries
_DECAYS = {"constant": 0.0, "sqrt": 0.5, "inverse": 1.0, "linear": 0.0}
SCHEDULES = tuple(_DECAYS)


class Course(NamedTuple):
    """What a solver asks of its passes."""

    step: float | None  # None for an automatic one
    schedule: str | None  # None for that of an automatic step
    passes: int
    batch_size: int
    average_after: int | None  # passes
    seed: int | None  # None to keep the rows in order

    @property
    def decay(self) -> float:
        return _DECAYS[self.schedule or "constant"]

    def factors(self, done: Vector, patience: float) -> Vector:
        """Of the step, after these numbers of passes. An automatic step shrinks twice: the budget may never be used."""
        if self.schedule is None:
            return (1 - done / self.passes) / np.sqrt(1 + done / patience)
        return 1 - done / self.passes if self.schedule == "linear" else (1 + done) ** -self.decay


class Walk:
    wanders = True  # its objective may stand still for long, and yet fall later
    step = math.nan
    guess: Vector | None = None  # a start that may be better than the user's

    def start(self, x: Vector, value: float, gradient: Vector, value_at: Callable[[Vector], float]) -> None:
        if self.guess is not None and (found := value_at(self.guess)) < value:
            x, value = self.guess, found
        self.begin(x, value, gradient, value_at)

    def begin(self, x: Vector, value: float, gradient: Vector, value_at: Callable[[Vector], float]) -> None:
        raise NotImplementedError

    def advance(self) -> Vector:
        """The point after one more pass."""
        raise NotImplementedError

    def retreats(self, value: float) -> bool:
        """Given the objective at that point: whether the pass has been undone, and is to be made again."""
        return False

    def distance(self, x: Vector, gradient: Vector) -> float:
        """From the latest point to the minimiser, in the largest entry, if the walk can tell."""
        return math.inf


class GuardedWalk(Walk):
    """Halves an automatic step after a pass that ends well above the start, and makes that pass again.

    A method that does not wander also halves it when its objective has stopped falling.
    """

    def __init__(self, course: Course) -> None:
        self.course, self.done, self.retreats_made, self.idle = course, 0, 0, 0

    def begin(self, x: Vector, value: float, gradient: Vector, value_at: Callable[[Vector], float]) -> None:
        self.kept = self.latest = x
        self.first = self.best = value
        self._restart(x)

    def _restart(self, x: Vector) -> None:
        raise NotImplementedError

    def _halve(self) -> None:
        raise NotImplementedError

    def retreats(self, value: float) -> bool:
        noise = 1e-11 * abs(self.best)
        if (
            self.course.step is None
            and value > 2 * self.first - self.best + noise
            and self.retreats_made < MAX_RETREATS
        ):
            self._halve()
            self._restart(self.kept)
            self.retreats_made += 1
            return True
        self.idle = self.idle + 1 if value > self.best + noise else 0
        if self.idle >= 4 and self.course.step is None and not self.wanders:
            self._halve()
            self.idle = 0
        self.kept, self.best, self.done, self.retreats_made = self.latest, min(self.best, value), self.done + 1, 0
        return False


class Stepper(Protocol):
    averages: bool

    def reset(self, x: Vector) -> None: ...
    def run(self, order: Order, batches: Order, steps: Vector) -> None: ...
    def point(self) -> Vector: ...


class BatchWalk(GuardedWalk):
    """Minibatch steps, of a size that is given or that does best in short trials.

    With `fixes_batches`, the batches keep their rows and only their order changes. `follows_signs` says that a step is
    a length in x, as in AdaGrad, and not a multiple of the gradient.
    """

    def __init__(
        self, stepper: Stepper, course: Course, n_rows: int, scales: Vector, fixes_batches: bool, follows_signs: bool
    ) -> None:
        super().__init__(course)
        self.stepper, self.scales, self.follows_signs, self.wanders = stepper, scales, follows_signs, not fixes_batches
        self.rows = Shuffler(np.arange(n_rows, dtype=np.int64), course.seed)
        self.order = self.rows.next()
        self.batches = Shuffler(np.arange(-(-n_rows // course.batch_size), dtype=np.int64), None)
        if fixes_batches:
            self.batches.seed, self.rows.seed = self.rows.seed, None

    def begin(self, x: Vector, value: float, gradient: Vector, value_at: Callable[[Vector], float]) -> None:
        self.base = self.course.step or self._search(x, value, gradient, value_at)
        super().begin(x, value, gradient, value_at)

    def _restart(self, x: Vector) -> None:
        self.stepper.reset(x)

    def _halve(self) -> None:
        self.base /= 2

    def _steps(self, batches: Order, factors: Vector) -> Vector:
        if self.course.step is None and self.wanders:  # a short batch is noisier
            factors = factors * np.minimum(len(self.order) / self.course.batch_size - batches, 1)
        return self.base * factors

    def advance(self) -> Vector:
        course, batches = self.course, self.batches.next()
        count = len(batches)
        steps = self._steps(batches, course.factors(self.done + np.arange(count) / count, max(20, 1000 / count)))
        self.stepper.averages = course.average_after is not None and self.done >= course.average_after
        self.stepper.run(self.order, batches, steps)
        self.order, self.step, self.latest = self.rows.next(), float(steps[0]), self.stepper.point()
        return self.latest

    def _search(self, x: Vector, value: float, gradient: Vector, value_at: Callable[[Vector], float]) -> float:
        """Move by factors of 3 from a guess, for as long as the objective after a trial falls."""
        batches = np.resize(self.batches.rows, TRIAL_STEPS)

        def trial(step: float) -> float:
            self.base = step
            self.stepper.reset(x)
            self.stepper.run(self.order, batches, self._steps(batches, np.ones(TRIAL_STEPS)))
            return value_at(self.stepper.point())

        with np.errstate(all="ignore"):
            direction = self.scales * (np.sign(gradient) if self.follows_signs else gradient)
            by_value, by_size = np.divide(abs(value), (direction * gradient).sum()), abs(x).max() / abs(direction).max()
        step = 0.03 * min((float(guess) for guess in (by_value, by_size) if 0 < guess < math.inf), default=1.0)
        best, level = trial(step), value - 1e-13 * abs(value)
        for factor in (3, 1 / 3):
            start = step
            for _ in range(60):
                found = trial(step * factor)
                # A step may be so short that nothing shows, or so long that all its neighbours fail too.
                is_blind = abs(best - value) <= value - level if factor > 1 else best > value
                if not (found < best or (is_blind and (factor < 1 or found <= 2 * value - level))):
                    break
                step, best = step * factor, found
            if step != start and best < level:
                break
        return step
