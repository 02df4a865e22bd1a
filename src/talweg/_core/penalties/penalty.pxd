from libc.stdint cimport int32_t, int64_t

from talweg._core.runtime.buffers cimport Indices


cdef struct Part:
    # Some of the coefficients. Arrays that come with it have an entry for each.
    int64_t size
    const int32_t* columns  # NULL for the first `size`


cdef inline int64_t column_of(Part part, int64_t k) noexcept nogil:
    return part.columns[k] if part.columns else k


cdef class Penalty:
    cdef double value(self, int64_t size, const double* x) except? -1 nogil
    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil


cdef class ModelPenalty(Penalty):
    cdef readonly double strength
    cdef readonly bint has_dual, has_free_columns, is_smooth
    cdef bint is_separable  # an ElasticNet if so, and otherwise a BlockPenalty
    cdef bint is_strongly_convex, is_bounded
    cdef bint moves_everything  # so that no column can be left out

    cdef double total_change(self, Part part, const double* coef, const double* step, double length) except? -1 nogil
    cdef int pressures(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil
    cdef int violations(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil
    cdef double total_gap(self, Part part, const double* coef, const double* gradient, double scale) noexcept nogil
    cdef int screen(self, int64_t count, const double* gradient, double least, Indices found) except -1 nogil
    cdef bint is_free(self, int64_t j) noexcept nogil
    cdef void confine(self, Part part, double* coef) noexcept nogil


cdef class BlockPenalty(ModelPenalty):
    cdef int64_t blocks

    cdef int64_t block_of(self, int64_t j) noexcept nogil
    cdef void adapt_metric(self, Part block, double* metric) noexcept nogil
    cdef int block_prox(self, Part block, const double* metric, double* x) except -1 nogil

    # With a dual, it is also smooth around coefficients that are not zero. These are for a part that has only such.
    cdef void add_hessian(self, Part part, const double* coef, double* lower, int64_t stride) noexcept nogil
    cdef double reach(self, Part part, const double* coef, const double* step) noexcept nogil
    cdef void advance(self, Part part, double* coef, const double* step, double length) noexcept nogil


cdef inline const double* first_of(const double[::1] array):
    if array is None:
        return NULL
    return &array[0]
