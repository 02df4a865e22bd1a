cimport cython
from libc.stdint cimport int64_t

from talweg._core.losses.loss cimport Loss
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport Body


@cython.final
cdef class Risk:
    cdef Loss loss
    cdef const double[::1] y, weights
    cdef int64_t n
    cdef int threads
    cdef bint has_intercept, has_even_curvature

    cdef Doubles product  # X w
    cdef double intercept

    cdef Doubles slope, curvature  # of each row's weighted loss
    cdef double value, total_curvature, intercept_step, dual_scale

    cdef int start(self) except -1 nogil
    cdef int expand(self) except -1 nogil
    cdef double gap(self, double scale) except? -1 nogil
    cdef double escape(self, const double* old_product, double old_intercept) noexcept nogil

    cdef int over_blocks(self, Body body, double work, double* totals) except -1 nogil
    cdef int64_t score_block(self, int64_t first, double* scores) noexcept nogil
    cdef void expand_block(self, int64_t first, double* sums) noexcept nogil
    cdef void centre_block(self, int64_t first) noexcept nogil
    cdef double conjugate_block(self, int64_t first) noexcept nogil
