from libc.stdint cimport int64_t

from talweg._core.methods.problem cimport Point, Problem

cdef enum Outcome:
    MOVED, STUCK, DIVERGED


cdef class Method:
    cdef Problem problem
    cdef int64_t size
    cdef Point point, trial
    cdef Point passed_over  # the lowest point that was tried and not taken; it has no gradient
    cdef double residual  # the length of the gradient, or of what the penalty and the constraint leave of it
    cdef double step_size
    cdef double first_value, grain  # the latter is the noise in the objective that the run has come across
    cdef bint has_gradient  # at `point`
    cdef bint is_at_saddle
    cdef bint wanders  # so that a long time without progress is no reason to stop

    cdef int start(self) except -1 nogil
    cdef int step(self) except -1 nogil
    cdef double distance(self) except -1 nogil

    cdef double blur(self) noexcept nogil
    cdef int pass_over(self, Point point) except -1 nogil
    cdef int accept(self) noexcept nogil
    cdef double natural_length(self) noexcept nogil
