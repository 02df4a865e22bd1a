from libc.stdint cimport int64_t

from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport Body, Lines, Split


cdef class Matrix:
    cdef Lines lines
    cdef bint by_rows
    cdef int threads
    cdef readonly double entries_read
    cdef Doubles partial_sums, scores

    cdef int64_t n_rows(self) noexcept nogil
    cdef int64_t n_columns(self) noexcept nogil
    cdef int multiply(self, const double* coef, double* out) except -1 nogil
    cdef int multiply_transposed(self, const double* vector, double* out) except -1 nogil
    cdef int multiply_gram(self, const double* weights, const double* coef, double* out) except -1 nogil
    cdef int column_moments(self, const double* weights, double* sums, double* squares) except -1 nogil

    cdef Split whole_pass(self) noexcept nogil
    cdef int multiply_lanes(self, bint transposed, int64_t lanes, const double* vectors, double* out) except -1 nogil
    cdef int scatter(
        self, Body body, int64_t lanes, const double* factors, const double* vector, double* out
    ) except -1 nogil

    cdef inline int64_t entries(self) noexcept nogil:
        return self.lines.starts[self.lines.count]
