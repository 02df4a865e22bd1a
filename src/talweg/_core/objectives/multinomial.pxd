cimport cython
from libc.stdint cimport int64_t

from talweg._core.algorithms.cholesky cimport Cholesky
from talweg._core.objectives.risk cimport Risk
from talweg._core.runtime.buffers cimport Doubles


@cython.final
cdef class MultinomialRisk(Risk):
    cdef Doubles probabilities, weighted  # p, and p times the row's weight
    cdef Doubles totals, change
    cdef Cholesky intercept_hessian

    cdef int factor_intercepts(self) except -1 nogil
    cdef int weigh(self, double* change) except -1 nogil
    cdef int follow(self, double* change) except -1 nogil
