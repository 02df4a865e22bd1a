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
    cdef Descent descent
    cdef SupportSolver support
    cdef Doubles pressures
    cdef bint uses_gram, has_blocks
    cdef double column_work, gram_work, sweeps_before
    cdef double full_gram_work, waste  # what the Gram matrix has cost, and what it has lost by being out of date

    cdef int cover_all(self, double sweeps) except -1 nogil
    cdef bint is_blurred(self) noexcept nogil
    cdef int renew_curvature(self) except -1 nogil
    cdef int equip(self, double sweeps) except -1 nogil
    cdef int try_rows(self, double sweeps) except -1 nogil
    cdef double saving(self) noexcept nogil
    cdef double step_work(self) noexcept nogil
    cdef int choose_descent(self) except -1 nogil
    cdef int choose_active(self) except -1 nogil
    cdef int try_gram(self, double sweeps) except -1 nogil
    cdef int fill_gram(self, double limit) except -1 nogil
