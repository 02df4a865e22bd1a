cimport cython
from libc.stdint cimport int64_t, uint64_t

from talweg._core.engine.model cimport Model
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.objectives.risk cimport Risk
from talweg._core.runtime.buffers cimport Doubles, Indices


@cython.final
cdef class DualAscent:
    cdef Model model
    cdef Risk risk
    cdef Matrix rows  # its lines are the rows of X
    cdef Doubles duals, squares
    cdef Indices active
    cdef double l2, intercept, intercept_square, work_left
    cdef uint64_t random

    cdef double maximize(self, double l2, double goal, double passes) except -1 nogil
    cdef double epoch(self, double* reach) except -1 nogil
    cdef double certify(self) except -1 nogil
    cdef void reactivate(self, double reach) noexcept nogil
    cdef double write_slope(self) noexcept nogil
    cdef double side(self, int64_t i) noexcept nogil
    cdef double residual(self, int64_t i, double score) noexcept nogil
    cdef void shuffle(self) noexcept nogil
