cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t

from talweg._core.objectives.objective cimport Objective
from talweg._core.penalties.penalty cimport Penalty
from talweg._core.runtime.buffers cimport Doubles


@cython.final
cdef class Point:
    cdef Doubles x, gradient
    cdef double smooth, value  # without the penalty, and with it

    cdef void swap(self, Point other) noexcept nogil
    cdef int copy(self, Point other) except -1 nogil


@cython.final
cdef class Problem:
    cdef Objective objective
    cdef Penalty penalty, constraint
    cdef Penalty scaled_prox  # of the penalty and the constraint together, for steps in proportion to `scales`
    cdef int64_t size
    cdef bint is_composite
    cdef const double* scales  # the inverse of a diagonal preconditioner, or NULL
    cdef const double* current  # the objective's current point
    cdef object owner
    cdef readonly int64_t nfev, njev, nhev

    cdef bint measure(self, Point point) except -1 nogil
    cdef bint differentiate(self, Point point) except -1 nogil
    cdef bint evaluate(self, Point point) except -1 nogil
    cdef int revisit(self, Point point) except -1 nogil
    cdef int project(self, double* x) except -1 nogil
    cdef int project_scaled(self, double* x) except -1 nogil
    cdef int descend(self, Point origin, double step, double* out) except -1 nogil
    cdef int descend_scaled(self, Point origin, double step, double* out) except -1 nogil
    cdef int difference(self, Point point, const double* vector, double step, double* work, double* out) except -1 nogil
    cdef double difference_step(self) noexcept nogil


cdef double farthest(int64_t size, const double* x, const double* y) noexcept nogil
cdef void combine(int64_t size, const double* x, double factor, const double* y, double* out) noexcept nogil
cdef void rescale(int64_t size, double factor, const double* scales, const double* x, double* out) noexcept nogil
cdef object to_array(Doubles values)


cdef inline double noise(double value) noexcept nogil:
    """A change in the objective that may be only rounding. Below it, methods go by the gradient."""
    return 1e-13 * fabs(value)
