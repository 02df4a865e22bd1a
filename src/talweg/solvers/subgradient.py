"""The subgradient method, with its guarantee and a measure of stationarity at a kink."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from talweg._checks import Vector, check_positive
from talweg._core.methods import first_order as compiled
from talweg._core.methods.driver import Method
from talweg._core.methods.first_order import Rule
from talweg._core.methods.problem import Problem
from talweg.solvers.base import Solver
from talweg.solvers.linear_model import LinearModel
from talweg.solvers.result import Result
from talweg.solvers.task import Task

MAX_GUARANTEED_STEPS = 10**8  # each leaves a row of history
MAX_BUNDLE = 200  # subgradients
MAX_BUNDLE_ENTRIES = 200_000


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
            objection = LinearModel()._objection(task)
            result.message = (
                "Subgradient steps cannot show that this point is optimal, though its value may be close; raise tol. "
                "Method 'linear-model' certifies its optimum" + (f", but {objection}" if objection else "")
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
    return float(_shortest_subgradient(task, x, reach, tol * first) / first) if reach and first else math.inf


def _shortest_subgradient(task: Task, x: Vector, reach: float, goal: float) -> float:
    """The length of the shortest mean of subgradients within `reach` of a flat x (Goldstein 1977), or one below `goal`.

    At a kink no single subgradient is small. Each new one is taken downhill of the mean so far (Wolfe 1975).
    """
    from scipy.optimize import nnls

    objective, terms = task.function.with_gradient(task.start, task.terms.box), task.terms
    bundle, point, length = np.empty((len(x), 0)), x, np.inf
    for _ in range(min(3 * len(x) + 20, MAX_BUNDLE, MAX_BUNDLE_ENTRIES // len(x))):
        slope = objective.evaluate_at(point)[1]
        if not 0 < (steepest := abs(slope).max()) < np.inf:
            break
        if not terms.is_empty:
            slope = (point - terms.prox(point - reach / steepest * slope, reach / steepest)) * steepest / reach
        bundle = np.column_stack([bundle, slope])
        system = np.vstack([bundle / (abs(bundle).max() or 1), np.ones(bundle.shape[1])])
        weights = nnls(system, np.append(0 * x, 1), maxiter=30 * MAX_BUNDLE)[0]
        mean = bundle @ weights / weights.sum()
        earlier, length = length, float(np.hypot.reduce(abs(mean)))
        if length <= goal or length >= earlier:
            break
        point = x - reach / abs(mean).max() * mean
        point = point if terms.constraint is None else np.ravel(terms.constraint.prox(point, 1.0))
    return length
