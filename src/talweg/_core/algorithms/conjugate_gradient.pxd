from libc.stdint cimport int64_t

from talweg._core.runtime.buffers cimport Doubles


cdef class Operator:
    cdef int apply(self, const double* vector, double* out) except -1 nogil


cdef class ConjugateGradient:
    cdef Doubles residual, scales, direction, product
    cdef double* solution
    cdef double length, momentum, decrease
    cdef int threads
    cdef int64_t iterations
    cdef double radius, reach
    cdef bint is_indefinite

    cdef int solve(self, Operator operator, double* solution, double reduction, int64_t limit) except -1 nogil
