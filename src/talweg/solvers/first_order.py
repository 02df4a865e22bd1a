"""Solvers that step along the gradient. They take any penalty or constraint, through its proximal operator."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from talweg._checks import check_flag, check_number
from talweg._core.methods import first_order as compiled
from talweg._core.methods.driver import Method
from talweg._core.methods.first_order import Rule
from talweg._core.methods.problem import Problem
from talweg.solvers.base import Solver
from talweg.solvers.certificates import shortest_subgradient
from talweg.solvers.result import Result
from talweg.solvers.task import Task

MAX_GUARANTEED_STEPS = 10**8  # each leaves a row of history


def check_positive(value: Any, name: str) -> float:
    if check_number(value, name) == 0:
        raise ValueError(f"{name} must be positive, not {value!r}")
    return float(value)


@dataclass(frozen=True)
class Backtracking:
    """Start each step from η = `initial`, and multiply by `factor` while f(x − ηg) > f(x) − (η/2)‖g‖².

    `Accelerated` starts from its last η, as its rate requires.
    """

    factor: float = 0.5
    initial: float = 1.0

    def __post_init__(self) -> None:
        check_positive(self.initial, "initial")
        if not 0 < check_number(self.factor, "factor") < 1:
            raise ValueError(f"factor must lie strictly between 0 and 1, not {self.factor!r}")


@dataclass(frozen=True)
class ProximalGradient(Solver):
    """``"proximal"``: x ← prox(x − ηg), which is projected gradient if there is a constraint.

    Parameters
    ----------
    step : float, Backtracking, "backtracking", "lipschitz" or None
        A number is a fixed η, and "lipschitz" is the fixed 1/β of a built-in objective. None adapts η to the curvature
        and, with no penalty or constraint, allows for the units of a built-in objective's columns.
    """

    name = "proximal"
    step: float | Backtracking | Literal["backtracking", "lipschitz"] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.step, str):
            if self.step not in ("backtracking", "lipschitz"):
                raise ValueError(f"step must be a number, 'backtracking', 'lipschitz' or None, not {self.step!r}")
        elif not isinstance(self.step, Backtracking | None):
            check_positive(self.step, "step")

    def _problem(self, task: Task) -> Problem:
        is_free = self.step is None and task.terms.penalty is task.terms.constraint is None
        return task.smooth_problem(preconditioned=True) if is_free else task.composite_problem()

    def _step_rule(self, task: Task) -> tuple[Rule, float, float]:
        step = Backtracking() if self.step == "backtracking" else self.step
        if step is None:
            return Rule.ADAPTIVE, 0.0, 0.25
        if isinstance(step, Backtracking):
            return Rule.BACKTRACKING, step.initial, step.factor
        if not isinstance(step, str):
            return Rule.FIXED, step, 1.0
        if not (smoothness := task.function.constant("smoothness")):
            raise ValueError("step='lipschitz' needs a built-in objective that knows its β; give a number instead")
        return Rule.FIXED, 1 / smoothness, 1.0

    def _compile(self, task: Task, problem: Problem) -> Method:
        return compiled.ProximalGradient(problem, *self._step_rule(task))


@dataclass(frozen=True)
class Accelerated(ProximalGradient):
    """``"accelerated"``: the proximal gradient step, taken from x + (k − 2)/(k + 1) × the last move.

    Parameters
    ----------
    step
        As for `ProximalGradient`.
    restart : bool
        Drop the momentum when it points uphill, and project the point ahead onto the constraint. False is the plain
        method, whose error is of order 1/k²; it keeps to `bounds`, but may evaluate outside a `constraint`.
    """

    name = "accelerated"
    restart: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag(self.restart, "restart")

    def _compile(self, task: Task, problem: Problem) -> Method:
        return compiled.Accelerated(
            problem, *self._step_rule(task), self.restart, self.restart or task.terms.has_bounds
        )


@dataclass(frozen=True)
class Subgradient(Solver):
    """``"subgradient"``: x ← prox(x − ηg) for any subgradient g. Returns the best point seen.

    Parameters
    ----------
    step : float, optional
        None adapts the length of the moves to the progress that they make.
    schedule : "constant" or "shrinking"
        For a given step: η = step, or η = step / √t.
    radius, gradient_bound, epsilon : float, optional
        R ≥ ‖x₀ − x*‖, G ≥ ‖g‖ and ε. For a convex function, t = ⌈R²G²/ε²⌉ steps of η = R/(G√t) then come within ε of
        the minimum. The result has t as `nit`, η as `step` and the bound as `gap`. A built-in objective may supply G.
    """

    name = "subgradient"
    _max_iter = 20_000
    step: float | None = None
    schedule: Literal["constant", "shrinking"] = "constant"
    radius: float | None = None
    gradient_bound: float | None = None
    epsilon: float | None = None

    def __post_init__(self) -> None:
        for name in ("step", "radius", "gradient_bound", "epsilon"):
            if getattr(self, name) is not None:
                check_positive(getattr(self, name), name)
        if self.schedule not in ("constant", "shrinking"):
            raise ValueError(f"schedule must be 'constant' or 'shrinking', not {self.schedule!r}")
        if self.schedule == "shrinking" and self.step is None:
            raise ValueError("schedule='shrinking' needs a first step")
        wants_guarantee = (self.radius, self.gradient_bound, self.epsilon) != (None, None, None)
        if wants_guarantee and (self.radius is None or self.epsilon is None or self.step is not None):
            raise ValueError("The guarantee needs both radius and epsilon, and sets the step itself")

    def _objection(self, task: Task) -> str | None:
        if self.epsilon is not None and (task.terms.penalty is not None or not task.terms.is_convex):
            return f"has no guarantee for {task.terms}"
        return None

    def _compile(self, task: Task, problem: Problem) -> Method:
        rule = Rule.ADAPTIVE if self.step is None else Rule.FIXED if self.schedule == "constant" else Rule.SHRINKING
        return compiled.Subgradient(problem, rule, self.step or 0.0, 1.0)

    def _solve(self, task: Task) -> Result:
        if self.radius is not None and self.epsilon is not None:
            return self._guarantee(task, self.radius, self.epsilon)
        result = super()._solve(task)
        # Where the gradient itself has died away there is no kink, and x may still be on its way to infinity.
        is_flat = np.hypot.reduce(abs(result.jac.ravel())) <= task.rules.tol * result.history.residual[0]
        may_be_done = (result.status == "stalled" or (result.status == "max_iter" and not is_flat)) and task.rules.tol
        if may_be_done and (optimality := _optimality_at_kink(task, result)) <= task.rules.tol:
            result.conclude("converged")
            result.optimality = optimality
        elif may_be_done and task.function.constant("is_smooth") is False:
            result.message = (
                "Subgradient steps cannot show that this point is optimal, though its value may be close; raise tol, "
                "or for a linear model use LinearClassifier or LinearRegressor, which certify the optimum"
            )
        return result

    def _guarantee(self, task: Task, radius: float, epsilon: float) -> Result:
        if (bound := self.gradient_bound or task.function.constant("gradient_bound")) is None:
            raise ValueError("The guarantee needs gradient_bound, since this objective does not know its own")
        ratio = radius * bound / epsilon
        if ratio > math.sqrt(MAX_GUARANTEED_STEPS):
            raise ValueError(
                f"The guarantee needs {ratio * ratio:.3g} steps, but the limit is {MAX_GUARANTEED_STEPS}; raise epsilon"
            )
        steps = max(math.ceil(ratio * ratio * (1 - 1e-14)), 1)
        step = radius / ((bound or 1.0) * math.sqrt(steps))
        limit = steps if task.rules.max_iter is None else min(steps, task.rules.max_iter)
        rules = task.rules._replace(tol=0.0, max_iter=limit)
        result = Subgradient(step)._solve(task._replace(rules=rules, radius=radius))
        result.step = step
        if result.nit == steps:
            if task.terms.constraint is None and (longest := result.history.residual.max()) > bound * (1 + 1e-6):
                raise ValueError(f"gradient_bound is {bound}, but the run met a gradient of length {longest:.6g}")
            result.conclude("guaranteed")
            result.update(gap=radius * bound / math.sqrt(steps), certificate="guarantee")
        return result


def _optimality_at_kink(task: Task, result: Result) -> float:
    """The relative gap, or the shortest subgradient that lies within `tol` of x, relative to the first."""
    tol, first, x = task.rules.tol, result.history.residual[0], result.x.ravel()
    if result.gap is not None and result.gap <= tol * abs(result.fun):
        return float(result.gap and result.gap / abs(result.fun))
    extent, start = abs(x).max(), min(abs(task.start).max(), 1.0) or 1.0
    reach = tol * (extent if extent > tol * start else start)
    return float(shortest_subgradient(task, x, reach, tol * first) / first) if reach and first else math.inf


@dataclass(frozen=True)
class GradientDescent(ProximalGradient):
    """``"gd"``: x ← x − ηg.

    Parameters
    ----------
    step
        As for `ProximalGradient`.
    radius, gradient_bound, epsilon : float, optional
        R, G and ε, for the form with a guarantee: see `Subgradient`.
    """

    name = "gd"
    radius: float | None = None
    gradient_bound: float | None = None
    epsilon: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._guaranteed()

    def _guaranteed(self) -> Subgradient | None:
        if (self.radius, self.gradient_bound, self.epsilon) == (None, None, None):
            return None
        step = None if self.step is None else 1.0  # any step is refused
        return Subgradient(step, radius=self.radius, gradient_bound=self.gradient_bound, epsilon=self.epsilon)

    def _objection(self, task: Task) -> str | None:
        guaranteed = self._guaranteed()
        return guaranteed._objection(task) if guaranteed else super()._objection(task)

    def _solve(self, task: Task) -> Result:
        guaranteed = self._guaranteed()
        result = guaranteed._solve(task) if guaranteed else super()._solve(task)
        result.method = self.name
        return result
