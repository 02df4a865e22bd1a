"""The penalty, constraint and bounds of a problem, checked and brought into the forms that methods take."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from talweg._checks import Vector
from talweg._core.penalties import penalty as compiled


class Terms:
    """Bounds become a `Box`. The modules that define the terms are imported only if there are any."""

    def __init__(self, penalty: Any, constraint: Any, bounds: Any, shape: tuple[int, ...], size: int) -> None:
        if hasattr(penalty, "project") and hasattr(penalty, "contains"):
            raise ValueError(f"{penalty!r} is a constraint; pass it as constraint=, not as penalty=")
        self.size, self.penalty, self.constraint, self.has_bounds = size, penalty, constraint, bounds is not None
        self.box: tuple[Vector, Vector] | None = None  # if the constraint is one
        self.l1: Vector | None = None  # for each variable, if the penalty is a weighted l1 norm plus a ridge
        self.ridge = 0.0
        self.is_norm = False  # whether the penalty is the l2 norm, or a sum of those of groups
        if constraint is not None or bounds is not None:
            self._read_constraint(bounds, shape)
        if penalty is not None:
            self._read_penalty()
        if penalty is not None and self.constraint is not None:
            self._check_pair()

    @property
    def is_empty(self) -> bool:
        return self.penalty is None and self.constraint is None

    @property
    def is_smooth(self) -> bool:
        """Nothing but a ridge."""
        return self.constraint is None and (self.penalty is None or (self.l1 is not None and not self.l1.any()))

    @property
    def is_smooth_on_boxes(self) -> bool:
        """Nothing but bounds, an l1 penalty and a ridge."""
        return (self.constraint is None or self.box is not None) and (self.penalty is None or self.l1 is not None)

    @property
    def is_convex(self) -> bool:
        """A user's own terms are taken to be."""
        from talweg import penalties

        return not isinstance(self.penalty, penalties.MCP) and getattr(self.constraint, "is_convex", True)

    def without_ridge(self) -> Self:
        """Also without a penalty that is then zero."""
        if self.l1 is None or (self.l1.any() and not self.ridge):
            return self
        from talweg.penalties import L1

        rest = copy.copy(self)  # only an elastic net has both parts, and its l1 part is even
        rest.ridge, rest.penalty, rest.l1 = (
            (0.0, L1(float(self.l1[0])), self.l1) if self.l1.any() else (0.0, None, None)
        )
        return rest

    def compile(self) -> tuple[compiled.Penalty | None, compiled.Penalty | None]:
        """The penalty and the constraint."""
        penalty, constraint = (term and term._compile(self.size) for term in (self.penalty, self.constraint))
        return penalty, constraint

    def prox(self, x: Vector, step: float) -> Vector:
        for term in (self.penalty, self.constraint):
            x = x if term is None else np.ravel(term.prox(x, step))
        return x

    def __str__(self) -> str:
        names = [f"the penalty {type(self.penalty).__name__}"] * (self.penalty is not None)
        if self.constraint is not None:
            names.append("bounds" if self.has_bounds else f"the constraint {type(self.constraint).__name__}")
        return " with ".join(names)

    def _read_constraint(self, bounds: Any, shape: tuple[int, ...]) -> None:
        from talweg.constraints import Box, Constraint

        if self.constraint is not None and not isinstance(self.constraint, Constraint):
            raise ValueError(f"constraint must be a talweg.constraints.Constraint, not {self.constraint!r}")
        if bounds is not None and self.constraint is not None and not isinstance(self.constraint, Box):
            raise ValueError(
                f"No method takes bounds together with the constraint {type(self.constraint).__name__}. Describe both "
                "as one Polyhedron, or as a Constraint of your own"
            )
        boxes = [self.constraint] if isinstance(self.constraint, Box) else []
        if bounds is not None:
            boxes.append(bounds if isinstance(bounds, Box) else Box(*_sides(bounds, shape, self.size)))
        for box in boxes:
            if box.lower.size not in (1, self.size):
                raise ValueError(f"There are {box.lower.size} bounds, but x0 has {self.size} entries")
            lower, upper = (np.full(self.size, side.ravel()) for side in (box.lower, box.upper))
            if self.box is not None:
                lower, upper = np.maximum(lower, self.box[0]), np.minimum(upper, self.box[1])
            self.box, self.constraint = (lower, upper), Box(lower, upper)

    def _read_penalty(self) -> None:
        from talweg import penalties

        penalty = self.penalty
        if not isinstance(penalty, penalties.Penalty):
            raise ValueError(f"penalty must be a talweg.penalties.Penalty, such as L1(0.1), not {penalty!r}")
        penalty._compile(self.size)  # which checks its sizes
        self.is_norm = type(penalty) in (penalties.L2Norm, penalties.GroupLasso, penalties.SparseGroupLasso)
        if type(penalty) is penalties.L1:
            weights = 1.0 if penalty.weights is None else np.ravel(penalty.weights).astype(np.float64)
            self.l1 = np.full(self.size, penalty.strength * weights, np.float64)
        elif type(penalty) in (penalties.SquaredL2, penalties.ElasticNet):
            strength, share = vars(penalty)["strength"], getattr(penalty, "l1_ratio", 0.0)
            self.l1, self.ridge = np.full(self.size, strength * share, np.float64), float(strength * (1 - share))

    def _check_pair(self) -> None:
        """Allow the pairs for which the prox followed by the projection is exact."""
        from talweg import constraints

        is_round = type(self.constraint) is constraints.L2Ball and not np.any(self.constraint.center)
        is_ridge = self.l1 is not None and not self.l1.any()
        is_even_l1 = self.l1 is not None and self.l1.min() == self.l1.max()
        if not (
            is_ridge
            or (self.l1 is not None and self.box is not None)
            or (is_round and (self.is_norm or self.l1 is not None))
            or (is_even_l1 and type(self.constraint) is constraints.L1Ball)
        ):
            raise ValueError(
                f"No method takes {self}. SquaredL2 goes with any constraint, L1 and ElasticNet with bounds, and the "
                "norms with an L2Ball around zero. For another pair, write a Penalty whose prox covers both"
            )


def _sides(bounds: Any, shape: tuple[int, ...], size: int) -> tuple[Any, Any]:
    """From SciPy's `Bounds`, a pair for each variable, or one pair of a lower and an upper side."""
    if hasattr(bounds, "lb"):
        return bounds.lb, bounds.ub
    bounds = list(bounds) if isinstance(bounds, Iterator) else bounds
    table = bounds if isinstance(bounds, np.ndarray) else np.array(bounds, dtype=object)
    is_two_arrays = isinstance(bounds, tuple) and all(isinstance(side, np.ndarray) for side in bounds)
    if is_two_arrays and size == 2 and table.shape == (2, 2) and table[0, 1] != table[1, 0]:
        raise ValueError(
            "For 2 variables, a tuple of two arrays could be the lower and upper sides or a pair for each variable. "
            "Pass bounds=talweg.constraints.Box(lower, upper), or a list of pairs"
        )
    if size == 2 and table.shape == (2,) and any(isinstance(side, tuple) for side in table):
        raise ValueError("bounds mixes a pair with a single entry; for a variable with no bounds, write (None, None)")
    if table.shape in ((size, 2), (*shape, 2), (1, 2)):
        return table[..., 0], table[..., 1]
    if table.shape in ((2,), (2, size), (2, *shape)):
        return table[0], table[1]
    raise ValueError(
        f"bounds must be a (lower, upper) pair, or one for each of {size} variables, not shape {table.shape}"
    )
