"""Solvers that step along the gradient. They take any penalty or constraint, through its proximal operator."""

from dataclasses import dataclass
from typing import Literal

from talweg._checks import check_flag, check_number, check_positive
from talweg._core.methods import first_order as compiled
from talweg._core.methods.driver import Method
from talweg._core.methods.first_order import Rule
from talweg._core.methods.problem import Problem
from talweg.solvers.base import Solver
from talweg.solvers.result import Result
from talweg.solvers.subgradient import Subgradient
from talweg.solvers.task import Task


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
        and allows for the units of a built-in objective's columns, under most built-in terms too.
    """

    name = "proximal"
    step: float | Backtracking | Literal["backtracking", "lipschitz"] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.step, str):
            if self.step not in ("backtracking", "lipschitz"):
                raise ValueError(f"step must be a number, 'backtracking', 'lipschitz' or None, not {self.step!r}")
        elif not isinstance(self.step, Backtracking | None):
            check_positive(self.step, "step")

    def _is_preconditioned(self) -> bool:
        return self.step is None

    def _solve(self, task: Task) -> Result:
        result = super()._solve(task)
        if result.status == "max_iter" and (scales := task.scales()) is not None:
            from talweg.solvers.scaled import UNEVEN, scaled_prox

            spread, terms = scales.max() / scales.min(), task.terms.without_ridge()
            if spread >= UNEVEN and (self.step is not None or scaled_prox(terms, scales) is None):
                result.message += f". The variables' units differ by a factor of {spread**0.5:.0e}; make them alike"
        return result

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
