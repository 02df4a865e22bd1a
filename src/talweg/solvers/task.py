"""One call of `minimize`, checked: what to minimise, from where, and when to stop."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from talweg._checks import Vector
from talweg._core.methods.problem import Problem
from talweg._core.objectives import objective as compiled
from talweg._core.objectives.derived import Differenced, Ridged
from talweg.solvers.terms import Terms


class Rules(NamedTuple):
    """None for a rule that is not in use."""

    tol: float
    max_iter: int | None
    max_seconds: float | None
    xtol: float | None
    gtol: float | None
    ftol: float | None
    min_step: float | None


class Function:
    """A built-in objective, or Python functions in SciPy's conventions."""

    def __init__(self, fun: Any, jac: Any, hess: Any, hessp: Any, args: Any, shape: tuple[int, ...], threads: int):
        self.fun, self.args, self.threads = fun, args if isinstance(args, tuple) else (args,), threads
        self.built_in: Any = fun if hasattr(fun, "_compile") else None  # a talweg.objectives.Objective
        self.jac = True if jac is True or jac is np.True_ else _derivative(jac, "jac")
        hess, hessp = _derivative(hess, "hess"), _derivative(hessp, "hessp")
        if not callable(fun) or isinstance(self.built_in, type):
            raise ValueError(f"fun must be a function or an objective such as LeastSquares(X, y), not {fun!r}")
        self.compiled: compiled.Objective
        if self.built_in is None:
            self.compiled = compiled.PythonObjective(fun, self.jac, hess, hessp, self.args, shape, threads)
        elif self.args or any(given is not None for given in (self.jac, hess, hessp)):
            raise ValueError(f"{type(fun).__name__} has its own derivatives, so leave out jac, hess, hessp and args")
        else:
            self.compiled = fun._compile(threads)
            self.compiled.check_size(math.prod(shape))

    @property
    def has_gradient(self) -> bool:
        return self.built_in is not None or self.jac is not None

    def constant(self, name: str) -> Any:
        """What a built-in objective knows of itself, or None."""
        return getattr(self.built_in, name, None)

    def with_gradient(self, start: Vector, box: tuple[Vector, Vector] | None = None) -> compiled.Objective:
        return self.compiled if self.has_gradient else Differenced(self.compiled, start, *(box or ()))


def _derivative(given: Any, name: str) -> Any:
    """None where it is to come from differences."""
    if callable(given):
        return given
    if given is None or given is False or (isinstance(given, str) and given in ("2-point", "3-point")):
        return None
    raise ValueError(f"{name} must be a function{', True' * (name == 'jac')} or None, not {given!r}")


class Task(NamedTuple):
    function: Function
    terms: Terms
    start: Vector  # flat; it may be the caller's own array
    shape: tuple[int, ...]
    rules: Rules
    callback: Callable[..., Any] | None
    progress: bool
    radius: float | None
    strong_convexity: float | None

    def problem(self, is_preconditioned: bool) -> Problem:
        """If so, any ridge is a part of the function, and there are `scales` if the other terms allow them."""
        terms, objective = self.terms, self.function.with_gradient(self.start, self.terms.box)
        if not is_preconditioned:
            return Problem(objective, *terms.compile(), None, None)
        if terms.ridge:
            objective = Ridged(objective, np.full(terms.size, terms.ridge))
        terms, scales, prox = terms.without_ridge(), self.scales(), None
        if scales is not None and not terms.is_empty:
            from talweg.solvers.scaled import scaled_prox

            prox = scaled_prox(terms, scales)
            scales = None if prox is None else scales
        return Problem(objective, *terms.compile(), scales, prox)

    def scales(self) -> Vector | None:
        """The inverse of a built-in objective's diagonal preconditioner."""
        diagonal = self.function.constant("_diagonal")
        return None if diagonal is None else 1 / (diagonal + self.terms.ridge)
