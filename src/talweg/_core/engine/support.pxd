cimport cython
from libc.stdint cimport int64_t

from talweg._core.algorithms.cholesky cimport Cholesky
from talweg._core.engine.descent cimport Descent
from talweg._core.engine.model cimport Model
from talweg._core.matrix.gram cimport Gram
from talweg._core.runtime.buffers cimport Doubles, Indices


cdef class SupportSolver:
    cdef Model model
    cdef Descent descent
    cdef Gram gram
    cdef Cholesky cholesky
    cdef Indices free
    cdef Doubles coef, residual, step, line

    cdef double prepare(self) except -1 nogil
    cdef int solve(self) except -1 nogil

    cdef bint is_free(self, int64_t a) noexcept nogil
    cdef int factor(self) except -1 nogil
    cdef int write_hessian(self, double damping) except -1 nogil
    cdef void add_penalty(self) noexcept nogil
    cdef int advance(self) except -1 nogil


@cython.final
cdef class BlockSupportSolver(SupportSolver):
    cdef Indices columns
    cdef Doubles start, trial  # of the free columns

    cdef int search_line(self) except -1 nogil
