"""Estimates of what a factorisation will cost, which choose the back end and where it runs."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from talweg.programs.backends import is_dense
from talweg.programs.form import Form, Indices, Matrix, row_of_each_entry

SMALL = 600  # an order of matrix that is quick to factorise whatever its pattern
MAX_SIMPLEX = 1e9  # flops above which HiGHS is faster with its interior-point method
WHOLE_ORDER = 60  # the largest semidefinite cone that is worth solving without splitting it up
MAX_BLOCK = 150  # a dense semidefinite block of this order takes Clarabel several gigabytes


def _envelope_flops(i: Indices, j: Indices, order: int) -> float:
    """For a Cholesky factor within the narrowest envelope found, which the back ends' orderings rarely exceed."""
    if order <= SMALL:
        return order**3 / 3
    i, j = i[i > j], j[i > j]
    i, j = np.r_[i, j], np.r_[j, i]
    degrees = np.bincount(i, minlength=order)
    flops = _flops_with_hubs_last(i, j, degrees > 10 * np.sqrt(order))
    if flops > 1e9:  # such as a regression, whose few coefficients tie all rows together
        flops = min(flops, _flops_with_hubs_last(i, j, degrees > 5 * degrees.mean()))
    return flops


def _flops_with_hubs_last(i: Indices, j: Indices, is_hub: Any) -> float:
    order = len(is_hub)
    kept = ~(is_hub[i] | is_hub[j])
    i, j = i[kept], j[kept]
    graph = sparse.csr_array((np.ones(len(i), dtype=bool), (i, j)), shape=(order, order))
    places = np.empty(order, dtype=np.intp)
    places[reverse_cuthill_mckee(graph, symmetric_mode=True)] = np.arange(order)
    firsts = np.arange(order)
    np.minimum.at(firsts, places[i], places[j])
    heights = np.cumsum(np.bincount(firsts, minlength=order) - 1.0) + is_hub.sum()
    return float(heights @ heights)


def cholesky_flops(H: Matrix) -> float:
    return _envelope_flops(row_of_each_entry(H), H.indices, H.shape[0])


class Cost:
    def __init__(self, form: Form) -> None:
        self.form = form

    @cached_property
    def _is_used(self) -> Any:
        return (np.diff(self.form.A.indptr) > 0) | (self.form.low != 0)

    @property
    def is_split(self) -> bool:
        """Whether a semidefinite cone has zeros, along which Clarabel may split it up."""
        return not all(self._is_used[rows].all() for _, rows in self.form.semidefinite_blocks)

    @cached_property
    def _blocks(self) -> list[int]:
        """For each semidefinite cone, the order of the largest dense block that is left when it is split up."""
        return [
            cone.n if cone.n <= WHOLE_ORDER else _largest_clique(cone.unpack(self._is_used[rows]) != 0)
            for cone, rows in self.form.semidefinite_blocks
        ]

    @property
    def largest_block(self) -> int:
        return max(self._blocks, default=0)

    @cached_property
    def flops(self) -> float:
        """For one step of an interior-point method."""
        H, A, (m, n) = self.form.H, self.form.A, self.form.A.shape
        blocks = sum((order**2 / 2) ** 3 / 3 for order in self._blocks)
        if m + n <= SMALL or is_dense(self.form):
            return float(blocks + n * n * (m + n / 3))
        i, j = [row_of_each_entry(H), n + row_of_each_entry(A)], [H.indices, A.indices]
        for rows in self.form.cones.values():  # a cone ties its rows together
            i.append(n + rows[:, 1:].ravel())
            j.append(n + np.repeat(rows[:, 0], rows.shape[1] - 1))
        return float(blocks + _envelope_flops(np.concatenate(i), np.concatenate(j), n + m) + 1000 * (m + n))

    @property
    def simplex_flops(self) -> float:
        """For all its steps, of which there are about as many as rows."""
        return float(self.form.A.shape[0]) * int(self.form.A.nnz)

    def is_long(self, method: str, seconds: float) -> bool:
        """Whether a call may run too long without a chance to stop it, and so needs a process of its own."""
        if method == "highs":  # only its simplex method stops when asked
            return self.simplex_flops > MAX_SIMPLEX
        limit = min(max(1e8 * seconds, 3e8), 6e9)  # some 30 steps, at 3e9 flops a second
        return self.flops > limit * (3 if method == "clarabel" else 1)  # which also stops between steps


def _largest_clique(graph: Matrix) -> int:
    """Eliminates by least degree."""
    np.fill_diagonal(graph, True)
    degrees, largest = graph.sum(axis=1, dtype=float), 0
    for left in range(len(graph), 0, -1):
        if left <= largest or largest > MAX_BLOCK:
            break
        node = degrees.argmin()
        clique = np.flatnonzero(graph[node])
        graph[np.ix_(clique, clique)] = True
        graph[clique, node] = False
        degrees[clique] = graph[clique].sum(axis=1)
        degrees[node], largest = np.inf, max(largest, len(clique))
    return largest
