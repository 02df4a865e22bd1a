"""The sparse-group lasso: l1 |v|₁ + l2 |v|² / 2 + the sum over groups of radius |v_group|, at v = units w."""

import numpy as np

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from talweg._core.penalties.penalty cimport BlockPenalty, Part, column_of, first_of
from talweg._core.runtime.native cimport kernels


cdef inline double shrink(double x, double threshold) noexcept nogil:
    return x - min(max(x, -threshold), threshold)


@cython.final
cdef class GroupLasso(BlockPenalty):
    cdef const int32_t[::1] groups
    cdef const double[::1] radii
    cdef const double* units
    cdef object arrays
    cdef double l1, l2
    cdef double[::1] first, second  # sums over each group; zero between calls
    cdef int64_t width  # of every group if they are equal and lie in order, and otherwise -1; 0 until `prox` has looked

    def __init__(self, groups, radii, double l1, double l2, units=None):
        """`groups` has an index into `radii` for each coefficient."""
        self.groups, self.radii, self.l1, self.l2 = groups, radii, l1, l2
        self.arrays, self.units = units, first_of(units)
        self.blocks, self.first, self.second = len(radii), np.zeros(len(radii)), np.zeros(len(radii))
        self.strength, self.is_strongly_convex = l1 + l2 + radii.max(), l2 > 0
        self.has_dual, self.is_bounded = self.strength > 0, self.strength == 0
        self.has_free_columns = l1 == l2 == radii.min() == 0

    cdef inline double unit(self, Part part, int64_t k) noexcept nogil:
        return self.units[column_of(part, k)] if self.units else 1

    cdef inline int64_t group(self, Part part, int64_t k) noexcept nogil:
        return self.groups[column_of(part, k)]

    cdef void add_squares(self, Part part, const double* coef, const double* gradient, double scale) noexcept nogil:
        """Sum v² into `first`, and the square of what the l1 part leaves of the scaled gradient into `second`."""
        cdef int64_t k
        for k in range(part.size if coef else 0):
            self.first[self.group(part, k)] += (coef[k] * self.unit(part, k)) ** 2
        for k in range(part.size if gradient else 0):
            self.second[self.group(part, k)] += shrink(scale * gradient[k] / self.unit(part, k), self.l1) ** 2

    cdef void clear(self, Part part) noexcept nogil:
        cdef int64_t k
        for k in range(part.size):
            self.first[self.group(part, k)] = self.second[self.group(part, k)] = 0

    cdef double value(self, int64_t size, const double* x) except? -1 nogil:
        return self.total_change(Part(size, NULL), NULL, x, 1)

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        # For `minimize`, which passes neither units nor l2.
        if self.l1:
            kernels.shrink(size, step * self.l1, 1, x)
        cdef double largest = kernels.largest(size, x)
        if 1e-130 < largest < 1e130:
            return self.shrink_groups(size, step, x)
        cdef double unit = 2.0 ** -600 if largest < 1 else 2.0 ** 600  # in which the squares are in range
        kernels.shrink(size, 0, 1 / unit, x)
        self.shrink_groups(size, min(step / unit, DBL_MAX), x)
        kernels.shrink(size, 0, unit, x)
        return 0

    cdef int shrink_groups(self, int64_t size, double step, double* x) except -1 nogil:
        cdef int64_t j, g
        cdef const int32_t* groups = &self.groups[0]
        cdef const double* radii = &self.radii[0]
        cdef double* sums = &self.first[0]
        self.width = self.width or self.find_width(size)
        if self.width > 0:
            return self.shrink_rows(step, x)
        for j in range(size):
            sums[groups[j]] += x[j] * x[j]
        for g in range(self.blocks):
            sums[g] = 1 - step * radii[g] / sqrt(sums[g])
        for g in range(self.blocks):
            sums[g] = sums[g] if sums[g] > 0 else 0  # NaN too, for a group of zeros
        for j in range(size):
            x[j] *= sums[groups[j]]
        self.first[:] = 0
        return 0

    cdef int64_t find_width(self, int64_t size) noexcept nogil:
        cdef int64_t j, width = max(size // self.blocks, 1)
        for j in range(size):
            if self.groups[j] != j // width:
                return -1
        return width if width * self.blocks == size else -1

    cdef int shrink_rows(self, double step, double* x) noexcept nogil:
        """In one pass over x. For unequal groups, the branches that it mispredicts would cost more than it saves."""
        cdef int64_t j, g, width = self.width
        cdef const double* radii = &self.radii[0]
        cdef double square, factor
        for g in range(self.blocks):
            square = 0
            for j in range(width):
                square += x[j] * x[j]
            factor = 1 - step * radii[g] / sqrt(square)
            factor = factor if factor > 0 else 0
            for j in range(width):
                x[j] *= factor
            x += width
        return 0

    cdef double total_change(self, Part part, const double* coef, const double* step, double length) except? -1 nogil:
        cdef int64_t k, g
        cdef double v, d, total = 0
        self.add_squares(part, coef, NULL, 0)
        for k in range(part.size):
            v, d = coef[k] * self.unit(part, k) if coef else 0, length * step[k] * self.unit(part, k)
            self.second[self.group(part, k)] += d * (2 * v + d)
            total += self.l1 * (copysign(1, v) * d if v * (v + d) > 0 else fabs(v + d) - fabs(v))
        for k in range(part.size):
            g = self.group(part, k)
            if self.second[g] != 0:  # the change of the squared norm, counted once
                total += self.second[g] * (
                    self.l2 / 2 + self.radii[g] / (sqrt(self.first[g]) + sqrt(max(self.first[g] + self.second[g], 0.0)))
                )
            self.first[g] = self.second[g] = 0
        return total

    cdef int pressures(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil:
        # A group stays at zero while norm <= radius, and dividing its gradient by norm / radius brings it there.
        cdef int64_t k, g
        self.add_squares(part, NULL, gradient, 1)
        for k in range(part.size):
            g = self.group(part, k)
            if self.radii[g] > 0:
                out[k] = sqrt(self.second[g]) / self.radii[g]
            else:
                out[k] = fabs(gradient[k]) / self.unit(part, k) / self.l1 if gradient[k] != 0 else 0
        self.clear(part)
        return 0

    cdef int violations(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil:
        cdef int64_t k, g
        cdef double v, force
        self.add_squares(part, coef, gradient, 1)
        for k in range(part.size):
            g, v, force = self.group(part, k), coef[k] * self.unit(part, k), gradient[k] / self.unit(part, k)
            if self.first[g] == 0:
                force = shrink(force, self.l1)
                out[k] = force * max(1 - self.radii[g] / sqrt(self.second[g]), 0.0) if self.second[g] else 0
            elif v == 0:
                out[k] = shrink(force, self.l1)
            else:
                out[k] = force + copysign(self.l1, v) + v * (self.l2 + self.radii[g] / sqrt(self.first[g]))
            out[k] *= self.unit(part, k)
        self.clear(part)
        return 0

    cdef double total_gap(self, Part part, const double* coef, const double* gradient, double scale) noexcept nogil:
        cdef int64_t k, g
        cdef double total = 0
        self.add_squares(part, coef, gradient, scale)
        for k in range(part.size):
            g = self.group(part, k)
            total += coef[k] * scale * gradient[k] + self.l1 * fabs(coef[k]) * self.unit(part, k)
            total += self.radii[g] * sqrt(self.first[g]) + self.l2 * self.first[g] / 2
            if self.l2 > 0:
                total += max(sqrt(self.second[g]) - self.radii[g], 0.0) ** 2 / (2 * self.l2)
            self.first[g] = self.second[g] = 0  # so that the group counts once
        return total

    cdef bint is_free(self, int64_t j) noexcept nogil:
        return self.has_free_columns and self.radii[self.groups[j]] == 0

    cdef int64_t block_of(self, int64_t j) noexcept nogil:
        return self.groups[j]

    cdef void add_hessian(self, Part part, const double* coef, double* lower, int64_t stride) noexcept nogil:
        cdef int64_t i, k, g
        cdef double bend, radial
        self.add_squares(part, coef, NULL, 0)
        for k in range(part.size):
            g = self.group(part, k)
            bend = self.radii[g] / sqrt(self.first[g])  # across the group's direction; along it there is none
            radial = bend * coef[k] * self.unit(part, k) ** 2 / self.first[g]
            lower[k * stride + k] += (self.l2 + bend) * self.unit(part, k) ** 2
            for i in range(k, part.size):
                if self.group(part, i) != g:
                    break
                lower[k * stride + i] -= radial * coef[i] * self.unit(part, i) ** 2
        self.clear(part)

    cdef void add_shrinkage(self, Part part, const double* coef, const double* step) noexcept nogil:
        """Sum v² into `first`, and v times minus its step into `second`."""
        cdef int64_t k
        self.add_squares(part, coef, NULL, 0)
        for k in range(part.size):
            self.second[self.group(part, k)] -= coef[k] * step[k] * self.unit(part, k) ** 2

    cdef double fall(self, Part part, int64_t k, const double* coef, const double* step) noexcept nogil:
        """After `add_shrinkage`, the share of its way to a kink that the whole step takes a coefficient."""
        cdef int64_t g = self.group(part, k)
        return max(self.second[g] / self.first[g] if self.radii[g] else 0, -step[k] / coef[k] if self.l1 else 0)

    cdef double reach(self, Part part, const double* coef, const double* step) noexcept nogil:
        cdef int64_t k
        cdef double largest = 0
        self.add_shrinkage(part, coef, step)
        for k in range(part.size):
            largest = max(largest, self.fall(part, k, coef, step))
        self.clear(part)
        return 1 / largest

    cdef void advance(self, Part part, double* coef, const double* step, double length) noexcept nogil:
        cdef int64_t k
        self.add_shrinkage(part, coef, step)
        for k in range(part.size):
            coef[k] = 0 if length * self.fall(part, k, coef, step) > 1 - 1e-12 else coef[k] + length * step[k]
        self.clear(part)

    cdef int block_prox(self, Part block, const double* metric, double* x) except -1 nogil:
        """With b the shrunk pull and d the metric plus l2, v = b t / (d t + radius) where t = |v|.

        Newton's method finds t from below, on a function that is linear if the metric is uniform.
        """
        cdef int64_t k, _
        cdef double radius = self.radii[self.group(block, 0)], norm = 0, unit, d, share, square, slope, step
        for k in range(block.size):
            x[k] = shrink(metric[k] * x[k] / self.unit(block, k), self.l1)
        for _ in range(100 if radius > 0 else 0):
            square = slope = 0
            for k in range(block.size):
                unit = self.unit(block, k)
                d = metric[k] / unit / unit + self.l2
                share = (x[k] / (d * norm + radius)) ** 2
                square, slope = square + share, slope + share * d / (d * norm + radius)
            step = square * (sqrt(square) - 1) / slope
            if not 1e-15 * norm < step < INFINITY:
                break
            norm += step
        for k in range(block.size):
            unit = self.unit(block, k)
            if x[k] != 0:
                x[k] /= unit * (metric[k] / unit / unit + self.l2 + (radius / norm if radius > 0 else 0))
        return 0
