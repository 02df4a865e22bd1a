from libc.stdint cimport int64_t

from talweg._core.penalties.penalty cimport Penalty


cdef class Projection(Penalty):
    cdef int project(self, int64_t size, double* x) except -1 nogil
