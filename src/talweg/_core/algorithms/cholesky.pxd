cimport cython

from talweg._core.runtime.buffers cimport Doubles


@cython.final
cdef class Cholesky:
    cdef Doubles entries
    cdef int size, stride

    cdef int reset(self, int size) except -1 nogil
    cdef int factor(self, int threads) except -1 nogil
    cdef void solve(self, double* vector) noexcept nogil
    cdef void remove(self, int k) noexcept nogil

    cdef inline double* column(self, Py_ssize_t k) noexcept nogil:
        return self.entries.data + k * self.stride
