from libc.stdint cimport int64_t

from talweg._core.runtime.buffers cimport Indices


cdef struct Piece:
    # Where a penalty is a quadratic around a coefficient, from `low` to `high`. At a kink the two are equal.
    double slope, curvature, low, high


cdef class Penalty:
    cdef double value(self, int64_t size, const double* x) except? -1 nogil
    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil


cdef class SeparablePenalty(Penalty):
    cdef double strength
    cdef bint is_smooth, is_strongly_convex

    cdef double change(self, int64_t j, double coef, double step) noexcept nogil
    cdef double minimizer(self, int64_t j, double coef, double gradient, double curvature) noexcept nogil
    cdef Piece piece(self, int64_t j, double coef) noexcept nogil
    cdef double violation(self, int64_t j, double coef, double gradient) noexcept nogil
    cdef double pressure(self, int64_t j, double gradient) noexcept nogil
    cdef double gap(self, int64_t j, double coef, double gradient) noexcept nogil
    cdef int screen(self, int64_t count, const double* gradient, double least, Indices found) except -1 nogil
