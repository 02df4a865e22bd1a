"""The one published optimum that talweg contradicts."""

import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import block_diag

from talweg import cones, solve_cone


def is_positive_definite(matrix):
    """By elimination in exact arithmetic."""
    while len(matrix) and matrix[0, 0] > 0:
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:]) / matrix[0, 0]
    return not len(matrix)


@pytest.mark.skipif("TALWEG_DATA" not in os.environ, reason="needs the published programs")
def test_hinf12_has_feasible_points_far_below_its_published_optimum():
    lines = [line.split() for line in (Path(os.environ["TALWEG_DATA"]) / "cone/hinf12.dat-s").read_text().splitlines()]
    product, c = [cones.Semidefinite(int(order)) for order in lines[2]], np.array(lines[3], dtype=float)
    blocks = [np.full((len(c) + 1, cone.n, cone.n), Fraction(0)) for cone in product]
    for *place, value in filter(None, lines[4:]):
        k, block, i, j = map(int, place)
        blocks[block - 1][k, i - 1, j - 1] = blocks[block - 1][k, j - 1, i - 1] = Fraction(value)
    F = np.hstack([cone.pack(block) for cone, block in zip(product, blocks, strict=True)])
    margin = np.concatenate([cone.pack(1e-4 * np.eye(cone.n)) for cone in product])
    x = solve_cone(0 * c, F[1:].T, -F[0] - margin, product, A_ub=[c], b_ub=[0.01]).x
    weights = np.array([-1, *map(Fraction, x)])
    assert c @ x < 0.011  # SDPLIB gives 0.2
    assert is_positive_definite(block_diag(*(np.tensordot(weights, block, 1) for block in blocks)))
