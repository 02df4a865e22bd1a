"""The base of all solvers, which runs a compiled method under the driver."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from talweg._core.methods.driver import Driver, Method
from talweg._core.methods.problem import Problem
from talweg._progress import Progress
from talweg.solvers.certificates import bound_gap
from talweg.solvers.result import Result, as_history
from talweg.solvers.task import Task


class Solver:
    """A method with its settings. It keeps nothing from a run, so one object may serve many, at once too.

    A subclass either compiles to a `Method`, for the driver to run, or replaces `_solve`.
    """

    name: ClassVar[str]
    _max_iter: ClassVar[int] = 100_000

    def __call__(self, fun: Any, x0: Any, constraints: Any = (), **options: Any) -> Result:
        """Serve as `method=` in `scipy.optimize.minimize`. Its `options` are keywords of `talweg.minimize`."""
        from talweg.solvers.front import minimize

        if constraints:
            raise ValueError("SciPy's constraints are not supported; pass options={'constraint': ...} with one of ours")
        if "maxiter" in options:
            options["max_iter"] = options.pop("maxiter")
        if "disp" in options:
            options["progress"] = bool(options.pop("disp"))
        return minimize(fun, x0, method=self, **options)

    def _objection(self, task: Task) -> str | None:
        """Why this solver cannot take the task, to follow its name; or None."""
        return "needs a smooth objective" if task.function.constant("is_smooth") is False else None

    def _is_preconditioned(self) -> bool:
        """See `Task.problem`."""
        return False

    def _compile(self, task: Task, problem: Problem) -> Method:
        raise NotImplementedError(f"{type(self).__name__} is not a method; use a solver such as LBFGS()")

    def _extras(self, method: Any) -> dict[str, Any]:
        """Further entries for the result."""
        return {}

    def _solve(self, task: Task) -> Result:
        problem = task.problem(self._is_preconditioned())
        method = self._compile(task, problem)
        rules = task.rules._replace(max_iter=self._max_iter) if task.rules.max_iter is None else task.rules
        with Progress(self.name, total=task.rules.max_iter, unit="step", enabled=task.progress) as bar:
            observer = _observer(task, bar) if task.callback is not None or task.progress else None
            limits: list[Any] = [-1 if limit is None else limit for limit in rules]
            driver = Driver(method, observer, *limits)
            status = driver.run(task.start)
        result, gradient = _snapshot(task, driver), driver.gradient
        if task.terms.ridge and self._is_preconditioned():
            gradient -= task.terms.ridge * result.x.ravel()
        gap, certificate = bound_gap(task, result.x.ravel(), gradient)
        result.conclude(status)
        result.update(
            jac=gradient.reshape(task.shape),
            optimality=driver.optimality,
            gap=gap,
            certificate=certificate,
            nfev=getattr(task.function.compiled, "calls", problem.nfev),
            njev=problem.njev,
            nhev=problem.nhev,
            history=as_history(driver.history),
            method=self.name,
            **self._extras(method),
        )
        return result


def _snapshot(task: Task, driver: Driver) -> Result:
    return Result(x=driver.x.reshape(task.shape), fun=driver.value, residual=driver.residual, nit=driver.nit)


def _observer(task: Task, bar: Progress) -> Callable[[Driver], bool]:
    notify = adapt_callback(task.callback)

    def observe(driver: Driver) -> bool:
        bar.advance(fun=driver.value, optimality=driver.optimality)
        return notify is not None and notify(_snapshot(task, driver))

    return observe


def adapt_callback(callback: Callable[..., Any] | None) -> Callable[[Result], bool] | None:
    """As in SciPy, it gets x unless its one parameter is `intermediate_result`. True or StopIteration stops a run."""
    if callback is None:
        return None
    try:
        wants_result = list(inspect.signature(callback).parameters) == ["intermediate_result"]
    except ValueError:  # some built-in functions have no signature
        wants_result = False

    def notify(result: Result) -> bool:
        try:
            answer = callback(intermediate_result=result) if wants_result else callback(result.x)
        except StopIteration:
            return True
        return isinstance(answer, bool | np.bool_) and bool(answer)

    return notify
