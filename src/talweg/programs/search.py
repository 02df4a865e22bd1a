"""Takes the plan's steps in turn, until an answer passes its check."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from talweg._checks import Vector
from talweg.programs import backends
from talweg.programs.apart import run_apart
from talweg.programs.check import Checker, Point
from talweg.programs.cost import MAX_BLOCK, Cost
from talweg.programs.form import Answer, Form
from talweg.programs.plan import Points, Step, steps
from talweg.programs.proofs import Proof, prove_infeasible, prove_unbounded
from talweg.programs.refinement import polish, precondition
from talweg.programs.result import Attempt
from talweg.programs.scaling import NOISE, Scaling, natural_scaling, relaxations

ALWAYS_POLISH = 500  # variables and rows, up to which an exact answer costs little
COST_RANGE = 1e3  # a cost this many times below the typical one gets a second check, in units that show it
SECOND_LOOKS = 3  # the answers that it may ask for, in search of a better point and then of a ray
METHODS: dict[str, Callable[..., Answer]] = {**backends.BACKENDS, "polish": polish, "precondition": precondition}


class Verdict(NamedTuple):
    status: str
    point: Point | None = None
    proof: Proof | None = None


@dataclass
class Job:
    """What a program shares with those that are solved on its behalf."""

    deadline: float
    backend: str | None
    attempts: list[Attempt] = field(default_factory=list)
    is_out_of_memory: bool = False

    @property
    def seconds(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @property
    def stop(self) -> str | None:
        return "too_large" if self.is_out_of_memory else None if self.seconds else "max_seconds"


class Search:
    def __init__(
        self, form: Form, tol: float, job: Job, aim: str = "", natural: Scaling | None = None, reach: float = 1
    ) -> None:
        self.form, self.tol, self.job, self.aim = form, tol, job, aim
        self.natural, self.reach = natural or natural_scaling(form), reach
        self.checker = Checker(form, self.natural)
        self.cost = Cost(form)
        self.points = Points()

    def run(self) -> Verdict:
        if self.cost.largest_block > MAX_BLOCK:
            return Verdict("too_large")
        is_diagnosed = False
        for claim, x, y in self.answers():
            is_close = claim != "infeasible" and self.points.are_within(max(self.tol, 1e-2))
            if claim == "optimal" or is_close or self.job.stop:
                continue
            if verdict := self._infeasible(y):
                return verdict
            if not is_diagnosed:
                is_diagnosed = True
                if verdict := self._diagnose(x if claim == "unbounded" else None):
                    return verdict
        best, is_solved = self.points.best, self.points.are_within(self.tol)
        is_doubtful = best is None or best.is_suspect or not is_solved
        if is_doubtful and not is_diagnosed and (verdict := self._diagnose(None)):
            return verdict
        if best is None:
            return Verdict(self.job.stop or "failed")
        is_optimal = is_solved and not (best.is_suspect and self.job.stop)
        return self._mind_small_costs(best, "optimal" if is_optimal else self.job.stop or "inaccurate")

    def _mind_small_costs(self, point: Point, status: str) -> Verdict:
        """Beside large costs, such as penalties, a small one is overlooked even if its variable could go far.

        It may also be what rounding left of a zero, which no answer resolves. Then the status stands unless refuted.
        """
        least, usual = self.checker.least_cost, self.checker.cost
        if COST_RANGE * least >= usual or point.residuals.primal > self.tol:
            return Verdict(status, point)
        natural = self.natural._replace(cost=max(COST_RANGE * least, 1e-100 * usual))
        search = Search(self.form, self.tol, self.job, "small costs, ", natural, self.reach)
        search.points.append(search.checker.measure(point.x, point.y))
        is_drowned = NOISE < least < NOISE * usual  # no noise in the user's units, but taken for it so far
        for claim, _, _ in islice(search.answers(), None if is_drowned else SECOND_LOOKS):
            if claim == "unbounded":
                break
        if search.points.are_within(self.tol):
            return Verdict("optimal", search.points.best)
        if ray := search._find_ray(None, SECOND_LOOKS):
            return Verdict("unbounded", point, ray)
        gain = point.objective - min(each.objective for each in search.points if each.residuals.primal <= self.tol)
        if is_drowned or gain > self.tol * (abs(point.objective) + self.checker.cost_floor):
            return Verdict(self.job.stop or "inaccurate", search.points.best)
        return Verdict(self.job.stop or status, point)

    def answers(self) -> Iterator[Answer]:
        """In the program's units, until one is optimal or nothing is left to try."""
        plan = steps(self.form, self.natural, self.reach, self.cost, self.job.backend, self.points)
        while not (self.points.are_within(self.tol) or self.job.stop) and (step := next(plan, None)):
            earlier = self.points.last
            yield self._attempt(step)
            if self.points.last is not earlier and self._is_worth_polishing(step.method):
                yield self._attempt(Step("polish", "active set", self.natural, {}))._replace(claim="optimal")

    def _is_worth_polishing(self, method: str) -> bool:
        if self.form.cones or self.job.stop or method == "highs":
            return False
        return not self.points.are_within(self.tol) or sum(self.form.A.shape) <= ALWAYS_POLISH

    def _attempt(self, step: Step) -> Answer:
        start = time.monotonic()
        answer = self._call(step)
        outcome = self._record(answer)
        self.job.attempts.append(Attempt(step.method, self.aim + step.setting, outcome, time.monotonic() - start))
        return answer

    def _call(self, step: Step) -> Answer:
        method, _, scaling, options = step
        form, seconds = self.form, self.job.seconds
        if method in backends.BACKENDS:
            backends.load(method)  # here, so that a missing one is not taken for a crash
        elif scaling and self.points.last:
            options = {"x": self.points.last.x / scaling.x, "y": self.points.last.y * scaling.rows / scaling.cost}
        call: Any = partial(METHODS[method], scaling.apply(form) if scaling else form, seconds, **options)
        try:
            answer: Answer = run_apart(call, seconds) if self.cost.is_long(method, seconds) else call()
        except TimeoutError:
            return Answer("max_seconds")
        except (ChildProcessError, MemoryError, np.linalg.LinAlgError) as error:
            self.job.is_out_of_memory = isinstance(error, MemoryError)
            return Answer(f"{type(error).__name__}: {error}")
        return scaling.undo(answer) if scaling else answer

    def _record(self, answer: Answer) -> str:
        claim, x, y = answer
        if x is None or y is None or claim in ("infeasible", "unbounded"):
            return claim
        point = self.checker.measure(x, y if self.form.c.any() or self.form.H.nnz else 0 * y)
        if math.isfinite(point.error):
            self.points.append(point)
        return f"{claim}, off by {point.error:.1e}"

    def _infeasible(self, y: Vector | None) -> Verdict | None:
        proof = None if y is None else prove_infeasible(self.form, self.natural, y)
        return Verdict("infeasible", proof=proof) if proof else None

    def _diagnose(self, direction: Vector | None) -> Verdict | None:
        """Looks for a proof of infeasibility, or else for a feasible point and a ray."""
        if self.job.stop:
            return None
        form, (m, n), feasible = self.form, self.form.A.shape, None
        checker = Checker(replace(form, H=sparse.csr_array((n, n)), c=np.zeros(n)), self.natural)
        search = Search(form.elastic(self.natural.rows / np.median(self.natural.x)), 0, self.job, "feasibility, ")
        for _, x, y in search.answers():
            if verdict := self._infeasible(y):
                return verdict
            if x is not None and (point := checker.measure(x[:n], np.zeros(m))).residuals.primal <= self.tol:
                feasible = point
                if not point.is_suspect:
                    break
        ray = feasible and self._find_ray(direction)
        return Verdict("unbounded", feasible, ray) if ray else None

    def _find_ray(self, direction: Vector | None, tries: int | None = None) -> Proof | None:
        recession, units = self.form.recession(), self.natural.x
        if direction is not None and (proof := prove_unbounded(recession, self.natural, direction)):
            return proof
        box = replace(recession, lower=np.maximum(recession.lower, -units), upper=np.minimum(recession.upper, units))
        natural = natural_scaling(box)
        search = Search(box, 0, self.job, "ray, ", natural._replace(cost=min(natural.cost, self.natural.cost)))
        for _, x, _ in islice(search.answers(), tries):
            if x is not None and (proof := prove_unbounded(recession, self.natural, x)):
                return proof
            if (best := search.points.best) and best.error < 1e-5 and best.objective > -1e-7 * (abs(box.c) @ units):
                break  # there is none
        return None


def _meets_far_bounds(form: Form, relaxed: Form, x: Vector) -> bool:
    values = form.A @ x
    below, above = (values < form.low) & (relaxed.low != form.low), (values > form.high) & (relaxed.high != form.high)
    return not (below.any() or above.any() or (x < form.lower).any() or (x > form.upper).any())


@np.errstate(all="ignore")
def solve(form: Form, tol: float, job: Job) -> Verdict:
    """Whatever overflows on the way, such as a bound in other units, fails its check or does no harm."""
    if (form.lower > form.upper).any() or (form.low > form.high).any():
        return Verdict("infeasible")
    natural, failures = natural_scaling(form), []
    for relaxed, reach in relaxations(form, natural):
        status, point, proof = verdict = Search(relaxed, tol, job, natural=natural, reach=reach).run()
        if relaxed is not form and point:
            is_stopped = proof and not prove_unbounded(form.recession(), natural, proof.vector)
            if is_stopped or not _meets_far_bounds(form, relaxed, point.x):
                continue
        if status in ("optimal", "infeasible", "unbounded"):
            return verdict
        failures.append(verdict)
    best = min(failures, key=lambda verdict: verdict.point.error if verdict.point else math.inf)
    return best._replace(status=job.stop or best.status)
