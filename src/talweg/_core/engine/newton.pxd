cimport cython
from libc.stdint cimport int64_t

from talweg._core.engine.condenser cimport Condenser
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
    cdef Condenser condenser
    cdef Doubles trial
    cdef double length  # of the last step
    cdef double gap, tolerance
    cdef int64_t steps, least_steps, max_steps

    cdef int minimize(self, double goal, bint roughly=*) except -1 nogil
    cdef int close_gap(self, double goal, bint roughly) except -1 nogil
    cdef int settle_free_columns(self) except -1 nogil
    cdef int shrink_decrement(self, double goal, double tolerance, bint roughly=*) except -1 nogil
    cdef double forcing(self, double error, double goal, double trust) noexcept nogil
    cdef double promise(self) except? -1 nogil
    cdef int take_step(self) except -1 nogil
    cdef int search_line(self, double promise, int halvings) except -1 nogil
    cdef int jump(self, bint must) except -1 nogil
    cdef int begin_step(self) except -1 nogil
    cdef int end_step(self, double length) except -1 nogil
