cimport cython

from talweg._core.engine.descent cimport Descent
from talweg._core.engine.hessian cimport ColumnHessian, GramHessian
from talweg._core.engine.model cimport StepFinder
from talweg._core.engine.support cimport SupportSolver
from talweg._core.matrix.gram cimport Gram
from talweg._core.runtime.buffers cimport Doubles


@cython.final
cdef class CoordinateFinder(StepFinder):
    cdef Gram gram
    cdef ColumnHessian column_hessian
    cdef GramHessian gram_hessian
    cdef Descent descent, coordinate_descent, block_descent
    cdef SupportSolver support
    cdef Doubles pressures
    cdef bint uses_gram
    cdef double column_work, gram_work, sweeps_before

    cdef int choose_descent(self) except -1 nogil
    cdef int choose_active(self) except -1 nogil
    cdef int try_gram(self, double sweeps) except -1 nogil
    cdef int switch_to_gram(self, double limit) except -1 nogil
