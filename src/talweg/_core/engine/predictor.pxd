cimport cython

from talweg._core.engine.model cimport Model
from talweg._core.engine.working_set cimport WorkingSet
from talweg._core.runtime.buffers cimport Doubles


@cython.final
cdef class Predictor:
    cdef WorkingSet working_set
    cdef Model model
    cdef Doubles earlier_coef
    cdef double earlier_strength, strength

    cdef int advance(self, bint moves) except -1 nogil
