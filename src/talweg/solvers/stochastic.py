"""Solvers that step along the gradient of a few rows at a time. An iteration is one pass over all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse

from talweg._checks import Vector, check_count, check_flag, check_number, check_positive
from talweg._core.methods.driver import Method
from talweg._core.methods.problem import Problem
from talweg._core.stochastic import minibatch as compiled
from talweg._stochastic import linear
from talweg._stochastic.risk import Order, Risk
from talweg._stochastic.walks import SCHEDULES, BatchWalk, Course, Walk
from talweg.solvers.base import Solver
from talweg.solvers.result import Result
from talweg.solvers.task import Function, Task

MAX_TABLE = 2**28  # numbers in SAGA's table of gradients
Schedule = Literal["constant", "sqrt", "inverse", "linear"] | None


class _OnRows:
    """A user's function of (x, rows), as one of x. It sees all the rows, except in the call that follows `select`."""

    def __init__(self, function: Callable[..., Any], rows: Order) -> None:
        self.function, self.all_rows, self.rows = function, rows, rows

    def select(self, rows: Order) -> None:
        self.rows = rows

    def __call__(self, x: Vector, *args: Any) -> Any:
        rows, self.rows = self.rows, self.all_rows
        return self.function(x, rows, *args)


@dataclass(frozen=True)
class Stochastic(Solver):
    """The settings that the stochastic solvers share.

    Parameters
    ----------
    step : float, optional
        The step size. None finds one from the problem, whatever its units, and shrinks it as the method needs.
    batch_size : int, optional
        The rows whose mean gradient makes a step. The default is 1 where a step costs only the entries of its rows,
        and otherwise enough to outweigh the cost of moving all of x.
    n_rows : int, optional
        For a function of your own that is a mean over this many rows. ``fun(x, rows, *args)`` and ``jac(x, rows,
        *args)`` then get an array of row numbers, and return means over those. Without it, each iteration is one step
        along ``jac(x)``, which may be a noisy estimate.
    shuffle : bool
        Whether each pass takes the rows in a new random order.
    seed : int
        The same seed gives the same result.
    """

    step: float | None = None
    batch_size: int | None = None
    n_rows: int | None = None
    shuffle: bool = True
    seed: int = 0

    _is_adaptive: ClassVar[bool] = False  # each variable has a step of its own, which is a length in x

    def __post_init__(self) -> None:
        if self.step is not None:
            check_positive(self.step, "step")
        for name in ("batch_size", "n_rows"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        check_flag(self.shuffle, "shuffle")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**64):
            raise ValueError(f"seed must be an integer from 0 to 2**64 - 1, not {self.seed!r}")
        if (schedule := getattr(self, "schedule", None)) is not None:
            if schedule not in SCHEDULES:
                raise ValueError(f"schedule must be one of {list(SCHEDULES)} or None, not {schedule!r}")
            if self.step is None:
                raise ValueError(f"schedule={schedule!r} needs a step; the automatic one has a schedule of its own")

    def _update(self, task: Task, problem: Problem, course: Course) -> compiled.Update:
        raise NotImplementedError

    def _sparse_walk(self, risk: Risk, course: Course) -> Walk | None:
        """A walk whose steps cost only the entries of their rows, if this solver has one."""
        return None

    def _objection(self, task: Task) -> str | None:
        if not task.function.has_gradient:
            return "needs a gradient, in jac"
        if self.n_rows is not None and task.function.built_in is not None:
            return "takes n_rows only with a function of your own"
        if (self.batch_size or 1) > 1 and not (self.n_rows or task.function.compiled.n_rows):
            return "has a batch_size but no rows; give it n_rows, and a fun and a jac that take (x, rows)"
        if self._is_adaptive and not task.terms.is_smooth_on_boxes:
            return f"gives each variable a step of its own, and so cannot take {task.terms}"
        return None

    def _solve(self, task: Task) -> Result:
        function = task.function
        if self.n_rows is not None:
            rows = np.arange(self.n_rows, dtype=np.int64)
            rows.flags.writeable = False
            fun, jac = (_OnRows(f, rows) if callable(f) else f for f in (function.fun, function.jac))
            task = task._replace(function=Function(fun, jac, None, None, function.args, task.shape, function.threads))
        if task.rules.max_iter is None:
            task = task._replace(rules=task.rules._replace(max_iter=self._default_passes(task)))
        return super()._solve(task)

    def _count_rows(self, task: Task) -> int:
        return int(self.n_rows or task.function.compiled.n_rows or 1)

    def _default_passes(self, task: Task) -> int:
        return min(max(200_000 // self._count_rows(task), 50), 10_000)

    def _default_batch(self, task: Task) -> int:
        n_rows, size = self._count_rows(task), 32
        X: Any = getattr(getattr(task.function.built_in, "_X", None), "array", None)
        if sparse.issparse(X):
            size = max(size, X.shape[1] * n_rows // (2 * X.nnz + 1))
        return min(size, -(-n_rows // 16))

    def _course(self, task: Task, default_batch: int) -> Course:
        average = getattr(self, "average", False)
        is_steady = self.step is not None or not hasattr(self, "schedule")
        return Course(
            step=self.step,
            schedule=getattr(self, "schedule", None) or ("constant" if is_steady else None),
            passes=task.rules.max_iter or 1,
            batch_size=min(self.batch_size or default_batch, self._count_rows(task)),
            average_after=(0 if average else None) if isinstance(average, bool | np.bool_) else average,
            seed=int(self.seed) if self.shuffle else None,
        )

    def _compile(self, task: Task, problem: Problem) -> Method:
        risk = _linear_risk(task)
        walk = self._sparse_walk(penalised, self._course(task, 1)) if (penalised := _with_terms(risk, task)) else None
        walk = walk or self._batch_walk(task, problem, risk)
        if risk is not None and self.step is None and not task.start.any() and task.terms.constraint is None:
            walk.guess = linear.empty_model(risk)
        return compiled.Passes(problem, walk)

    def _scales(self, risk: Risk) -> Vector:
        return linear.step_scales(risk) ** (0.5 if self._is_adaptive else 1)

    def _batch_walk(self, task: Task, problem: Problem, risk: Risk | None) -> Walk:
        terms, course = task.terms, self._course(task, self._default_batch(task))
        scales, separable = np.ones(terms.size), None
        if risk is not None and self.step is None and terms.is_smooth_on_boxes:
            scales = self._scales(risk)
        if terms.is_smooth_on_boxes and not (terms.penalty is terms.constraint is None):
            separable = np.empty((4, terms.size))
            separable[0], separable[1] = 0 if terms.l1 is None else terms.l1, terms.ridge
            separable[2], separable[3] = terms.box or (-np.inf, np.inf)
        differentiated = task.function.fun if task.function.jac is True else task.function.jac
        select = differentiated.select if isinstance(differentiated, _OnRows) else None
        update = self._update(task, problem, course)
        stepper = compiled.Minibatches(problem, update, select, course.batch_size, scales, separable)
        return BatchWalk(stepper, course, self._count_rows(task), scales, isinstance(self, SAGA), self._is_adaptive)


def _linear_risk(task: Task) -> Risk | None:
    """The objective as the sparse passes take it, if it is the risk of a linear model."""
    if (objective := task.function.built_in) is None:
        return None
    from talweg.objectives import EmpiricalRisk

    if not isinstance(objective, EmpiricalRisk):
        return None
    weights = objective._weights
    return Risk(
        matrix=objective._X.by_rows,
        loss=objective.loss._compile(),
        y=objective._y,
        weights=None if weights.min() == weights.max() else weights * len(weights),
        offset=objective._offset,
        l1=0.0,
        l2=objective.alpha,
        fit_intercept=objective.fit_intercept,
        classifies=objective.loss.classifies,
    )


def _with_terms(risk: Risk | None, task: Task) -> Risk | None:
    """With the penalty, if that is an elastic net which is the same for all coefficients."""
    terms = task.terms
    if risk is None or terms.constraint is not None or not terms.is_smooth_on_boxes:
        return None
    if terms.l1 is None:
        return risk
    l1 = terms.l1[: risk.matrix.shape[1]]
    if l1.min() < l1.max():
        return None
    on_intercept = (float(terms.l1[-1]), terms.ridge) if risk.fit_intercept else (0.0, 0.0)
    return replace(risk, l1=float(l1[0]), l2=risk.l2 + terms.ridge, intercept_penalty=on_intercept)


def _check_share(value: Any, name: str) -> None:
    if check_number(value, name, high=1) == 1:
        raise ValueError(f"{name} must be below 1")


@dataclass(frozen=True)
class SGD(Stochastic):
    """``"sgd"``: x ← prox(x − ηg), for the gradient g of a row or a batch. See `Stochastic` for the other settings.

    Parameters
    ----------
    schedule : "constant", "sqrt", "inverse" or "linear"
        After k passes, a given step is multiplied by 1 (the default), 1/√(1 + k), 1/(1 + k) or 1 − k/max_iter.
    momentum : float
        μ in v ← μv + g, and x ← prox(x − ηv).
    nesterov : bool
        Step along g + μv instead.
    average : bool or int
        Return the mean of the iterates: of all, or of those after that many passes.
    """

    name = "sgd"
    schedule: Schedule = None
    momentum: float = 0.0
    nesterov: bool = False
    average: bool | int = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_share(self.momentum, "momentum")
        check_flag(self.nesterov, "nesterov")
        if not (isinstance(self.average, Integral | np.bool_) and self.average >= 0):
            raise ValueError(f"average must be True, False or the number of passes to leave out, not {self.average!r}")

    def _update(self, task: Task, problem: Problem, course: Course) -> compiled.Update:
        return compiled.Momentum(self.momentum, self.nesterov) if self.momentum else compiled.Update()

    def _sparse_walk(self, risk: Risk, course: Course) -> Walk | None:
        return None if self.momentum else linear.DescentWalk(risk, course)


@dataclass(frozen=True)
class AdaGrad(Stochastic):
    """``"adagrad"``: each variable's step is η over the root of the sum of its squared gradients so far.

    See `Stochastic` for the settings.
    """

    name = "adagrad"
    _is_adaptive = True

    def _update(self, task: Task, problem: Problem, course: Course) -> compiled.Update:
        return compiled.AdaGrad()

    def _sparse_walk(self, risk: Risk, course: Course) -> Walk | None:
        scales = self._scales(risk) if self.step is None else np.ones(risk.matrix.shape[1] + risk.fit_intercept)
        stepper = linear.AdaGradStepper(risk, course.batch_size, scales)
        return BatchWalk(stepper, course, len(risk.y), scales, fixes_batches=False, follows_signs=True)


@dataclass(frozen=True)
class Adam(Stochastic):
    """``"adam"``: x ← prox(x − η m / (√v + ε)), for running means m of the gradient and v of its square.

    See `Stochastic` for the other settings.

    Parameters
    ----------
    schedule
        As for `SGD`.
    beta1, beta2 : float
        The shares of m and of v that each step keeps.
    epsilon : float, optional
        The default is 1e-8 with a given step, as is usual. With an automatic one it is too small to bring in any units.
    """

    name = "adam"
    _is_adaptive = True
    schedule: Schedule = None
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_share(self.beta1, "beta1")
        _check_share(self.beta2, "beta2")
        if self.epsilon is not None:
            check_positive(self.epsilon, "epsilon")

    def _update(self, task: Task, problem: Problem, course: Course) -> compiled.Update:
        return compiled.Adam(self.beta1, self.beta2, self.epsilon or (1e-100 if self.step is None else 1e-8))


@dataclass(frozen=True)
class SAGA(Stochastic):
    """``"saga"``: corrects each gradient by the last one of the same rows, so a constant step reaches the optimum.

    It keeps a number for each row of a linear model, and otherwise a gradient for each batch. See `Stochastic` for the
    settings.
    """

    name = "saga"

    def _objection(self, task: Task) -> str | None:
        return Solver._objection(self, task) or super()._objection(task)

    def _default_passes(self, task: Task) -> int:
        return 10_000

    def _default_batch(self, task: Task) -> int:
        return max(super()._default_batch(task), -(-self._count_rows(task) * task.terms.size * 16 // MAX_TABLE))

    def _update(self, task: Task, problem: Problem, course: Course) -> compiled.Update:
        n_rows = self._count_rows(task)
        sizes = np.minimum(n_rows - np.arange(0, n_rows, course.batch_size), course.batch_size)
        if len(sizes) > 1 and len(sizes) * task.terms.size > MAX_TABLE:
            raise ValueError(
                f"SAGA would keep {len(sizes)} gradients of {task.terms.size} numbers, but its limit is {MAX_TABLE} "
                "numbers; raise batch_size"
            )
        return compiled.SagaTable(sizes / n_rows)

    def _sparse_walk(self, risk: Risk, course: Course) -> Walk | None:
        return linear.SagaWalk(risk, course) if course.batch_size == 1 and (self.step or 0) * risk.l2 < 1 else None
