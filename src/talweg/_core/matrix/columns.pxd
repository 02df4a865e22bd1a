from libc.stdint cimport int32_t, int64_t

from talweg._core.matrix.matrix cimport Matrix
from talweg._core.runtime.buffers cimport Buffer, Indices, Offsets
from talweg._core.runtime.native cimport DENSE, Transposition, kernels_for


cdef class Columns(Matrix):
    cdef Buffer values, is_chosen, hits
    cdef Indices positions, rank
    cdef Offsets starts, cursors

    cdef int64_t line(self, int64_t k) noexcept nogil
    cdef int64_t first_row(self, int64_t k) noexcept nogil
    cdef int pack(self) except -1 nogil
    cdef int clear(self) except -1 nogil
    cdef int take(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil
    cdef int transpose(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil
    cdef int copy(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil
    cdef int transpose_compressed(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil
    cdef int make_room(self, Matrix source, Transposition* to) except -1 nogil

    cdef inline bint is_dense(self) noexcept nogil:
        return self.lines.position_type == DENSE

    cdef inline int64_t size_of(self, int64_t k) noexcept nogil:
        return self.lines.starts[k + 1] - self.lines.starts[k]

    cdef inline double dot(self, int64_t k, const double* weights, const double* vector) noexcept nogil:
        return kernels_for(&self.lines).dot(&self.lines, k, weights, vector)

    cdef inline void add(self, int64_t k, double factor, double* vector) noexcept nogil:
        kernels_for(&self.lines).add(&self.lines, k, factor, vector)

    cdef inline void moments(self, int64_t k, const double* weights, double* total, double* square) noexcept nogil:
        kernels_for(&self.lines).moments(&self.lines, k, weights, total, square)
