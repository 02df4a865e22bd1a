"""Euclidean projections with a closed form, or one up to a scalar.

As a penalty a set is worth 0, since solvers ask for its value only at points that it has projected. Each object is
built for one size of x, which its arrays have.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt

from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels, poll
from talweg._core.runtime.norm cimport norm


cdef class Projection(Penalty):
    """A projection that subtracts a correction from x."""

    cdef int project(self, int64_t size, double* x) except -1 nogil:
        """Return whether x moved."""

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        # From far away, the rounding of the correction can dwarf the result. Projecting again restores feasibility.
        cdef double before, after = kernels.largest(size, x)
        while self.project(size, x):
            before, after = after, kernels.largest(size, x)
            if not 1e-290 < after < 1e-3 * before:
                break
        return 0


@cython.final
cdef class Box(Penalty):
    """Both bounds have one entry, or both have one for each variable."""

    cdef const double[::1] lower, upper

    def __init__(self, const double[::1] lower, const double[::1] upper):
        self.lower, self.upper = lower, upper

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        cdef int64_t j
        cdef const double* lower = &self.lower[0]
        cdef const double* upper = &self.upper[0]
        cdef double low = lower[0], high = upper[0]
        if self.lower.shape[0] == 1:
            for j in range(size):
                x[j] = clip(x[j], low, high)
        else:
            for j in range(size):
                x[j] = clip(x[j], lower[j], upper[j])
        return 0


cdef inline double clip(double x, double low, double high) noexcept nogil:
    x = low if x < low else x
    return high if x > high else x


@cython.final
cdef class L2Ball(Penalty):
    cdef double radius
    cdef const double[::1] center
    cdef bint is_shifted
    cdef Doubles offset

    def __init__(self, double radius, const double[::1] center):
        self.radius, self.center, self.is_shifted, self.offset = radius, center, center is not None, Doubles()

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        cdef int64_t j
        cdef double* offset = x
        if self.is_shifted:
            self.offset.assign(size, x)
            offset = self.offset.data
            kernels.add(size, -1, &self.center[0], offset)
        cdef double length = norm(size, offset), factor = self.radius / length
        if length > self.radius:
            for j in range(size):
                x[j] = factor * offset[j]
            if self.is_shifted:
                kernels.add(size, 1, &self.center[0], x)
        return 0


@cython.final
cdef class Simplex(Penalty):
    """x >= 0 with sum(x) = total; or, if `is_ball`, sum(|x|) <= total. Both lower every entry by one threshold."""

    cdef double total
    cdef bint is_ball
    cdef Doubles candidates

    def __init__(self, double total, bint is_ball):
        self.total, self.is_ball, self.candidates = total, is_ball, Doubles()

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        cdef int64_t j
        cdef double top, threshold
        self.candidates.reset(size)
        cdef double* heights = self.candidates.data
        # Heights are measured from the top, so that a total far below the entries is not lost in their rounding.
        if self.is_ball:
            for j in range(size):
                heights[j] = fabs(x[j])
            if kernels.sum(size, heights) <= self.total:
                return 0
            top = kernels.largest(size, x)
            threshold = find_threshold(size, heights, top, self.total, heights)
            for j in range(size):
                x[j] = copysign(clip(fabs(x[j]) - top - threshold, 0, INFINITY), x[j]) + 0.0
        else:
            top = x[0]
            for j in range(size):
                top = max(top, x[j])
            threshold = find_threshold(size, x, top, self.total, heights)
            for j in range(size):
                x[j] = clip(x[j] - top - threshold, 0, INFINITY)
        return 0


cdef double find_threshold(int64_t size, const double* x, double top, double total, double* kept) noexcept nogil:
    """The t at which max(x - top - t, 0) sums to `total` (Michelot 1986, with the first pass of Condat 2016).

    The threshold of any subset is a lower bound, so entries below it can be dropped.
    """
    cdef int64_t j, count = 0
    cdef double height, threshold = 0, excess = -total
    for j in range(size):
        height = x[j] - top
        if height > -total and height * count > excess:
            kept[count] = height
            count += 1
            excess += height
    while count:
        size, count = count, 0
        threshold = (kernels.sum(size, kept) - total) / size
        for j in range(size):
            height = kept[j]
            kept[count] = height
            count += height > threshold
        if count == size:
            break
    return threshold


@cython.final
cdef class Flat(Projection):
    """basis x = levels, or basis x <= levels if `is_one_sided`, where the rows of the basis are orthonormal."""

    cdef const double[:, ::1] basis
    cdef const double[::1] levels
    cdef bint is_one_sided

    def __init__(self, const double[:, ::1] basis, const double[::1] levels, bint is_one_sided):
        self.basis, self.levels, self.is_one_sided = basis, levels, is_one_sided

    cdef int project(self, int64_t size, double* x) except -1 nogil:
        cdef int64_t k
        cdef double excess
        cdef bint moved = False
        for k in range(self.basis.shape[0]):
            excess = kernels.dot(size, &self.basis[k, 0], x) - self.levels[k]
            if excess > 0 or not self.is_one_sided:
                kernels.add(size, -excess, &self.basis[k, 0], x)
                moved = True
        return moved


@cython.final
cdef class Quadric(Projection):
    """sum(weights y²) <= radius², for positive weights; or, if the radius is 0, sum(weights y²) >= 0.

    y = axes (x - center), where `axes` has orthonormal rows, or is None for the identity. The largest weight is 1.
    The nearest point has the coordinates y / (base + t weights) for some t, with a base of 1 for the ellipsoid and
    of 1 - weights for the cone. This t is the distance to the pole, so it is accurate when it is tiny.
    """

    cdef const double[:, ::1] axes
    cdef const double[::1] weights, center
    cdef double radius
    cdef bint is_cone, is_rotated
    cdef int64_t count, heaviest
    cdef Doubles offset, coordinates

    def __init__(self, axes, weights, const double[::1] center, double radius):
        self.axes, self.weights, self.center, self.radius = axes, weights, center, radius
        self.is_cone, self.is_rotated = radius == 0, axes is not None
        self.count, self.heaviest = len(weights), weights.argmax()
        self.offset, self.coordinates = Doubles(), Doubles()
        self.coordinates.reset(self.count)

    cdef int project(self, int64_t size, double* x) except -1 nogil:
        cdef int64_t k
        cdef double* y = self.coordinates.data
        self.offset.assign(size, x)
        cdef double* offset = self.offset.data
        kernels.add(size, -1, &self.center[0], offset)
        for k in range(self.count):
            y[k] = kernels.dot(size, &self.axes[k, 0], offset) if self.is_rotated else offset[k]
        cdef double unit = kernels.largest(self.count, y) if self.is_cone else self.radius
        for k in range(self.count):
            y[k] /= unit
        cdef double form = kernels.weighted_square(self.count, &self.weights[0], y)
        if not (form < 0 if self.is_cone else form > 1):
            return False
        if self.is_cone and fabs(y[self.heaviest]) < 1e-30:
            y[self.heaviest] = 1e-30  # of several nearest points, this picks one
        cdef double t = self.find_root(y), moved
        if self.count == size:  # build x afresh, where nothing cancels
            for k in range(size):
                x[k] = self.center[k]
        for k in range(self.count):
            moved = unit * (y[k] / self.divisor(k, t) - (y[k] if self.count < size else 0))
            if self.is_rotated:
                kernels.add(size, moved, &self.axes[k, 0], x)
            else:
                x[k] += moved
        poll()
        return self.count < size

    cdef inline double divisor(self, int64_t k, double t) noexcept nogil:
        return (1 - self.weights[k] if self.is_cone else 1) + t * self.weights[k]

    cdef double find_root(self, const double* y) noexcept nogil:
        """Newton's method, in a bracket, on sqrt(rising / falling) = 1, which is nearly linear in t.

        These are the two sides of the boundary's equation: the terms of positive weight fall as t grows.
        """
        cdef int64_t k
        cdef double weight, inverse, term, falling, rising, falls, rises, ratio, step
        cdef double low = 1e-60, high = 1, t = 1
        if not self.is_cone:
            low, high = 0, INFINITY
            for k in range(self.count):  # no one term may exceed 1
                if self.weights[k] > 0:
                    low = max(low, (fabs(y[k]) * sqrt(self.weights[k]) - 1) / self.weights[k])
            t = low
        for _ in range(200):
            falling, rising, falls, rises = 0, not self.is_cone, 0, 0
            for k in range(self.count):
                weight, inverse = self.weights[k], 1 / self.divisor(k, t)
                term = weight * (y[k] * inverse) * (y[k] * inverse)
                if weight > 0:
                    falling += term
                    falls += term * weight * inverse
                else:
                    rising -= term
                    rises += term * weight * inverse
            ratio = sqrt(rising / falling)
            if ratio < 1:
                low = t
            else:
                high = t
            step = (1 - ratio) / (ratio * (falls / falling + rises / rising))
            if not (fabs(ratio - 1) > 2 * DBL_EPSILON and high - low > 2 * DBL_EPSILON * t) or t + step == t:
                break
            t = t + step if low < t + step < high else sqrt(low) * sqrt(high) if low > 0 else high / 2
        return t
