"""Passes until the objective stops falling, for each of the models that share a matrix."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from talweg._checks import Vector
from talweg._progress import Progress
from talweg._stochastic import outliers
from talweg._stochastic.descent import Checkpoint, Schedule, Trainer
from talweg._stochastic.risk import Order, Risk, Shuffler
from talweg._stochastic.scaling import ColumnSums, Scaling
from talweg._threads import starting_threads

ROUND_ROWS = 4000  # on fewer rows, a pass is too short to judge, and costs less than the call that makes it
LEAST_PACE = 1e-4  # at which an adaptive schedule gives up
THREAD_WORK = 200_000  # visits to rows, below which threads cost more than they save


class Plan(NamedTuple):
    schedule: Schedule | None  # None for automatic steps
    is_adaptive: bool  # at a standstill, divide the steps by 5 and go on
    batch_size: int
    average_from: int | None
    passes: int | None  # None for a part of a stream: one pass, and more to come
    tol: float | None
    patience: int
    seed: int | None  # None to keep the rows in order
    threads: int


class Holdout(NamedTuple):
    """Rows whose score decides when to stop. They have no weight in the risk."""

    rows: Order
    weights: Vector

    def error(self, trainer: Trainer) -> float:
        """One minus the accuracy, or the mean loss over that of a model without features."""
        risk, scores = trainer.risk, trainer.descent.score(self.rows)
        y = risk.y[self.rows]
        if risk.classifies:
            return float(np.average((scores > 0) != (y > 0), weights=self.weights))
        constant = np.full(len(y), trainer.start.losses.constant(risk))
        return risk.loss.total(y, scores, self.weights) / (risk.loss.total(y, constant, self.weights) or 1)


class Outcome(NamedTuple):
    checkpoint: Checkpoint
    passes: int
    last_gain: float | None  # relative, for each pass; None if progress had come to an end, or was not watched
    seed: int  # for the passes to come
    far_targets: Order  # the rows that have one


class _Cancelled(Exception):
    pass


class Training:
    """`targets(k)` gives the y of model k. They differ in nothing else, and share what is known of the columns."""

    def __init__(
        self,
        risk: Risk,
        targets: Callable[[int], Vector],
        plan: Plan,
        columns: ColumnSums,
        holdout: Holdout | None,
        bar: Progress,
    ) -> None:
        self.risk, self.targets, self.plan, self.columns, self.holdout = risk, targets, plan, columns, holdout
        self.running: dict[int, Trainer] = {}
        self.bar, self.is_cancelled, self.earlier_columns = bar, False, columns
        self.guards = plan.schedule is None and outliers.is_exposed(risk, columns)

    def run(self, starts: Sequence[Checkpoint]) -> list[Outcome]:
        risk, plan = self.risk, self.plan
        self.earlier = starts
        self.starts = [self._prepare(start, replace(risk, y=self.targets(k))) for k, start in enumerate(starts)]
        self.steps: Schedule | Scaling
        if plan.schedule is None:
            self.columns, self.steps = self.columns.plus(risk, self.starts[0].losses.curvature(risk))
            self.risk = risk.evened()
        else:
            self.steps = plan.schedule
        threads = min(plan.threads, len(starts))
        if threads == 1 or len(starts) * (plan.passes or 1) * max(len(risk.y), risk.matrix.shape[1]) < THREAD_WORK:
            return [self._train(k) for k in range(len(starts))]
        with starting_threads(), ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(self._train, range(len(starts))))
            finally:  # after an error or Ctrl-C, the pool would wait for whole fits
                self.is_cancelled = True
                for trainer in list(self.running.values()):
                    trainer.descent.is_cancelled = True

    def _prepare(self, start: Checkpoint, risk: Risk) -> Checkpoint:
        losses = start.losses.plus(risk)
        if self.guards:
            start = outliers.absorb_far_entries(risk, start, self.columns)
        return start._replace(losses=losses)

    def _train(self, k: int) -> Outcome:
        plan, risk, far = self.plan, replace(self.risk, y=self.targets(k)), np.empty(0, np.int64)
        if self.guards:
            risk, far = outliers.damp_far_targets(risk, self.earlier[k], self.earlier_columns)
        shuffler = Shuffler(risk.rows(), plan.seed, retraces=plan.schedule is None)
        batch_size = min(plan.batch_size, len(shuffler.rows))
        trainer = self.running[k] = Trainer(
            risk, self.starts[k], self.steps, batch_size, plan.average_from, is_stream=plan.passes is None
        )
        if plan.passes is None or plan.tol is None:
            passes, last_gain = plan.passes or 1, None
            self._pass(trainer, shuffler, passes, cools=plan.passes is not None)
        else:
            passes, last_gain = (self._anneal if trainer.scaling else self._follow)(
                trainer, shuffler, plan.passes, plan.tol
            )
        trainer.check()
        del self.running[k]
        return Outcome(trainer.checkpoint(), passes, last_gain, shuffler.seed or 0, far)

    def _advance(self, trainer: Trainer, shuffler: Shuffler, passes: int, wants_objective: bool) -> float:
        if self.is_cancelled:
            raise _Cancelled
        objective = trainer.advance(shuffler.next(passes), wants_objective)
        self.bar.advance(passes, **({"objective": objective} if wants_objective else {}))
        return objective

    def _pass(self, trainer: Trainer, shuffler: Shuffler, passes: int, cools: bool) -> None:
        """Automatic steps that fall to zero leave no noise in the model."""
        n_rows = len(shuffler.rows)
        if cools and trainer.scaling:
            trainer.cool(passes * n_rows)
        is_ragged = n_rows % trainer.batch_size  # and so a batch would span two passes
        size = 1 if is_ragged else -(-ROUND_ROWS // n_rows)
        for done in range(0, passes, size):
            self._advance(trainer, shuffler, min(size, passes - done), False)

    def _anneal(self, trainer: Trainer, shuffler: Shuffler, most: int, tol: float) -> tuple[int, float | None]:
        """Automatic steps, in spells that double the passes made. Only the end of a spell is free of noise.

        Returns the passes made and, unless it fell to tol, the gain for each round of the last spell.
        """
        round_size = max(min(ROUND_ROWS * trainer.batch_size // len(shuffler.rows), most // 50), 1)
        spell, done, best, gain = self.plan.patience * round_size, 0, math.inf, math.inf
        while done < most:
            spell = spell if done + 2 * spell <= most else most - done
            trainer.pace = 1.0
            self._pass(trainer, shuffler, spell, cools=True)
            value = self.holdout.error(trainer) if self.holdout else trainer.objective()
            done, gain, best = done + spell, self._gain(trainer, best, value) * round_size / spell, min(best, value)
            if gain <= tol:
                return done, None
            spell = done
        return done, gain

    def _follow(self, trainer: Trainer, shuffler: Shuffler, most: int, tol: float) -> tuple[int, float | None]:
        """The same for a schedule, which is judged after every pass."""
        best, idle, gain = math.inf, 0, math.inf
        for done in range(1, most + 1):
            value = self._advance(trainer, shuffler, 1, self.holdout is None)
            value = self.holdout.error(trainer) if self.holdout else value
            gain, best = self._gain(trainer, best, value), min(best, value)
            idle = idle + 1 if gain <= tol else 0
            if idle == self.plan.patience:
                if not (self.plan.is_adaptive and trainer.pace > LEAST_PACE):
                    return done, None
                trainer.pace, idle = trainer.pace / 5, 0
        return most, gain

    def _gain(self, trainer: Trainer, best: float, value: float) -> float:
        """Relative to the objective, unless that is on its way to zero. A holdout's error has no units."""
        losses = trainer.start.losses
        if self.holdout or not losses.value:  # nor has the perceptron's loss, which is 0 for the empty model
            return best - value
        return (best - value) / max(value, 0.01 * losses.value / losses.weight)
