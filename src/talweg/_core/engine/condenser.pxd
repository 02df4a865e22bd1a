cimport cython

from talweg._core.engine.coordinates cimport CoordinateFinder
from talweg._core.engine.model cimport Model
from talweg._core.runtime.buffers cimport Doubles


@cython.final
cdef class Condenser:
    cdef Model model
    cdef CoordinateFinder finder
    cdef Doubles state, change
    cdef double error  # in the gradient of a column of unit length
    cdef bint has_failed

    cdef bint applies(self) noexcept nogil
    cdef int condense(self, double alphas_left, double goal) except -1 nogil
    cdef int restore(self) except -1 nogil
    cdef int take_step(self, bint must) except -1 nogil
    cdef double doubt(self) except -1 nogil
