cimport cython
from libc.stdint cimport int64_t

from talweg._core.engine.hessian cimport ColumnHessian
from talweg._core.matrix.stacked cimport StackedColumns
from talweg._core.objectives.multinomial cimport MultinomialRisk
from talweg._core.runtime.buffers cimport Doubles, Indices


@cython.final
cdef class CoupledHessian(ColumnHessian):
    cdef StackedColumns stacked
    cdef MultinomialRisk risk
    cdef int64_t n, width
    cdef Doubles diagonal, crossings, variances, state, line
    cdef Indices classes
