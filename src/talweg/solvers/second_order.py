"""Solvers that use curvature: the Hessian, its products, or an estimate built from gradients."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from talweg._checks import check_count, check_flag, check_positive
from talweg._core.methods import quasi_newton, truncated_newton
from talweg._core.methods.driver import Method
from talweg._core.methods.line_search import Face
from talweg._core.methods.problem import Problem
from talweg._core.objectives.objective import MAX_DENSE
from talweg.solvers.base import Solver
from talweg.solvers.task import Task

MAX_PAIR_ENTRIES = 2**33
SMALL = 500  # variables, up to which factorising the Hessian is cheap
HUGE = 250_000  # variables, from which reading the pairs of L-BFGS costs more than most functions do


class _Smooth(Solver):
    _max_iter = 20_000
    _is_dense: ClassVar[bool] = False

    def _objection(self, task: Task) -> str | None:
        if not task.terms.is_smooth:
            return f"cannot take {task.terms}"
        if self._is_dense and task.terms.size > MAX_DENSE:
            return (
                f"keeps a square matrix, so its limit is {MAX_DENSE} variables, not {task.terms.size}; use 'lbfgs' or "
                "'newton-cg', which keep only vectors"
            )
        return super()._objection(task)

    def _is_preconditioned(self) -> bool:
        return True


@dataclass(frozen=True)
class LBFGS(_Smooth):
    """``"lbfgs"``: a quasi-Newton method that keeps only the last few moves. It takes bounds and an l1 penalty.

    Parameters
    ----------
    memory : int, optional
        How many moves; each takes 16 bytes for each variable. The default falls from 50 to 8 as the problem grows.
    """

    name = "lbfgs"
    memory: int | None = None

    def __post_init__(self) -> None:
        if self.memory is not None:
            check_count(self.memory, "memory")

    def _objection(self, task: Task) -> str | None:
        return Solver._objection(self, task) if task.terms.is_smooth_on_boxes else f"cannot take {task.terms}"

    def _compile(self, task: Task, problem: Problem) -> Method:
        terms, face = task.terms, None
        memory = self.memory or (min(max(20_000 // terms.size, 10), 50) if terms.size < HUGE else 8)
        if 2 * memory * terms.size > MAX_PAIR_ENTRIES:
            raise ValueError(
                f"memory={memory} needs more than the limit of 64 GiB for {terms.size} variables; lower it"
            )
        if not terms.is_smooth:
            lower, upper = terms.box or (np.full(terms.size, -np.inf), np.full(terms.size, np.inf))
            face = Face(lower, upper, np.zeros(terms.size) if terms.l1 is None else terms.l1)
        return quasi_newton.LBFGS(problem, face, memory)


@dataclass(frozen=True)
class BFGS(_Smooth):
    """``"bfgs"``: a quasi-Newton method with a full inverse Hessian, which the result has as `hess_inv`."""

    name = "bfgs"
    _is_dense = True

    def _compile(self, task: Task, problem: Problem) -> Method:
        return quasi_newton.BFGS(problem)

    def _extras(self, method: Any) -> dict[str, Any]:
        return {"hess_inv": method.inverse_hessian()}


@dataclass(frozen=True)
class Newton(_Smooth):
    """``"newton"``: minimise the local quadratic model. With no `hess`, it builds one from `hessp` or from gradients.

    Parameters
    ----------
    line_search : bool
        True converges from afar, and leaves saddle points. False is the plain x ← x − H⁻¹g.
    """

    name = "newton"
    _is_dense = True
    line_search: bool = True

    def __post_init__(self) -> None:
        check_flag(self.line_search, "line_search")

    def _compile(self, task: Task, problem: Problem) -> Method:
        from talweg._core.methods.dense_newton import LineNewton, PlainNewton

        return (LineNewton if self.line_search else PlainNewton)(problem, _factor_threads(task))


@dataclass(frozen=True)
class NewtonCG(_Smooth):
    """``"newton-cg"``: truncated Newton with a line search. With no `hess` or `hessp`, it differences gradients.

    Parameters
    ----------
    max_products : int, optional
        The most Hessian products for one step.
    """

    name = "newton-cg"
    max_products: int | None = None

    def __post_init__(self) -> None:
        if self.max_products is not None:
            check_count(self.max_products, "max_products")

    def _compile(self, task: Task, problem: Problem) -> Method:
        return truncated_newton.LineTruncated(problem, self.max_products or _product_limit(task))


@dataclass(frozen=True)
class TrustRegion(_Smooth):
    """``"trust-region"``: minimise the local quadratic model within a radius that follows how well it predicts.

    Parameters
    ----------
    radius : float, optional
        The first one.
    exact : bool, optional
        Factorise the Hessian (Moré and Sorensen), or use conjugate gradients (Steihaug). The default factorises if
        there is a Hessian matrix, and at most 500 variables.
    """

    name = "trust-region"
    radius: float | None = None
    exact: bool | None = None

    def __post_init__(self) -> None:
        if self.radius is not None:
            check_positive(self.radius, "radius")
        if self.exact is not None:
            check_flag(self.exact, "exact")

    def _is_exact(self, task: Task) -> bool:
        return task.function.compiled.has_hessian and task.terms.size <= SMALL if self.exact is None else self.exact

    def _objection(self, task: Task) -> str | None:
        return (Newton() if self._is_exact(task) else NewtonCG())._objection(task)

    def _compile(self, task: Task, problem: Problem) -> Method:
        if not self._is_exact(task):
            return truncated_newton.RegionTruncated(problem, _product_limit(task), self.radius or 0.0)
        from talweg._core.methods.dense_newton import RegionNewton

        return RegionNewton(problem, _factor_threads(task), self.radius or 0.0)


def _product_limit(task: Task) -> int:
    return 2 * task.terms.size + 20


def _factor_threads(task: Task) -> int:
    """Around a Python function BLAS keeps its own threads, and ours would only compete with them."""
    return 1 if task.function.built_in is None else task.function.threads
