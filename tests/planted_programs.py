"""Random programs whose answer is known because it was chosen first."""

import numpy as np
from scipy import sparse

from talweg import cones


def polyhedral(seed, quadratic):
    """The arguments of `Program`, and the unique solution."""
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 25)
    x, H = rng.normal(size=n), np.zeros((n, n))
    at_lower, n_eq = rng.random(n) < 0.25, rng.integers(0, n // 4 + 1)
    at_lower[: n_eq + 1] = False
    x[at_lower & (rng.random(n) < 0.5)] = 0
    n_active = n - at_lower.sum() - n_eq
    if quadratic:
        F = rng.normal(size=(rng.integers(1, n + 1), n))
        H, n_active = F.T @ F, max(n_active - len(F) + 1, 0)
    A = rng.normal(size=(n_eq + n_active + n, n))
    A[n_eq + n_active :] *= rng.random((n, n)) < 0.4
    y = np.r_[rng.normal(size=n_eq), -rng.uniform(0.5, 2, n_active), np.zeros(n)]
    b = A @ x + np.r_[np.zeros(n_eq + n_active), rng.uniform(0.5, 2, n)]
    c = A.T @ y + at_lower * rng.uniform(0.5, 2, n) - H @ x
    lower, upper = np.where(at_lower, x, -np.inf), np.where(rng.random(n) < 0.3, x + 1, np.inf)
    rows = {"A_ub": A[n_eq:], "b_ub": b[n_eq:], "A_eq": A[:n_eq], "b_eq": b[:n_eq]}
    return {"c": c, "H": H, **rows, "lower": lower, "upper": upper}, x


def infeasible(seed, quadratic):
    """A last row contradicts a positive combination of some others."""
    program, _ = polyhedral(seed, quadratic)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(program["b_ub"]))
    weights[1::2] = 0
    A, b = program["A_ub"], program["b_ub"]
    return program | {"A_ub": np.vstack([A, -weights @ A]), "b_ub": np.r_[b, -weights @ b - 0.01]}


def unbounded(seed, quadratic):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 25)
    ray = rng.normal(size=n)
    across = np.eye(n) - np.outer(ray, ray) / (ray @ ray)
    A, E, F = rng.normal(size=(2 * n, n)), rng.normal(size=(n // 3, n)) @ across, rng.normal(size=(n // 3, n)) @ across
    A *= -np.sign(A @ ray)[:, None]
    x, free = rng.normal(size=n), np.full(n, np.inf)
    rows = {"A_ub": A, "b_ub": A @ x + 1, "A_eq": E, "b_eq": E @ x}
    return {"c": across @ rng.normal(size=n) - ray, "H": F.T @ F * quadratic, **rows, "lower": -free, "upper": free}


def in_other_units(program, seed, rows=0, columns=0, length=1.0, cost=1.0):
    """Rows and columns are each scaled by up to so many powers of ten. Also gives the new variables' unit."""
    rng = np.random.default_rng(seed)
    unit = 10 ** rng.uniform(-columns, columns, len(program["c"])) / length
    changed = {"c": program["c"] * unit * cost, "H": program["H"] * np.outer(unit, unit) * cost}
    for kind in ("ub", "eq"):
        factors = 10 ** rng.uniform(-rows, rows, len(program[f"b_{kind}"])) * length
        changed[f"A_{kind}"] = sparse.csr_array(factors[:, None] * program[f"A_{kind}"] * unit)
        changed[f"b_{kind}"] = factors * program[f"b_{kind}"]
    return changed | {"lower": program["lower"] / unit, "upper": program["upper"] / unit}, unit


def with_idle_bounds(program, size):
    n = len(program["c"])
    return program | {
        "lower": np.maximum(program["lower"], -size),
        "upper": np.minimum(program["upper"], size),
        "A_ub": sparse.vstack([sparse.csr_array(program["A_ub"]), sparse.csr_array(np.ones((1, n)))]),
        "b_ub": np.r_[program["b_ub"], size],
    }


def with_variables(program, c, A_ub, lower):
    """Further ones, which enter only the inequalities."""
    count = len(c)
    return program | {
        "c": np.r_[program["c"], c],
        "H": np.pad(program["H"], (0, count)),
        "A_ub": np.c_[program["A_ub"], A_ub],
        "A_eq": np.pad(program["A_eq"], [(0, 0), (0, count)]),
        "lower": np.r_[program["lower"], np.full(count, lower)],
        "upper": np.r_[program["upper"], np.full(count, np.inf)],
    }


def side_by_side(*programs):
    def join(name):
        parts = [program[name] for program in programs]
        return sparse.block_diag(list(map(sparse.csr_array, parts))) if parts[0].ndim == 2 else np.concatenate(parts)

    return {name: join(name) for name in programs[0]}


def complementary(cone, rng):
    """A point on the cone's boundary, and one in the dual cone that is orthogonal to it."""
    w = rng.normal(size=cone.n)
    if isinstance(cone, cones.Zero):
        return 0 * w, w
    if isinstance(cone, cones.Nonnegative):
        return np.maximum(w, 0), np.maximum(-w, 0)
    if isinstance(cone, cones.SecondOrder):
        return np.r_[np.linalg.norm(w[1:]), w[1:]], np.r_[np.linalg.norm(w[1:]), -w[1:]]
    if isinstance(cone, cones.RotatedSecondOrder):
        u = rng.uniform(0.5, 2)
        v = w[2:] @ w[2:] / (2 * u)
        return np.r_[u, v, w[2:]], np.r_[v, u, -w[2:]]
    if isinstance(cone, cones.Exponential):
        return np.array([w[0], 1, np.exp(w[0])]), np.array([-1, w[0] - 1, np.exp(-w[0])])
    Q, half = np.linalg.qr(rng.normal(size=(cone.n, cone.n)))[0], cone.n // 2
    return cone.pack(Q[:, :half] @ Q[:, :half].T), cone.pack(Q[:, half:] @ Q[:, half:].T)


def conic(seed):
    """c, A, b and cones; an optimal x; and its dual."""
    rng = np.random.default_rng(seed)
    kinds = [cones.SecondOrder(4), cones.RotatedSecondOrder(4), cones.Exponential(), cones.Semidefinite(4)]
    kinds += [cones.Nonnegative(3), cones.Zero(1)]
    product = [kinds[seed % 4], *(kinds[k] for k in rng.integers(0, 6, rng.integers(1, 6)))]
    slack, dual = map(np.concatenate, zip(*(complementary(cone, rng) for cone in product), strict=True))
    A = rng.normal(size=(len(slack), 2 * len(slack) // 3))
    x = rng.normal(size=A.shape[1])
    return (A.T @ dual, A, slack - A @ x, product), x, dual


def conic_infeasible(seed):
    (c, A, b, product), _, dual = conic(seed)
    rng = np.random.default_rng(seed)
    inside = dual + sum(np.concatenate([complementary(cone, rng)[1] for cone in product]) for _ in range(5))
    along = inside / (inside @ inside)
    return c, A - np.outer(along, inside @ A), b - along * (inside @ b + 1), product


def conic_unbounded(seed):
    (c, A, b, product), _, _ = conic(seed)
    rng = np.random.default_rng(seed)
    inside = sum(np.concatenate([complementary(cone, rng)[0] for cone in product]) for _ in range(5))
    return np.r_[c, -1], np.c_[A, inside], b, product
