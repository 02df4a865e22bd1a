"""What solving a program returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from talweg._checks import Vector
from talweg.programs.check import Residuals
from talweg.programs.cost import MAX_BLOCK

MESSAGES = {
    "optimal": "The point and its duals are feasible and their gap is closed, within tol",
    "infeasible": "No point meets the constraints; the duals prove it",
    "unbounded": "The objective improves without end from x along the ray",
    "max_seconds": "Ran out of time before an answer passed the check; raise max_seconds",
    "inaccurate": "No answer passed the check; see the residuals of the best one, and raise tol if they will do",
    "failed": "No back end gave a point or a valid certificate; see the attempts",
    "too_large": f"Memory ran out, or a semidefinite cone leaves a dense block of order above the limit of {MAX_BLOCK}",
}


class Attempt(NamedTuple):
    backend: str
    setting: str
    outcome: str  # what the back end claimed, and the largest residual that the check found
    seconds: float


class Duals(NamedTuple):
    """A vector for each kind of constraint, empty if the program has none of that kind.

    The objective's gradient is the sum of each dual times the gradient of its constraint's left-hand side. So the dual
    of a bound or right-hand side is the optimum's derivative by it, and in a minimisation a cone's lies in the dual
    cone.
    """

    ub: Vector
    eq: Vector
    ranges: Vector
    cones: Vector
    x_cones: Vector
    quadratic: Vector
    bounds: Vector


@dataclass(frozen=True, eq=False)
class Solution:
    """The outcome of `solve_lp`, `solve_qp`, `solve_cone` or `Program.solve`.

    Attributes
    ----------
    status, success, message
        "optimal", "infeasible" and "unbounded" have passed a check. "max_seconds", "inaccurate", "failed" and
        "too_large" claim nothing.
    x : array or None
        The solution; a feasible point of an unbounded program; or else the best point found, if any.
    fun : float
        The objective at x. It is infinite for an infeasible or unbounded program, and NaN if there is no point.
    duals : Duals or None
        For an infeasible program, the certificate.
    ray : array or None
        For an unbounded program, the certificate.
    residuals : Residuals or None
        The relative errors `primal`, `dual` and `gap`. Those that do not apply to a certificate are NaN.
    attempts : list of Attempt
        Every call of a back end or of a refinement.
    """

    status: str
    message: str
    fun: float
    x: Vector | None = None
    residuals: Residuals | None = None
    duals: Duals | None = field(default=None, repr=False)
    ray: Vector | None = field(default=None, repr=False)
    attempts: list[Attempt] = field(default_factory=list, repr=False)

    @property
    def success(self) -> bool:
        return self.status == "optimal"
