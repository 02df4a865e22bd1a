from libc.stdint cimport int64_t

from talweg._core.losses.loss cimport Loss
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport Body

cdef enum:
    BLOCK = 1024  # rows that stay in the first cache


cdef class Risk:
    cdef Loss loss
    cdef const double[::1] y, weights, offset
    cdef int64_t n, width  # rows, and scores for each
    cdef int threads
    cdef bint has_intercept, has_offset, has_even_curvature

    # The point, and the one before it.
    cdef Doubles product, old_product  # X w
    cdef Doubles intercept, old_intercept, intercept_move

    # The expansion there. Slope and curvature are of each row's weighted loss.
    cdef Doubles slope, curvature, intercept_step
    cdef double intercept_gain
    cdef double least_value  # below which even the null model's is lost in the rounding of its intercept
    cdef readonly double value, null_value, total_curvature

    cdef Doubles shift  # of the scores, in a smoothed loss
    cdef Doubles scores
    cdef double dual_scale

    cdef int start(self) except -1 nogil
    cdef int expand(self) except -1 nogil
    cdef int fit_intercept(self) except -1 nogil
    cdef double gap(self, double scale) except? -1 nogil
    cpdef double steepest(self) noexcept
    cdef double fixed_squares(self) noexcept nogil
    cdef double score_squares(self) noexcept nogil

    cdef int remember(self) except -1 nogil
    cdef int aim(self) except -1 nogil
    cdef int move(self, double length) except -1 nogil
    cdef int retreat(self) except -1 nogil
    cdef double escape(self) noexcept nogil

    cdef int smooth(self, double softness, bint centres) except -1 nogil
    cdef int sharpen(self) except -1 nogil

    cdef int couple(self, double* change) except -1 nogil
    cdef double evaluate(self) except? -1 nogil
    cdef int over_blocks(self, Body body, double work, double* totals) except -1 nogil
    cdef void write_scores(self, int64_t first, int64_t size, int64_t k, double* scores) noexcept nogil
    cdef void expand_block(self, int64_t first, int64_t size, double* sums) noexcept nogil
    cdef void centre_block(self, int64_t first, int64_t size) noexcept nogil
    cdef double gap_block(self, int64_t first, int64_t size) noexcept nogil
