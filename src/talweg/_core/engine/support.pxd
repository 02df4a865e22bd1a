cimport cython

from talweg._core.algorithms.cholesky cimport Cholesky
from talweg._core.engine.descent cimport Descent
from talweg._core.engine.model cimport Model
from talweg._core.matrix.gram cimport Gram
from talweg._core.runtime.buffers cimport Doubles, Indices


@cython.final
cdef class SupportSolver:
    cdef Model model
    cdef Descent descent
    cdef Gram gram
    cdef Cholesky cholesky
    cdef Indices free
    cdef Doubles coef, residual, step, line

    cdef double prepare(self) except -1 nogil
    cdef int solve(self) except -1 nogil
    cdef int factor(self, double damping) except -1 nogil
    cdef int advance(self) except -1 nogil
