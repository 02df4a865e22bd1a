cimport cython

from talweg._core.algorithms.conjugate_gradient cimport ConjugateGradient, Operator
from talweg._core.engine.model cimport StepFinder


@cython.final
cdef class TruncatedFinder(StepFinder):
    cdef ConjugateGradient solver
    cdef Operator hessian
    cdef bint is_measured
    cdef double iterations_left

    cdef double find_hidden(self) except -1 nogil
    cdef int measure(self) except -1 nogil
