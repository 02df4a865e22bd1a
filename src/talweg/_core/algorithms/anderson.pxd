cimport cython
from libc.stdint cimport int64_t

from talweg._core.runtime.buffers cimport Doubles

cdef enum:
    MAX_DEPTH = 12


@cython.final
cdef class Anderson:
    cdef int depth, count, threads
    cdef int64_t size, residual_size
    cdef Doubles iterates, residuals
    cdef double products[MAX_DEPTH][MAX_DEPTH]
    cdef double weights[MAX_DEPTH]

    cdef int restart(self, int depth, int64_t size, int64_t residual_size, int threads) except -1 nogil
    cdef double* next_iterate(self) noexcept nogil
    cdef double* next_residual(self) noexcept nogil
    cdef bint record(self) noexcept nogil
    cdef int extrapolate(self, double reach, double* out) except -1 nogil
