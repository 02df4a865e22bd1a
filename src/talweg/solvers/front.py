"""`minimize`: check the arguments, pick a solver that can take them, and run it."""

from collections.abc import Callable
from contextlib import nullcontext
from numbers import Integral
from typing import Any

from numpy.typing import ArrayLike

from talweg._checks import check_count, check_flag, check_number, check_point
from talweg._threads import count_threads, serial_blas
from talweg.solvers.base import Solver
from talweg.solvers.first_order import Accelerated, GradientDescent, ProximalGradient
from talweg.solvers.linear_model import LinearModel
from talweg.solvers.result import Result, warn_if_short
from talweg.solvers.second_order import BFGS, LBFGS, SMALL, Newton, NewtonCG, TrustRegion
from talweg.solvers.stochastic import SAGA, SGD, AdaGrad, Adam
from talweg.solvers.subgradient import Subgradient
from talweg.solvers.task import Function, Rules, Task
from talweg.solvers.terms import Terms

# Each name with its default solver.
METHODS: dict[str, Solver] = {
    solver.name: solver
    for solver in (
        GradientDescent(),
        Subgradient(),
        ProximalGradient(),
        Accelerated(),
        Newton(),
        TrustRegion(),
        BFGS(),
        LBFGS(),
        NewtonCG(),
        LinearModel(),
        SGD(),
        AdaGrad(),
        Adam(),
        SAGA(),
    )
}
_SCIPY_NAMES = {"l-bfgs": "lbfgs", "l-bfgs-b": "lbfgs", "trust-exact": "trust-region", "trust-ncg": "trust-region"}


def minimize(
    fun: Any,
    x0: ArrayLike,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    method: Solver | str | None = None,
    penalty: Any = None,
    constraint: Any = None,
    bounds: Any = None,
    tol: float | None = 1e-6,
    max_iter: int | None = None,
    callback: Callable[..., Any] | None = None,
    *,
    args: Any = (),
    max_seconds: float | None = None,
    xtol: float | None = None,
    gtol: float | None = None,
    ftol: float | None = None,
    min_step: float | None = None,
    radius: float | None = None,
    strong_convexity: float | None = None,
    progress: bool = False,
    n_threads: int | None = None,
) -> Result:
    """Minimise fun(x) + penalty(x), within the constraint or the bounds.

    Parameters
    ----------
    fun : callable or talweg.objectives.Objective
        ``fun(x, *args)`` returns a number, which may be infinite or NaN away from the start.
    x0 : array-like
        The start, of any shape. It is projected if it is infeasible.
    jac, hess, hessp, args
        As in SciPy: ``jac(x, *args)``, or True if `fun` returns the gradient too; ``hess(x, *args)``; and
        ``hessp(x, v, *args)``. What a method needs and is not given comes from finite differences.
    method : str or talweg.solvers.Solver, optional
        "gd", "subgradient", "proximal", "accelerated", "newton", "trust-region", "bfgs", "lbfgs", "newton-cg",
        "linear-model", or a stochastic method. None picks one that fits.
    penalty : talweg.penalties.Penalty, optional
    constraint : talweg.constraints.Constraint, optional
    bounds : optional
        A (lower, upper) pair for each variable or one for all, with None for no bound; or SciPy's `Bounds`. The
        function is never evaluated outside them.
    tol : float
        The run has converged when the gradient has fallen to `tol` times its first length, and the distance left is
        estimated to be under `tol` times the largest entry of x; or when rounding allows no more.
    max_iter, max_seconds : optional
        Budgets. Running out of one gives a `ConvergenceWarning`.
    callback : callable, optional
        Called after each step with x or, if its one parameter is named `intermediate_result`, with a result that has x,
        fun, residual and nit. It stops the run by returning True or raising StopIteration.
    xtol, gtol, ftol, min_step : float, optional
        Further rules, in the problem's own units, which count as success: the largest change in x, the length of the
        gradient, the change in the objective, and the step size.
    radius, strong_convexity : float, optional
        For a convex function, a bound on ‖x0 − x*‖ or on the curvature from below. Either gives the result a `gap`.
    progress : bool
        Show a progress bar.
    n_threads : int, optional
        None uses the cores that the process is allowed.

    Returns
    -------
    talweg.solvers.Result

    Examples
    --------
    >>> result = minimize(lambda x: ((x - 3) ** 2).sum(), [0.0, 1.0], bounds=(None, 2))
    >>> result.x, result.status
    (array([2., 2.]), 'converged')
    """
    start = check_point(x0, "x0")
    shape = start.shape or (1,)
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function, not {callback!r}")
    if max_iter is not None:
        max_iter = 0 if isinstance(max_iter, Integral) and max_iter == 0 else check_count(max_iter, "max_iter")
    limits = _optional(max_seconds=max_seconds, xtol=xtol, gtol=gtol, ftol=ftol, min_step=min_step)
    rules = Rules(1e-6 if tol is None else check_number(tol, "tol", high=1), max_iter, *limits)
    function = Function(fun, jac, hess, hessp, args, shape, count_threads(n_threads))
    terms = Terms(penalty, constraint, bounds, shape, start.size)
    known = _optional(radius=radius, strong_convexity=strong_convexity)
    task = Task(function, terms, start.ravel(), shape, rules, callback, check_flag(progress, "progress"), *known)
    if function.built_in is not None:
        function.built_in._check_start(task.start)
    solver = _choose(task) if method is None else _resolve(method)
    if objection := solver._objection(task):
        able = [name for name, other in METHODS.items() if other._objection(task) is None]
        raise ValueError(f"Method {solver.name!r} {objection}. The methods that can take this problem are {able}")
    # A Python function keeps the threads of BLAS, unless the caller asked for one core.
    with serial_blas if function.built_in is not None or n_threads == 1 else nullcontext():
        result = solver._solve(task)
    warn_if_short(result, rules.tol)
    return result


def _optional(**numbers: Any) -> list[float | None]:
    return [None if value is None else check_number(value, name) for name, value in numbers.items()]


def _resolve(method: Any) -> Solver:
    if isinstance(method, Solver):
        return method
    if isinstance(method, str) and (name := _SCIPY_NAMES.get(method.lower(), method.lower())) in METHODS:
        return METHODS[name]
    raise ValueError(f"method must be one of {list(METHODS)} or a solver object such as LBFGS(), not {method!r}")


def _choose(task: Task) -> Solver:
    """The first that can take the task. Second derivatives are used if they were given, or if they come cheap."""
    objective, names = task.function.compiled, ["lbfgs", "accelerated", "linear-model", "subgradient"]
    if task.function.built_in is not None:
        names[:0] = ["newton"] * (task.function.built_in._has_cheap_hessian and objective.size <= 50)
    elif objective.has_hessian_product:
        names.insert(0, "newton" if objective.has_hessian and objective.size <= SMALL else "newton-cg")
    return next(METHODS[name] for name in names if METHODS[name]._objection(task) is None)
