"""What to try, and in which order. The orders come from measurements on the published programs."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from talweg.programs.backends import is_dense
from talweg.programs.check import Point
from talweg.programs.cost import MAX_SIMPLEX, WHOLE_ORDER, Cost
from talweg.programs.form import Form
from talweg.programs.scaling import Scaling, descents, is_moderate, scaling_around

SUPERNODAL = 1e11  # flops above which Clarabel's factorisation outweighs PIQP's fewer and lighter steps
DENSE_ENTRIES = 1e6  # the largest constraint matrix that is worth making dense


class Step(NamedTuple):
    method: str
    setting: str
    scaling: Scaling | None  # None keeps the user's units
    options: dict[str, Any]


class Points(list[Point]):
    """What the steps have given so far."""

    @property
    def last(self) -> Point | None:
        return self[-1] if self else None

    @property
    def best(self) -> Point | None:
        return min(self, key=lambda point: point.error, default=None)

    def are_within(self, tol: float) -> bool:
        return self.best is not None and self.best.error <= tol


def _accuracy(backend: str, tolerance: float) -> dict[str, Any]:
    if backend == "highs":
        return dict.fromkeys(["primal_feasibility_tolerance", "dual_feasibility_tolerance"], max(tolerance, 1e-10))
    if backend == "piqp":
        return dict.fromkeys(["eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"], tolerance)
    names = ["tol_feas", "tol_gap_abs", "tol_gap_rel"]
    return dict.fromkeys(names, tolerance) | dict.fromkeys(["tol_infeas_abs", "tol_infeas_rel"], 1e-12)


def _backends(form: Form, cost: Cost) -> list[str]:
    if form.cones:
        return ["clarabel"]
    if not form.H.nnz:
        has_cheap_factors = cost.simplex_flops > 2e8 and cost.flops < 3 * cost.simplex_flops
        return ["piqp", "highs", "clarabel"] if has_cheap_factors else ["highs", "piqp", "clarabel"]
    return ["clarabel", "piqp"] if cost.flops > SUPERNODAL and not is_dense(form) else ["piqp", "clarabel"]


def _while_new(get: Callable[[], Point | None], times: int) -> Iterator[Point]:
    earlier = None
    for _ in range(times):
        if (point := get()) is None or point is earlier:
            return
        yield (earlier := point)


def _units(form: Form, natural: Scaling, reach: float) -> list[tuple[str, Scaling | None]]:
    units = [("natural units", natural), ("the user's units", None)]
    if not form.cones and is_moderate(natural):
        units.reverse()
    if reach > 1:  # only the simplex method copes with sizes far apart
        stretched = Scaling(natural.x * reach, natural.rows * reach, natural.cost * reach)
        units.insert(0 if form.cones or form.H.nnz or reach > 1e18 else 1, ("units of the far bounds", stretched))
    return units


def steps(
    form: Form, natural: Scaling, reach: float, cost: Cost, backend: str | None, points: Points
) -> Iterator[Step]:
    order, (first, *others) = [backend] if backend else _backends(form, cost), _units(form, natural, reach)
    usual = {
        "highs": {"solver": "ipm"} if cost.simplex_flops > MAX_SIMPLEX else {},
        # Its own tolerances are relative to norms, and so too loose for a check by rows.
        "clarabel": _accuracy("clarabel", 1e-11 if form.cones else 1e-10),
    }
    for name in order:
        yield Step(name, *first, usual.get(name, {}))
    for name in order:
        options = _accuracy(name, 1e-10)
        if 0 < (largest := max((cone.n for cone, _ in form.semidefinite_blocks), default=0)) <= WHOLE_ORDER:
            options["chordal_decomposition_enable"] = False
            if cost.is_split:
                yield Step(name, "whole cones", natural, options)
            if len(form.c) * sum(form.A.shape) <= DENSE_ENTRIES:
                for _ in _while_new(lambda: points.last, 10 if largest <= 20 else 4):
                    yield Step("precondition", "correction", natural, {})
        in_other_units = [Step(name, *units, options) for units in others]
        if not form.cones:
            yield from in_other_units
        # Shorter steps keep Clarabel central, and so let it go further.
        careful = options | _accuracy(name, 1e-13) | ({"max_step_fraction": 0.8} if name == "clarabel" else {})
        for setting, each in (("", options), (", tighter", careful)):
            for point in _while_new(lambda: points.best, 2):
                yield Step(name, f"units of the best point{setting}", scaling_around(form, natural, point.x), each)
            if each is options:
                yield Step(name, "tighter", natural, careful)
        if form.cones:
            yield from in_other_units
        if name == "highs":
            yield Step(name, "no presolve", natural, options | {"presolve": "off"})
    for name in order:  # the solution may lie far beyond every unit that the data suggests
        x, y = points.best[:2] if points.best else (np.zeros(len(form.c)), np.zeros(len(form.low)))
        yield Step(name, "units of a descent", scaling_around(form, natural, descents(form, x, y)), usual.get(name, {}))
        for point in _while_new(lambda: points.last, 2):
            yield Step(name, "units of the last point", scaling_around(form, natural, point.x), _accuracy(name, 1e-10))
