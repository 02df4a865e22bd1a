"""One type for linear, quadratic and cone programs."""

import math
import time
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from talweg._checks import Vector, check_flag, check_number
from talweg._operands import finite_copy, finite_number
from talweg._threads import serial_blas
from talweg.programs import constraints, convexity
from talweg.programs.apart import run_apart
from talweg.programs.backends import BACKENDS
from talweg.programs.check import Residuals
from talweg.programs.constraints import Rows, are_given, check_bounds
from talweg.programs.cost import cholesky_flops
from talweg.programs.form import Form
from talweg.programs.result import MESSAGES, Attempt, Duals, Solution
from talweg.programs.search import Job, Verdict, solve


class Program:
    """Minimise ``½ x @ H @ x + c @ x + constant``. Variables are free unless bounded, and matrices dense or sparse.

    Parameters
    ----------
    c : array of shape (n,)
    A_ub, b_ub, A_eq, b_eq
        ``A_ub @ x <= b_ub`` and ``A_eq @ x == b_eq``.
    lower, upper : float or array of shape (n,)
        Bounds on x. None and infinity mean no bound.
    H : matrix, or vector for a diagonal one
        Symmetric and positive semidefinite.
    ranges : (low, A, high)
        ``low <= A @ x <= high``.
    A, b, cones
        ``A @ x + b`` lies in the product of a list of `talweg.cones`.
    x_cones : list of cones
        x itself lies in their product.
    quadratic : list of (Q, a, b)
        ``½ x @ Q @ x + a @ x <= b``, with Q like H.
    maximize : bool
        Maximise instead. H must then be negative semidefinite.

    Attributes
    ----------
    name, variable_names, row_names
        Set by `read_mps`, whose rows are the `ranges`.
    """

    def __init__(
        self,
        c: Any,
        A_ub: Any = None,
        b_ub: Any = None,
        A_eq: Any = None,
        b_eq: Any = None,
        lower: Any = None,
        upper: Any = None,
        *,
        H: Any = None,
        ranges: Any = None,
        A: Any = None,
        b: Any = None,
        cones: Any = None,
        x_cones: Any = None,
        quadratic: Any = None,
        constant: float = 0.0,
        maximize: bool = False,
    ) -> None:
        c = finite_copy(c, "c")
        if (n := c.size) != max(c.shape, default=1):
            raise ValueError(f"c must be a vector, but has shape {c.shape}")
        self.maximize = check_flag(maximize, "maximize")
        self.name = ""
        self.variable_names: list[str] = []
        self.row_names: list[str] = []

        parts: dict[str, Rows] = {}
        if are_given(A_ub=A_ub, b_ub=b_ub):
            parts["ub"] = constraints.linear_rows(A_ub, b_ub, "ub", n)
        if are_given(A_eq=A_eq, b_eq=b_eq):
            parts["eq"] = constraints.linear_rows(A_eq, b_eq, "eq", n)
        if ranges is not None:
            parts["ranges"] = constraints.range_rows(ranges, n)
        if are_given(A=A, b=b, cones=cones):
            A = constraints.check_matrix(A, "A", n)
            b = check_bounds(b, "b", A.shape[0], "rows in A")
            parts["cones"] = constraints.cone_rows(A, b, cones, "cones", "rows in A")
        if x_cones is not None:
            identity = sparse.eye_array(n, format="csr")
            parts["x_cones"] = constraints.cone_rows(identity, np.zeros(n), x_cones, "x_cones", "variables")
        if not isinstance(quadratic, list | tuple | None):
            raise ValueError(f"quadratic must be a list of tuples (Q, a, b), not {type(quadratic).__name__}")
        lifted = [constraints.quadratic_rows(each, f"quadratic[{k}]", n) for k, each in enumerate(quadratic or [])]

        all_rows = [*parts.values(), *(rows for rows, _ in lifted)]
        starts = np.cumsum([0, *(len(rows.low) for rows in all_rows)])
        self._places = {kind: slice(starts[k], starts[k + 1]) for k, kind in enumerate(parts)}
        self._quadratic_rows, self._radii = starts[len(parts) : -1], np.array([radius for _, radius in lifted])
        self._sign = sign = -1.0 if self.maximize else 1.0
        matrix, low, high, curved = constraints.stack(all_rows, n)
        self._form = Form(
            sparse.csr_array((n, n)) if H is None else sign * constraints.check_symmetric(H, "H", n),
            sign * c.ravel(),
            matrix,
            low,
            high,
            check_bounds(lower, "lower", n, "variables", -np.inf),
            check_bounds(upper, "upper", n, "variables", np.inf),
            curved,
            sign * finite_number(constant, "constant"),
        )

    def __repr__(self) -> str:
        form = self._form
        kind = "cone" if form.cones else "quadratic" if form.H.nnz else "linear"
        return f"<{kind} program {self.name}".strip() + f": {len(form.c)} variables, {len(form.low)} rows>"

    def solve(self, max_seconds: float | None = None, *, tol: float = 1e-6, backend: str | None = None) -> Solution:
        """Returns a `Solution` whose status has been checked against this program.

        Parameters
        ----------
        max_seconds : float
            A limit for all attempts together.
        tol : float
            The largest relative residual that "optimal" allows.
        backend : {"highs", "piqp", "clarabel"}
            Use this one alone. By default the likeliest goes first, and the others follow if its answer fails.
        """
        is_limited = max_seconds is not None and not (isinstance(max_seconds, float) and max_seconds == math.inf)
        deadline = time.monotonic() + (check_number(max_seconds, "max_seconds") if is_limited else math.inf)
        tol = check_number(tol, "tol", 1e-14, 0.1)
        if backend not in (None, *BACKENDS):
            raise ValueError(f"backend must be None or one of {', '.join(map(repr, BACKENDS))}, not {backend!r}")
        if self._form.cones and backend not in (None, "clarabel"):
            raise ValueError(
                f"backend {backend!r} takes neither curved cones nor quadratic constraints; use 'clarabel'"
            )
        if self._form.H.nnz and backend == "highs":
            raise ValueError("backend 'highs' takes only linear programs; use 'piqp' or 'clarabel'")
        job = Job(deadline, backend)
        with serial_blas:
            try:
                self._check_convexity(deadline)
            except TimeoutError:
                return self._report(Verdict("max_seconds"), [])
            return self._report(solve(self._form, tol, job), job.attempts)

    def _check_convexity(self, deadline: float) -> None:
        H = self._form.H
        if not H.nnz or convexity.is_dominant(H):
            return
        test = partial(convexity.is_convex, H)
        if not (run_apart(test, deadline - time.monotonic()) if cholesky_flops(H) > 1e10 else test()):
            raise convexity.not_convex_error("H", self.maximize)

    def _duals(self, y: Vector, z: Vector) -> Duals:
        by_kind = {kind: y[self._places.get(kind, slice(0))] + 0.0 for kind in Duals._fields[:-2]}
        return Duals(**by_kind, quadratic=-y[self._quadratic_rows] / self._radii, bounds=z + 0.0)

    def _report(self, verdict: Verdict, attempts: list[Attempt]) -> Solution:
        status, point, proof = verdict
        report, sign, nan = partial(Solution, status, attempts=attempts), self._sign, math.nan
        if status == "infeasible":
            if proof is None:
                return report(self._describe_crossing(), sign * math.inf)
            duals = self._duals(proof.vector, proof.z)
            return report(MESSAGES[status], sign * math.inf, None, Residuals(nan, proof.error, nan), duals)
        if point is None:
            return report(MESSAGES[status], nan)
        if proof is not None:
            residuals = Residuals(max(point.residuals.primal, proof.error), nan, nan)
            return report(MESSAGES[status], -sign * math.inf, point.x, residuals, ray=proof.vector)
        duals = self._duals(sign * point.y, sign * point.z)
        return report(MESSAGES[status], sign * point.objective + 0.0, point.x, point.residuals, duals)

    def _describe_crossing(self) -> str:
        form = self._form
        kind, low, high, names, first = "variable", form.lower, form.upper, self.variable_names, 0
        if (low <= high).all():
            kind, low, high, names, first = "range", form.low, form.high, self.row_names, self._places["ranges"].start
        k = int(np.argmax(low > high))
        return (
            f"The lower bound {low[k]} of {kind} {names[k] if names else k - first} exceeds its upper bound {high[k]}"
        )
