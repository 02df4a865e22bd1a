cimport cython
from libc.stdint cimport int64_t

from talweg._core.engine.model cimport Model, StepFinder
from talweg._core.objectives.risk cimport Risk
from talweg._core.runtime.buffers cimport Doubles

cdef enum Status:
    CONVERGED, OUT_OF_STEPS, STALLED, NO_MINIMUM, GAVE_UP


@cython.final
cdef class Newton:
    cdef Model model
    cdef Risk risk
    cdef StepFinder finder
    cdef Doubles trial, old_product
    cdef double old_intercept
    cdef double gap, tolerance
    cdef int64_t steps, max_steps

    cdef int minimize(self, double goal, bint roughly=*) except -1 nogil
    cdef int minimize_unpenalised(self, double goal) except -1 nogil
    cdef double forcing(self, double goal, bint roughly) noexcept nogil
    cdef double promise(self) noexcept nogil
    cdef int take_step(self) except -1 nogil
    cdef int search_line(self, double intercept_step, double promise, int halvings) except -1 nogil
