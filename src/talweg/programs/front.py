"""A function for each standard form. Each builds a `Program` and solves it."""

from typing import Any

from talweg.programs.program import Program
from talweg.programs.result import Solution


def solve_lp(
    c: Any,
    A_ub: Any = None,
    b_ub: Any = None,
    A_eq: Any = None,
    b_eq: Any = None,
    lower: Any = None,
    upper: Any = None,
    max_seconds: float | None = None,
    *,
    tol: float = 1e-6,
    backend: str | None = None,
    **more: Any,
) -> Solution:
    """Minimises ``c @ x`` subject to ``A_ub @ x <= b_ub``, ``A_eq @ x == b_eq`` and ``lower <= x <= upper``.

    Variables are free unless bounded, unlike those of SciPy's `linprog`. `Program` describes these arguments and the
    further ones (`maximize`, `constant`, `ranges`, `quadratic`, `x_cones`), and `Program.solve` the settings.
    """
    return Program(c, A_ub, b_ub, A_eq, b_eq, lower, upper, **more).solve(max_seconds, tol=tol, backend=backend)


def solve_qp(H: Any, c: Any, *constraints: Any, **options: Any) -> Solution:
    """Minimises ``½ x @ H @ x + c @ x`` for a positive semidefinite H. The other arguments are those of `solve_lp`.

    ``quadratic=[(Q, a, b)]`` adds the convex constraint ``½ x @ Q @ x + a @ x <= b``.
    """
    return solve_lp(c, *constraints, H=H, **options)


def solve_cone(c: Any, A: Any, b: Any, cones: Any, *constraints: Any, **options: Any) -> Solution:
    """Minimises ``c @ x`` with ``A @ x + b`` in the product of `cones`, a list of `talweg.cones`.

    `x_cones` does the same for x itself, and `H` adds a quadratic term. The other arguments are those of `solve_lp`.
    """
    return solve_lp(c, *constraints, A=A, b=b, cones=cones, **options)
