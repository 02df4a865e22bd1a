"""What the solvers ask of a penalty, and the adapter for one written in Python."""

import numpy as np

from libc.math cimport INFINITY

from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport allocate, release


cdef class Penalty:
    """All that a proximal method needs. A constraint is a penalty whose prox is a projection."""

    cdef double value(self, int64_t size, const double* x) except? -1 nogil:
        return 0

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        """Replace x with the z that minimises |z - x|² / (2 step) + penalty(z)."""
        return 0

    def evaluate(self, const double[::1] x):
        """x has the size that the penalty was compiled for, here and in `apply_prox`."""
        cdef double value
        with nogil:
            value = self.value(x.shape[0], &x[0])
        return value

    def apply_prox(self, double[::1] x, double step):
        with nogil:
            self.prox(x.shape[0], step, &x[0])


cdef class ModelPenalty(Penalty):
    """What the engine for linear models needs besides. `gradient` is always the risk's.

    Coefficients outside a part are zero. A free column has no penalty, though it may have limits. A bounded penalty
    cannot keep coefficients from growing for ever.
    """

    cdef double total_change(self, Part part, const double* coef, const double* step, double length) except? -1 nogil:
        """penalty(coef + length step) - penalty(coef), accurate however small the step. NULL stands for zeros."""
        return 0

    cdef int pressures(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil:
        """Each gradient in units of the largest that leaves its coefficient at zero; 0 if a limit holds it."""
        cdef int64_t k
        for k in range(part.size):
            out[k] = INFINITY
        return 0

    cdef int violations(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil:
        """The gradient plus the subgradient of the penalty that cancels most of it: zeros at an optimum."""
        return 0

    cdef double total_gap(self, Part part, const double* coef, const double* gradient, double scale) noexcept nogil:
        """penalty(coef) + penalty*(-g) + coef · g at g = scale gradient, whose pressures are 1 at most.

        A strongly convex penalty takes any g.
        """
        return INFINITY

    cdef int screen(self, int64_t count, const double* gradient, double least, Indices found) except -1 nogil:
        """Append at least those of all the columns whose pressure at zero is above `least`."""
        cdef double* pressures = <double*>allocate(count * sizeof(double))
        cdef int64_t j
        try:
            self.pressures(Part(count, NULL), NULL, gradient, pressures)
            for j in range(count):
                if not pressures[j] <= least:
                    found.append(j)
        finally:
            release(pressures)
        return 0

    cdef bint is_free(self, int64_t j) noexcept nogil:
        return False

    cdef void confine(self, Part part, double* coef) noexcept nogil:
        """Put coefficients that rounding left beside a limit onto it."""

    def free_columns(self, int64_t size):
        return np.fromiter((self.is_free(j) for j in range(size)), bool, size)

    def would_move(self, const double[::1] gradient):
        """For each column, whether this gradient would take its coefficient from zero."""
        pressures = np.empty(gradient.shape[0])
        cdef double[::1] out = pressures
        with nogil:
            self.pressures(Part(gradient.shape[0], NULL), NULL, &gradient[0], &out[0])
        return ~(pressures <= 1)

    def largest_pressure(self, const double[::1] coef, const double[::1] gradient):
        """Over the columns that are not free."""
        cdef int64_t j, size = gradient.shape[0]
        cdef double largest = 0
        cdef Doubles pressures = Doubles()
        with nogil:
            pressures.reset(size)
            self.pressures(Part(size, NULL), &coef[0], &gradient[0], pressures.data)
            for j in range(size):
                if not pressures.data[j] <= largest and not self.is_free(j):
                    largest = pressures.data[j]
        return largest


cdef class BlockPenalty(ModelPenalty):
    """A sum over blocks of coefficients that must move together."""

    cdef int64_t block_of(self, int64_t j) noexcept nogil:
        return 0

    cdef void adapt_metric(self, Part block, double* metric) noexcept nogil:
        """Raise a diagonal metric to one that `block_prox` can take."""

    cdef int block_prox(self, Part block, const double* metric, double* x) except -1 nogil:
        """Replace x with the z that minimises sum(metric (z - x)²) / 2 + penalty(z)."""
        return 0

    cdef void add_hessian(self, Part part, const double* coef, double* lower, int64_t stride) noexcept nogil:
        """To a lower triangle, whose columns are `stride` apart. A block's coefficients are side by side."""

    cdef double reach(self, Part part, const double* coef, const double* step) noexcept nogil:
        """The length of the step at which it first passes a kink."""

    cdef void advance(self, Part part, double* coef, const double* step, double length) noexcept nogil:
        """Take this length of the step, but leave at zero whatever passes a kink."""


cdef class PythonPenalty(BlockPenalty):
    """scale value(v) + ridge |v|² / 2 at v = units x, for Python functions value(v) and prox(v, step)."""

    cdef object value_of, prox_of, units
    cdef const double* unit
    cdef double scale, ridge

    def __init__(self, value, prox, int64_t size, double scale=1, double ridge=0, units=None):
        self.value_of, self.prox_of, self.scale, self.ridge = value, prox, scale, ridge
        self.units = np.ones(size) if units is None else units
        self.unit = first_of(self.units)
        self.strength, self.moves_everything, self.blocks = scale + ridge, True, 1

    cdef double value(self, int64_t size, const double* x) except? -1 nogil:
        with gil:
            return self.at(self.spread(Part(size, NULL), x))

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        with gil:
            return self.apply(Part(size, NULL), step, x)

    cdef double total_change(self, Part part, const double* coef, const double* step, double length) except? -1 nogil:
        with gil:
            old = self.spread(part, coef)
            return self.at(old + length * self.spread(part, step)) - (self.at(old) if coef else 0)

    cdef void adapt_metric(self, Part block, double* metric) noexcept nogil:
        # The user's prox takes one step for all of v.
        cdef int64_t k
        cdef double unit, largest = 1e-300
        for k in range(block.size):
            unit = self.unit[column_of(block, k)]
            largest = max(largest, metric[k] / unit / unit)
        for k in range(block.size):
            unit = self.unit[column_of(block, k)]
            metric[k] = largest * unit * unit

    cdef int block_prox(self, Part block, const double* metric, double* x) except -1 nogil:
        cdef double unit = self.unit[column_of(block, 0)]
        with gil:
            return self.apply(block, unit / metric[0] * unit, x)

    cdef object spread(self, Part part, const double* x):
        """A new array v, with every coefficient."""
        cdef int64_t k
        result = np.zeros(len(self.units))
        cdef double[::1] v = result
        for k in range(part.size if x else 0):
            v[column_of(part, k)] = x[k] * self.unit[column_of(part, k)]
        return result

    cdef double at(self, v) except? -1:
        cdef double ridge = self.ridge * (v @ v) / 2 if self.ridge else 0
        return ridge + self.scale * float(self.value_of(v))

    cdef int apply(self, Part part, double step, double* x) except -1:
        cdef int64_t k
        cdef double shrink = 1 / (1 + step * self.ridge)
        result = np.asarray(self.prox_of(shrink * self.spread(part, x), shrink * step * self.scale), dtype=float)
        if result.size != len(self.units):
            raise ValueError(f"prox must return {len(self.units)} numbers, as it was given, not shape {result.shape}")
        cdef const double[::1] v = result.ravel()
        for k in range(part.size):
            x[k] = v[column_of(part, k)] / self.unit[column_of(part, k)]
        return 0
