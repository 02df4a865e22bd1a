from libc.stdint cimport int64_t

from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport Body, Lines, Split


cdef struct Product:
    const Lines* lines
    const double* factors  # one for each line
    const double* vector  # one for each position
    double* out
    int64_t lanes
    double* others  # a second output; when scattering, the private sums of all parts but the first
    int parts
    const double* y
    const double* intercepts


cdef int interleave(int64_t rows, int64_t columns, const double* source, double* out, int threads) except -1 nogil


cdef class Matrix:
    cdef Lines lines
    cdef bint by_rows
    cdef bint is_deferred  # see Selection
    cdef int threads
    cdef public double entries_read
    cdef Doubles partial_sums, scores

    cdef int64_t n_rows(self) noexcept nogil
    cdef int64_t n_columns(self) noexcept nogil
    cdef int multiply(self, const double* coef, double* out) except -1 nogil
    cdef int multiply_transposed(self, const double* vector, double* out) except -1 nogil
    cdef int multiply_gram(self, const double* weights, const double* coef, double* out) except -1 nogil
    cdef int column_moments(self, const double* weights, double* sums, double* squares) except -1 nogil

    cdef Split whole_pass(self) noexcept nogil
    cdef int multiply_lanes(self, bint transposed, int64_t lanes, const double* vectors, double* out) except -1 nogil
    cdef int multiply_residuals(
        self, const double* weights, const double* y, const double* coef, const double* intercepts, double* out
    ) except -1 nogil
    cdef int scatter(self, Body body, Product job) except -1 nogil

    cdef inline int64_t entries(self) noexcept nogil:
        return self.lines.starts[self.lines.count]
