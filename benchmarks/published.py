"""Loads the published programs: Netlib, Maros and Mészáros, SDPLIB and DIMACS."""

import csv
import gzip
import re
from typing import NamedTuple

import numpy as np
from scipy import io, sparse


class Entry(NamedTuple):
    path: object
    status: str
    optimum: float
    last_digit: float  # the value of one unit in the optimum's last published place


def entries(folder):
    with open(folder / "optima.csv", newline="") as file:
        for row in csv.DictReader(file):
            digits, _, exponent = row["optimum"].lower().partition("e")
            last_digit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
            yield Entry(folder / row["file"], row["status"], float(row["optimum"] or "nan"), last_digit)


def flat(values):
    return np.ravel(values.toarray() if sparse.issparse(values) else values).astype(float)


def as_inequalities(H, c, A, low, high):
    """The arguments of `solve_qp`, for low ≤ A @ x ≤ high."""
    equal = low == high
    above, below = ~equal & (low > -9e19), ~equal & (high < 9e19)
    A_ub, b_ub = sparse.vstack([A[below], -A[above]], format="csc"), np.r_[high[below], -low[above]]
    return {"H": H, "c": c, "A_ub": A_ub, "b_ub": b_ub, "A_eq": A[equal].tocsc(), "b_eq": low[equal]}


def load_qp(path):
    """The arguments of `solve_qp`, and the objective's constant. The files hold bounds as rows, and so do we."""
    data = io.loadmat(path)
    H, A = sparse.csc_array(data["P"], dtype=float), sparse.csr_array(data["A"], dtype=float)
    return as_inequalities(H, flat(data["q"]), A, flat(data["l"]), flat(data["u"])), flat(data["r"])[0]


def load_cone(path):
    """c, A, b and the cones as (name, size), for A @ x + b in the cones."""
    return load_sdpa(path) if path.suffix == ".dat-s" else load_sedumi(path)


def load_sdpa(path):
    lines = [re.sub(r"[{}(),]", " ", line).split() for line in path.read_text().splitlines() if line[:1] not in '"*']
    orders, c = np.array(lines[2], dtype=int), np.array(lines[3], dtype=float)
    table = np.array([line for line in lines[4:] if line], dtype=float)
    matrix, block, i, j = table[:, :4].astype(int).T - [[0], [1], [1], [1]]
    i, j = np.minimum(i, j), np.maximum(i, j)
    starts = np.r_[0, np.cumsum(np.where(orders < 0, -orders, orders * (orders + 1) // 2))]
    rows = starts[block] + np.where(orders[block] < 0, i, j * (j + 1) // 2 + i)
    F = sparse.csc_array((table[:, 4] * np.where(i == j, 1, 2**0.5), (rows, matrix)), shape=(starts[-1], len(c) + 1))
    return (
        c,
        F[:, 1:],
        -flat(F[:, [0]]),
        [("Nonnegative", -n) if n < 0 else ("Semidefinite", n) for n in orders.tolist()],
    )


def load_sedumi(path):
    with gzip.open(path) as file:
        data = io.loadmat(file, simplify_cells=True)
    A = data["A"] if "A" in data else data["At"].T
    A = sparse.csc_array((A.data.astype(float), A.indices, A.indptr), shape=A.shape) if A.format == "csc" else A
    cones = [("Zero", A.shape[0])]
    for key, name in [("l", "Nonnegative"), ("q", "SecondOrder")]:
        cones += [(name, int(size)) for size in np.ravel(data["K"].get(key, [])) if size]
    n = A.shape[1]
    rows = sparse.vstack([A.astype(float), sparse.eye_array(n)], format="csc")
    return flat(data["c"]), rows, np.r_[-flat(data["b"]), np.zeros(n)], cones
