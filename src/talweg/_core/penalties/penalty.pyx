"""Penalties that are a sum over the coefficients, and zero at zero.

Methods take the coefficient's column j and, where it matters, the gradient of the loss in that coefficient.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs

cdef double HUGE = 1e300  # pins a coefficient to zero as infinity would, but times zero is zero


cdef class Penalty:
    cdef double value(self, int64_t size, const double* x) except? -1 nogil:
        return 0

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        """Replace x with the z that minimises |z - x|² / (2 step) + penalty(z)."""
        return 0


cdef class SeparablePenalty(Penalty):
    cdef double change(self, int64_t j, double coef, double step) noexcept nogil:
        """penalty(coef + step) - penalty(coef), accurate however small the step."""

    cdef double minimizer(self, int64_t j, double coef, double gradient, double curvature) noexcept nogil:
        """The coefficient that minimises the penalty plus a quadratic with this gradient and curvature at `coef`."""

    cdef Piece piece(self, int64_t j, double coef) noexcept nogil:
        """The quadratic piece that holds the coefficient."""

    cdef double violation(self, int64_t j, double coef, double gradient) noexcept nogil:
        """The gradient plus the subgradient of the penalty that cancels most of it: 0 at an optimum."""

    cdef double pressure(self, int64_t j, double gradient) noexcept nogil:
        """The gradient in units of the largest that leaves the coefficient at zero."""

    cdef double gap(self, int64_t j, double coef, double gradient) noexcept nogil:
        """penalty(coef) + penalty*(-gradient) + coef gradient. Unless strongly convex, for a pressure of 1 at most."""

    cdef int screen(self, int64_t count, const double* gradient, double least, Indices found) except -1 nogil:
        """Append the columns whose pressure is above `least`."""
        cdef int64_t j
        for j in range(count):
            if not self.pressure(j, gradient[j]) <= least:
                found.append(j)
        return 0


@cython.final
cdef class ElasticNet(SeparablePenalty):
    """l1 |u w| + l2 (u w)² / 2, where u is 1 or the column's entry in `units`."""

    cdef double l1, l2
    cdef const double* units
    cdef object owner

    def __init__(self, double l1, double l2, const double[::1] units=None):
        self.l1, self.l2, self.strength = l1, l2, l1 + l2
        self.is_smooth, self.is_strongly_convex = l1 == 0, l2 > 0
        if units is not None:
            self.owner, self.units = units, &units[0]

    cdef inline double l1_of(self, int64_t j) noexcept nogil:
        return min(self.l1 * self.units[j], HUGE) if self.units else self.l1

    cdef inline double l2_of(self, int64_t j) noexcept nogil:
        return min(self.l2 * self.units[j] * self.units[j], HUGE) if self.units else self.l2

    cdef double change(self, int64_t j, double coef, double step) noexcept nogil:
        cdef double sign = copysign(1, coef)
        cdef double growth = sign * step if sign * (coef + step) >= 0 else fabs(coef + step) - fabs(coef)
        return self.l1_of(j) * growth + self.l2_of(j) * step * (coef + step / 2)

    cdef double minimizer(self, int64_t j, double coef, double gradient, double curvature) noexcept nogil:
        cdef double pull = curvature * coef - gradient, excess = fabs(pull) - self.l1_of(j)
        return copysign(excess, pull) / (curvature + self.l2_of(j)) if excess > 0 else 0

    cdef Piece piece(self, int64_t j, double coef) noexcept nogil:
        cdef double l1 = self.l1_of(j), l2 = self.l2_of(j)
        return Piece(
            copysign(l1, coef) + l2 * coef,
            l2,
            -INFINITY if coef < 0 or l1 == 0 else 0,
            INFINITY if coef > 0 or l1 == 0 else 0,
        )

    cdef double violation(self, int64_t j, double coef, double gradient) noexcept nogil:
        if coef == 0:
            return copysign(max(fabs(gradient) - self.l1_of(j), 0.0), gradient)
        return gradient + self.piece(j, coef).slope

    cdef double pressure(self, int64_t j, double gradient) noexcept nogil:
        return fabs(gradient) / self.l1_of(j) if gradient != 0 else 0

    cdef double gap(self, int64_t j, double coef, double gradient) noexcept nogil:
        # Written as terms that are never negative, so that nothing cancels.
        cdef double l1 = self.l1_of(j), l2 = self.l2_of(j), held = min(max(gradient, -l1), l1)
        cdef double rest = gradient - held + l2 * coef
        return fabs(coef) * (l1 + copysign(1, coef) * held) + (rest / l2 * rest / 2 if l2 > 0 else 0)

    cdef int screen(self, int64_t count, const double* gradient, double least, Indices found) except -1 nogil:
        cdef int64_t j
        cdef double threshold = least * self.l1
        if self.units:
            return SeparablePenalty.screen(self, count, gradient, least, found)
        for j in range(count):
            if not fabs(gradient[j]) <= threshold:
                found.append(j)
        return 0
