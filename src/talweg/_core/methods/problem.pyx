"""The problem as a method sees it: f(x) + penalty(x) on a set, with the evaluations counted."""

cimport cython
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy

from talweg._core.runtime.native cimport kernels, poll

import numpy as np

cdef enum:
    BLOCK = 512


@cython.final
cdef class Point:
    def __init__(self, int64_t size):
        self.x, self.gradient, self.value = Doubles(), Doubles(), INFINITY
        self.x.reset(size)
        self.gradient.reset(size)

    cdef void swap(self, Point other) noexcept nogil:
        self.x.swap(other.x)
        self.gradient.swap(other.gradient)
        self.smooth, other.smooth, self.value, other.value = other.smooth, self.smooth, other.value, self.value

    cdef int copy(self, Point other) except -1 nogil:
        self.smooth, self.value = other.smooth, other.value
        self.x.assign(other.x.size, other.x.data)
        return self.gradient.assign(other.x.size, other.gradient.data)


@cython.final
cdef class Problem:
    """Given both a penalty and a constraint, projecting after the penalty's prox must give the prox of the pair."""

    def __init__(
        self, Objective objective not None, Penalty penalty, Penalty constraint, const double[::1] scales,
        Penalty scaled_prox,
    ):
        self.objective, self.penalty, self.constraint, self.size = objective, penalty, constraint, objective.size
        self.is_composite = penalty is not None or constraint is not None
        if scales is not None:
            objective.check_size(scales.shape[0])
            self.owner, self.scales, self.scaled_prox = scales, &scales[0], scaled_prox

    cdef bint measure(self, Point point) except -1 nogil:
        """Take the value. Like the next two, return whether all is finite."""
        self.nfev, self.current = self.nfev + 1, point.x.data
        point.value = point.smooth = self.objective.value(point.x.data)
        if self.penalty is not None:
            point.value += self.penalty.value(self.size, point.x.data)
        poll()
        return isfinite(point.value)

    cdef bint differentiate(self, Point point) except -1 nogil:
        """Take the gradient at the point that was measured last."""
        self.njev += 1
        self.objective.gradient(point.x.data, point.gradient.data)
        return isfinite(kernels.sum(self.size, point.gradient.data))

    cdef bint evaluate(self, Point point) except -1 nogil:
        self.nfev, self.njev, self.current = self.nfev + 1, self.njev + 1, point.x.data
        point.value = point.smooth = self.objective.evaluate(point.x.data, point.gradient.data)
        if self.penalty is not None:
            point.value += self.penalty.value(self.size, point.x.data)
        poll()
        return isfinite(point.value) and isfinite(kernels.sum(self.size, point.gradient.data))

    cdef int revisit(self, Point point) except -1 nogil:
        """Make an evaluated point the objective's current one again, for its Hessian or a line."""
        if self.current != point.x.data and not self.objective.is_stateless:
            self.evaluate(point)
        return 0

    cdef int project(self, double* x) except -1 nogil:
        return 0 if self.constraint is None else self.constraint.prox(self.size, 1, x)

    cdef int project_scaled(self, double* x) except -1 nogil:
        """In the metric of the scales, if there are any."""
        return self.project(x) if self.scaled_prox is None else self.scaled_prox.prox(self.size, 0, x)

    cdef int descend(self, Point origin, double step, double* out) except -1 nogil:
        """out = prox(x - step gradient)"""
        combine(self.size, origin.x.data, -step, origin.gradient.data, out)
        if self.penalty is not None:
            self.penalty.prox(self.size, step, out)
        return self.project(out)

    cdef int descend_scaled(self, Point origin, double step, double* out) except -1 nogil:
        """The same with a step for each variable, if there are `scales`."""
        cdef int64_t i
        if not self.scales:
            return self.descend(origin, step, out)
        for i in range(self.size):
            out[i] = origin.x.data[i] - step * self.scales[i] * origin.gradient.data[i]
        return 0 if self.scaled_prox is None else self.scaled_prox.prox(self.size, step, out)

    cdef int difference(
        self, Point point, const double* vector, double step, double* work, double* out
    ) except -1 nogil:
        """The Hessian times a vector, from the gradient a step along it, or a step back if that one is not finite."""
        cdef int64_t i
        self.current = NULL
        for _ in range(2):
            self.njev += 1
            combine(self.size, point.x.data, step, vector, work)
            self.objective.gradient_at(work, out)
            if isfinite(kernels.sum(self.size, out)):
                break
            step = -step
        for i in range(self.size):
            out[i] = (out[i] - point.gradient.data[i]) / step
        return poll()

    cdef double difference_step(self) noexcept nogil:
        """Relative to x. It is longer if the gradient is itself a difference."""
        return 1e-4 if self.objective.gradient_error else 1.5e-8


@cython.final
cdef class Entrywise(Penalty):
    """The prox of a penalty that treats each variable alike and alone, for steps in proportion to `scales`."""

    cdef Penalty single
    cdef const double[::1] scales

    def __init__(self, Penalty single not None, const double[::1] scales not None):
        self.single, self.scales = single, scales

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        cdef int64_t i
        for i in range(size):
            self.single.prox(1, step * self.scales[i], x + i)
        return 0


cdef double farthest(int64_t size, const double* x, const double* y) noexcept nogil:
    """The largest difference between entries."""
    cdef double block[BLOCK]
    cdef double largest = 0
    cdef int64_t count, first = 0
    while first < size:
        count = min(size - first, <int64_t>BLOCK)
        combine(count, x + first, -1, y + first, block)
        largest = max(largest, kernels.largest(count, block))
        first += count
    return largest


cdef void combine(int64_t size, const double* x, double factor, const double* y, double* out) noexcept nogil:
    """out = x + factor y"""
    cdef int64_t i
    for i in range(size):
        out[i] = x[i] + factor * y[i]


cdef void rescale(int64_t size, double factor, const double* scales, const double* x, double* out) noexcept nogil:
    """out = factor scales x, where `scales` may be NULL."""
    cdef int64_t i
    if scales:
        for i in range(size):
            out[i] = factor * scales[i] * x[i]
    else:
        for i in range(size):
            out[i] = factor * x[i]


cdef object to_array(Doubles values):
    array = np.empty(values.size)
    cdef double[::1] view = array
    if values.size:
        memcpy(&view[0], values.data, values.size * sizeof(double))
    return array
