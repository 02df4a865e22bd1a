cimport cython
from libc.stdint cimport int64_t

from talweg._core.methods.problem cimport Point, Problem
from talweg._core.runtime.buffers cimport Doubles


@cython.final
cdef class Gauge:
    cdef Doubles lows, paths, values  # at each step: the least residual, the length of the path, and the objective
    cdef int64_t mark, far_mark

    cdef double lowest(self, int64_t steps_ago) noexcept nogil
    cdef double path(self) noexcept nogil
    cdef bint is_vanishing(self) noexcept nogil
    cdef double update(self, double value, double residual, double move) except -1 nogil
    cdef int64_t advance(self, int64_t mark, double fall) noexcept nogil
    cdef double stretch(self, int64_t mark) noexcept nogil


cdef bint falls_along_an_axis(Problem problem, Point point, Point trial) except -1 nogil
cdef bint falls_beyond(Problem problem, Point point, Point trial, double reach) except -1 nogil
cdef bint falls_in_scaled_units(Problem problem, Point point, Point trial, double tol) except -1 nogil
cdef double probe(Problem problem, Point point, Point near, Point far, double push, double reach) except -1 nogil
