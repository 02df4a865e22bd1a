"""Objectives made from another: one whose gradient comes from differences, and one with a squared l2 penalty."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, cbrt, fabs, isfinite, sqrt
from libc.stdint cimport int64_t

from talweg._core.objectives.objective cimport Objective
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels, poll

import numpy as np

cdef double CENTRAL_STEP = cbrt(DBL_EPSILON), FORWARD_STEP = sqrt(DBL_EPSILON)  # relative to the variable


cdef class Wrapper(Objective):
    """Passes the value and the Hessian through."""

    cdef Objective inner

    def __init__(self, Objective inner not None):
        self.inner, self.size, self.threads, self.is_stateless = inner, inner.size, inner.threads, inner.is_stateless
        self.has_hessian, self.has_hessian_product = inner.has_hessian, inner.has_hessian_product

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        return self.inner.hessian(x, out)

    cdef int fix_hessian(self, const double* x) except -1 nogil:
        return self.inner.fix_hessian(x)

    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil:
        return self.inner.hessian_product(x, vector, out)


@cython.final
cdef class Differenced(Wrapper):
    """Differences of second order, or forward ones at half the price while they are good to four digits.

    No point outside the bounds is evaluated, and a side on which the value is not finite is left alone.
    """

    cdef const double[::1] lower, upper
    cdef double[::1] typical  # the size of each variable, where it comes near zero
    cdef double[::1] stretch  # of each step, so that the differences rise above the rounding of the value
    cdef double[::1] curvature
    cdef Doubles moved
    cdef double centre, measured_at  # the value here, and at the last differences of second order
    cdef int forwards_left
    cdef bint is_bounded, may_go_forward

    def __init__(self, Objective inner, start, lower=None, upper=None):
        inner.check_size(len(start))
        Wrapper.__init__(self, inner)
        self.typical = np.where(np.abs(start) > 1e-100, np.minimum(np.abs(start), 1.0), 1.0)
        self.stretch, self.curvature, self.moved = np.ones(self.size), np.zeros(self.size), Doubles()
        self.lower, self.upper, self.is_bounded, self.may_go_forward = lower, upper, lower is not None, True

    cdef double value(self, const double* x) except? -1 nogil:
        self.centre = self.inner.value(x)
        return self.centre

    cdef int gradient(self, const double* x, double* out) except -1 nogil:
        self.moved.assign(self.size, x)
        # Only the second order measures the curvature, on which the error of a forward difference depends.
        self.forwards_left -= 1
        if self.forwards_left >= 0 and self.measured_at / 100 < fabs(self.centre):
            if self.is_good(out, self.forward(out)):
                return 0
            self.may_go_forward = False
        self.second_order(out)
        self.forwards_left = 7 if self.may_go_forward and self.is_good(out, self.forward_error()) else 0
        self.measured_at = fabs(self.centre)
        return 0

    cdef bint is_good(self, const double* gradient, double error) noexcept nogil:
        return error < 1e-4 * sqrt(kernels.dot(self.size, gradient, gradient))

    cdef double scale(self, int64_t i) noexcept nogil:
        return max(fabs(self.moved.data[i]), self.typical[i]) * self.stretch[i]

    cdef double room(self, int64_t i, double side) noexcept nogil:
        if not self.is_bounded:
            return INFINITY
        return self.upper[i] - self.moved.data[i] if side > 0 else self.moved.data[i] - self.lower[i]

    cdef double change(self, int64_t i, double* step) except? -1 nogil:
        """Of the value, for a step in one variable. The step becomes the one that rounding made of it."""
        cdef double origin = self.moved.data[i], target = origin + step[0]
        if self.is_bounded:
            target = min(max(target, self.lower[i]), self.upper[i])
        self.moved.data[i], step[0] = target, target - origin
        cdef double value = self.inner.value(self.moved.data)
        self.moved.data[i] = origin
        poll()
        return value - self.centre

    cdef double forward_error(self) noexcept nogil:
        cdef int64_t i
        cdef double step, total = 0
        for i in range(self.size):
            step = FORWARD_STEP * self.scale(i)
            total += (DBL_EPSILON * fabs(self.centre) / step + step * self.curvature[i] / 2) ** 2
        return sqrt(total)

    cdef double forward(self, double* out) except -1 nogil:
        """Return the likely error."""
        cdef int64_t i
        cdef double step
        for i in range(self.size):
            step = FORWARD_STEP * self.scale(i)
            if self.room(i, 1) < step and self.room(i, -1) > self.room(i, 1):
                step = -step
            out[i] = self.change(i, &step)
            out[i] = out[i] / step if step != 0 else 0
            if not isfinite(out[i]):
                return INFINITY
        self.gradient_error = self.forward_error()
        return self.gradient_error

    cdef int second_order(self, double* out) except -1 nogil:
        cdef int64_t i
        cdef double step, bend, error, noise = DBL_EPSILON * fabs(self.centre), total = 0, clearest = 1e-300
        for i in range(self.size):
            while True:
                step = CENTRAL_STEP * self.scale(i)
                out[i] = self.partial(i, step)
                bend = self.curvature[i] * step * step
                if not (bend < 300 * noise and fabs(out[i]) * step < 1e8 * noise):
                    break
                if step > 3e-3 * max(fabs(self.moved.data[i]), 1.0):
                    break
                self.stretch[i] *= 3
            while bend > 1e4 * noise and self.stretch[i] > 1:
                self.stretch[i], bend = max(self.stretch[i] / 3, 1.0), bend / 9
            error = noise / step + CENTRAL_STEP * self.stretch[i] * step * self.curvature[i]
            total += error * error
            if min(self.room(i, 1), self.room(i, -1)) > 0:
                clearest = max(clearest, fabs(out[i]) / (error + 1e-300))
        # A slope that stands well clear of its own error is not lost in that of a stiffer variable.
        error = min(sqrt(total), 30 * sqrt(kernels.dot(self.size, out, out)) / clearest)
        self.gradient_error = max(error, 1e-300)
        return 0

    cdef double partial(self, int64_t i, double step) except? -1 nogil:
        """The slope of a parabola through three points: on both sides if possible, and else on either."""
        cdef double side, near, slope = NAN
        cdef double above = self.room(i, 1), below = self.room(i, -1)
        if above + below <= 4 * DBL_EPSILON * fabs(self.moved.data[i]):
            return 0
        if min(above, below) >= step:
            slope = self.parabola(i, step, -step)
        side = 1 if above >= below else -1
        for _ in range(2):
            near = side * min(step, self.room(i, side) / 2)
            if not isfinite(slope) and near != 0:
                slope = self.parabola(i, near, 2 * near)
            side = -side
        return slope

    cdef double parabola(self, int64_t i, double a, double b) except? -1 nogil:
        cdef double change_a = self.change(i, &a), change_b = self.change(i, &b)
        cdef double bend = (change_b / b - change_a / a) / (b - a)
        self.curvature[i] = 2 * fabs(bend)
        return change_a / a - bend * a


@cython.final
cdef class Ridged(Wrapper):
    """f(x) + Σ weights x² / 2"""

    cdef const double[::1] weights
    cdef double xx, xd, dd  # weighted products of the line's origin and direction

    def __init__(self, Objective inner, const double[::1] weights not None):
        inner.check_size(weights.shape[0])
        Wrapper.__init__(self, inner)
        self.weights, self.has_line = weights, inner.has_line

    cdef int add_product(self, const double* vector, double* out) noexcept nogil:
        cdef int64_t i
        for i in range(self.size):
            out[i] += self.weights[i] * vector[i]
        self.gradient_error = self.inner.gradient_error
        return 0

    cdef double value(self, const double* x) except? -1 nogil:
        return self.inner.value(x) + kernels.weighted_square(self.size, &self.weights[0], x) / 2

    cdef int gradient(self, const double* x, double* out) except -1 nogil:
        self.inner.gradient(x, out)
        return self.add_product(x, out)

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        cdef int64_t i
        self.inner.hessian(x, out)
        for i in range(self.size):
            out[i * self.size + i] += self.weights[i]
        return 0

    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil:
        self.inner.hessian_product(x, vector, out)
        return self.add_product(vector, out)

    cdef int begin_line(self, const double* x, const double* direction) except -1 nogil:
        cdef int64_t i
        self.xx, self.xd = kernels.weighted_square(self.size, &self.weights[0], x), 0
        self.dd = kernels.weighted_square(self.size, &self.weights[0], direction)
        for i in range(self.size):
            self.xd += self.weights[i] * x[i] * direction[i]
        return self.inner.begin_line(x, direction)

    cdef double along_line(self, double step, double* slope) except? -1 nogil:
        cdef double value = self.inner.along_line(step, slope)
        slope[0] += self.xd + step * self.dd
        return value + self.xx / 2 + step * (self.xd + step * self.dd / 2)

    cdef int end_line(self, double step, const double* x) except -1 nogil:
        return self.inner.end_line(step, x)
