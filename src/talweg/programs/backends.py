"""HiGHS, PIQP and Clarabel, each as a function from a `Form` to an `Answer` with our signs."""

import math
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from talweg._threads import count_threads
from talweg.cones import Exponential, RotatedSecondOrder, Semidefinite
from talweg.programs.apart import interruptibly
from talweg.programs.form import Answer, Form, Matrix

PACKAGES = {"highs": "highspy", "piqp": "piqp", "clarabel": "clarabel"}


def load(backend: str) -> Any:
    try:
        return import_module(PACKAGES[backend])
    except ImportError as error:
        raise ImportError(f'This program needs {PACKAGES[backend]}: pip install "talweg[programs]"') from error


def highs(form: Form, seconds: float, **options: Any) -> Answer:
    """For linear programs only: its method for quadratic ones can cycle, and cannot be stopped. It has our signs."""
    highspy = load("highs")
    solver = highspy.Highs()
    # By default it drops entries below 1e-9, refuses those above 1e15, and takes 1e20 for infinity.
    limits = {"small_matrix_value": 1e-12, "large_matrix_value": 1e300, "infinite_bound": 1e300, "infinite_cost": 1e300}
    for name, value in {"output_flag": False, "threads": 1, "time_limit": seconds, **limits, **options}.items():
        solver.setOptionValue(name, value)
    A, n = form.A, len(form.c)
    solver.addCols(n, form.c, form.lower, form.upper, 0, np.zeros(n, np.int32), np.zeros(0, np.int32), np.zeros(0))
    solver.addRows(A.shape[0], form.low, form.high, A.nnz, A.indptr[:-1], A.indices, A.data)

    def run() -> Answer:
        solver.run()
        status = solver.getModelStatus().name
        if status == "kInfeasible":
            _, found, ray = solver.getDualRay()
            return Answer("infeasible", y=np.array(ray) if found else None)
        if status in ("kUnbounded", "kUnboundedOrInfeasible"):
            return Answer("unbounded")
        solution = solver.getSolution()
        claim = {"kOptimal": "optimal", "kTimeLimit": "max_seconds"}.get(status, status[1:])
        if not solution.value_valid:
            return Answer(claim)
        return Answer(claim, np.array(solution.col_value), np.array(solution.row_dual))

    # The simplex method reads its limit at every step. A callback would wait for the GIL as often.
    return interruptibly(run, lambda: solver.setOptionValue("time_limit", 0.0))


def is_dense(form: Form) -> bool:
    """Whether dense factorisations are the faster ones."""
    m, n = form.A.shape
    return bool(n >= 30 and form.H.nnz + form.A.nnz >= 0.15 * n * (n + m))


def piqp(form: Form, seconds: float, **options: Any) -> Answer:
    """Takes no curved cones. It has no time limit, holds the GIL, and gives no certificates."""
    module, dense = load("piqp"), is_dense(form)
    solver = module.DenseSolver() if dense else module.SparseSolver()
    for name, value in options.items():
        setattr(solver.settings, name, value)
    equal = form.low == form.high
    unequal = ~equal & ((form.low > -1e30) | (form.high < 1e30))  # it prints a complaint about other rows
    H, E, G = (M.toarray(order="F") if dense else M.tocsc() for M in (form.H, form.A[equal], form.A[unequal]))
    solver.setup(H, form.c, E, form.low[equal], G, form.low[unequal], form.high[unequal], form.lower, form.upper)
    status = solver.solve().name
    if claim := {"PIQP_PRIMAL_INFEASIBLE": "infeasible", "PIQP_DUAL_INFEASIBLE": "unbounded"}.get(status):
        return Answer(claim)
    result, y = solver.result, np.zeros(len(equal))
    y[equal], y[unequal] = -result.y, result.z_l - result.z_u
    return Answer("optimal" if status == "PIQP_SOLVED" else status[5:].lower(), np.array(result.x), y)


def _conic_rows(form: Form, module: Any) -> tuple[Matrix, Any, list[Any]]:
    """T, b and cones such that the constraints say: T @ [Ax, x] − b lies in the cones."""
    low, high = np.r_[form.low, form.lower], np.r_[form.high, form.upper]
    is_interval = np.r_[form.is_linear, np.ones(len(form.c), dtype=bool)] & (low != high)
    equal, above, below = map(
        np.flatnonzero, (low == high, is_interval & (low > -np.inf), is_interval & (high < np.inf))
    )
    picked = np.concatenate([equal, above, below, *(rows.ravel() for rows in form.cones.values())])
    start = len(equal) + len(above) + len(below)
    signs, bounds = np.ones(len(picked)), low[picked]
    signs[start - len(below) : start], bounds[start - len(below) : start] = -1, high[below]
    cones = [module.ZeroConeT(len(equal)), module.NonnegativeConeT(len(above) + len(below))]
    firsts = [np.zeros(0, dtype=int)]
    for cone, rows in form.cones.items():
        if isinstance(cone, Exponential):
            cones += [module.ExponentialConeT()] * len(rows)
        else:
            kind = module.PSDTriangleConeT if isinstance(cone, Semidefinite) else module.SecondOrderConeT
            cones += [kind(cone.n)] * len(rows)
        if isinstance(cone, RotatedSecondOrder):
            firsts.append(start + cone.n * np.arange(len(rows)))
        start += rows.size
    # A rotated cone's (u, v) become (u + v, u − v) / √2.
    u, places, half = np.concatenate(firsts), np.arange(len(picked)), math.sqrt(0.5)
    signs[u], signs[u + 1] = half, -half
    values, i, j = np.r_[signs, np.full(2 * len(u), half)], np.r_[places, u, u + 1], np.r_[places, u + 1, u]
    T = sparse.csr_array((values, (i, picked[j])), shape=(len(picked), len(low)))
    return T, np.bincount(i, values * bounds[j], len(picked)), cones


def clarabel(form: Form, seconds: float, **options: Any) -> Answer:
    """It asks for b − Ax in the cones, and for the upper triangle of H."""
    module = load("clarabel")
    settings = module.DefaultSettings()
    # Its presolve only drops the bounds beyond 1e20.
    fixed = {"verbose": False, "time_limit": seconds, "max_threads": count_threads(None), "presolve_enable": False}
    for name, value in {**fixed, **options}.items():
        setattr(settings, name, value)
    T, b, cones = _conic_rows(form, module)
    A = (T @ sparse.vstack([form.A, sparse.eye_array(len(form.c), format="csr")], format="csr")).tocsc()
    stops: list[bool] = []
    try:
        solver = module.DefaultSolver(sparse.triu(form.H, format="csc"), form.c, -A, -b, cones, settings)
        solver.set_termination_callback(lambda _: bool(stops))
        solution = interruptibly(solver.solve, lambda: stops.append(True))
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
            raise
        return Answer(f"panic: {error}")
    status = str(solution.status).removeprefix("Almost")
    claims = {"Solved": "optimal", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}
    claim = "max_seconds" if status == "MaxTime" else claims.get(status, status)
    return Answer(claim, np.array(solution.x), (T.T @ np.array(solution.z))[: len(form.low)])


BACKENDS = {"highs": highs, "piqp": piqp, "clarabel": clarabel}
