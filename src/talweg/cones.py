"""The cones of `talweg.solve_cone`. A list of them stands for their product, each taking the next `size` entries."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from talweg._checks import Vector, as_array, as_floats

__all__ = ["Cone", "Exponential", "Free", "Nonnegative", "RotatedSecondOrder", "SecondOrder", "Semidefinite", "Zero"]


@dataclass(frozen=True)
class Cone:
    """The base of all cones."""

    n: int
    _least: ClassVar[int] = 0

    def __post_init__(self) -> None:
        if isinstance(self.n, bool) or not isinstance(self.n, Integral) or self.n < self._least:
            raise ValueError(f"{type(self).__name__} takes an integer of at least {self._least}, not {self.n!r}")
        object.__setattr__(self, "n", int(self.n))

    @property
    def size(self) -> int:
        """The number of entries that it constrains."""
        return self.n


class Free(Cone):
    """n entries without a constraint."""


class Zero(Cone):
    """n entries that are 0."""


class Nonnegative(Cone):
    """n entries that are at least 0."""


class Curved(Cone):
    """A cone that is not a product of intervals. Its methods take many vectors at once, as the rows of an array."""

    def shortfall(self, values: Vector, sizes: Vector) -> Vector:
        """For each vector, a t such that moving its entries by at most t times their `sizes` reaches the cone."""
        shortfall = np.zeros(len(values))
        outside = ~self._reaches(values, 0 * sizes)
        if outside.any():
            values, sizes = values[outside], sizes[outside]
            enough = np.full(len(values), 2.0**64)
            for halving in 2.0 ** (2.0 ** np.arange(6, -4, -1)):  # bisects the exponent
                trial = enough / halving
                enough = np.where(self._reaches(values, trial[:, None] * sizes), trial, enough)
            shortfall[outside] = enough
        return shortfall

    def dual_shortfall(self, values: Vector, sizes: Vector) -> Vector:
        """The same for the dual cone."""
        return self.shortfall(values, sizes)

    def divisors(self, sizes: Vector) -> Vector:
        """Numbers like the positive `sizes`, division by which maps the cone onto itself."""
        return np.broadcast_to(sizes.max(axis=1, keepdims=True), sizes.shape)

    def _reaches(self, values: Vector, room: Vector) -> Any:
        raise NotImplementedError


def _shortest(values: Vector, room: Vector) -> Any:
    return np.linalg.norm(np.maximum(abs(values) - room, 0), axis=1)


class SecondOrder(Curved):
    """n entries (t, w) with ‖w‖ ≤ t."""

    _least = 1

    def _reaches(self, values: Vector, room: Vector) -> Any:
        return _shortest(values[:, 1:], room[:, 1:]) <= values[:, 0] + room[:, 0]


class RotatedSecondOrder(Curved):
    """n entries (u, v, w) with ‖w‖² ≤ 2uv and u, v ≥ 0."""

    _least = 2

    def divisors(self, sizes: Vector) -> Vector:
        divisors = np.repeat(np.sqrt(sizes[:, :1] * sizes[:, 1:2]), self.n, axis=1)
        divisors[:, :2] = sizes[:, :2]
        return divisors

    def _reaches(self, values: Vector, room: Vector) -> Any:
        u, v = (values[:, :2] + room[:, :2]).T
        return (u >= 0) & (v >= 0) & (_shortest(values[:, 2:], room[:, 2:]) ** 2 <= 2 * u * v)


@dataclass(frozen=True)
class Exponential(Curved):
    """Three entries (u, v, w) with v exp(u / v) ≤ w and v > 0, or with u ≤ 0, v = 0 and w ≥ 0."""

    n: int = 3

    def __post_init__(self) -> None:
        if self.n != 3:
            raise ValueError(f"An exponential cone has 3 entries, not {self.n!r}; for several, repeat it in the list")

    def dual_shortfall(self, values: Vector, sizes: Vector) -> Vector:
        order, factors = [1, 0, 2], np.array([-1, -1, math.e])  # maps the dual cone onto this one
        return self.shortfall(values[:, order] * factors, sizes[:, order] * abs(factors))

    def _reaches(self, values: Vector, room: Vector) -> Any:
        u, w = values[:, 0] - room[:, 0], values[:, 2] + room[:, 2]
        v = np.clip(u, np.maximum(values[:, 1] - room[:, 1], 0), values[:, 1] + room[:, 1])  # v = u would be best
        with np.errstate(all="ignore"):
            return np.where(v > 0, v * np.exp(u / v) <= w, (v == 0) & (u <= 0) & (w >= 0))


class Semidefinite(Curved):
    """A symmetric n × n matrix without negative eigenvalues, as the n(n + 1)/2 entries that `pack` gives."""

    _least = 1

    @property
    def size(self) -> int:
        return self.n * (self.n + 1) // 2

    def pack(self, matrices: Any) -> Vector:
        """The lower triangle row by row, times √2 off the diagonal, so that pack(A) @ pack(B) is trace(A @ B).

        Takes one matrix or a stack of them.
        """
        matrices = as_floats(as_array(matrices, "matrices"), "matrices")
        if matrices.shape[-2:] != (self.n, self.n):
            raise ValueError(f"{self} packs matrices of shape {(self.n, self.n)}, not {matrices.shape}")
        if abs(matrices - matrices.swapaxes(-1, -2)).max(initial=0) > 1e-8 * abs(matrices).max(initial=0):
            raise ValueError(f"{self} packs only symmetric matrices")
        i, j = np.tril_indices(self.n)
        return np.asarray(matrices[..., i, j] * np.where(i == j, 1, math.sqrt(2)))

    def unpack(self, vectors: Any) -> Vector:
        """The inverse of `pack`."""
        vectors = as_floats(as_array(vectors, "vectors"), "vectors")
        if vectors.shape[-1:] != (self.size,):
            raise ValueError(f"{self} unpacks vectors of {self.size} entries, not shape {vectors.shape}")
        i, j = np.tril_indices(self.n)
        matrices = np.empty((*vectors.shape[:-1], self.n, self.n))
        matrices[..., i, j] = matrices[..., j, i] = vectors / np.where(i == j, 1, math.sqrt(2))
        return matrices

    def shortfall(self, values: Vector, sizes: Vector) -> Vector:
        scaled = self.unpack(values / self.divisors(np.maximum(sizes, 1e-100)))
        if not np.isfinite(scaled).all():
            return np.full(len(values), np.inf)
        return np.asarray(np.maximum(-np.linalg.eigvalsh(scaled)[:, 0], 0))

    def divisors(self, sizes: Vector) -> Vector:
        i, j = np.tril_indices(self.n)
        roots = np.sqrt(sizes[:, i == j])
        return roots[:, i] * roots[:, j]
