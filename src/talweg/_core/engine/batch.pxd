cimport cython
from libc.stdint cimport int64_t

from talweg._core.engine.model cimport Model
from talweg._core.engine.working_set cimport WorkingSet
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport LANES


@cython.final
cdef class Batch:
    cdef WorkingSet working_set
    cdef Model model
    cdef list penalties  # of the drafts
    cdef int64_t count
    cdef Doubles drafts, factors, slopes, gradients
    cdef double intercepts[LANES]
    cdef double last_strength, strength_before
    cdef bint is_reviewed
    cdef double steepest

    cdef int open(self, double alphas_left, double goal) except -1 nogil
    cdef int foresee(self) except -1 nogil
    cdef void recall_gradient(self, int64_t first) noexcept nogil
    cdef bint wants_every_column(self, double alphas_left) noexcept nogil
    cdef int record(self) except -1 nogil
    cdef int64_t review(self) except -1
    cdef int differentiate(self) except -1 nogil
    cdef int load(self, int64_t lane, double reach) except -1 nogil
