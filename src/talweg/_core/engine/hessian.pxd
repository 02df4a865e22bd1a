cimport cython
from libc.stdint cimport int64_t

from talweg._core.engine.model cimport Model
from talweg._core.matrix.columns cimport Columns
from talweg._core.matrix.gram cimport Gram
from talweg._core.runtime.buffers cimport Buffer, Doubles, Indices, Offsets

cdef enum:
    UPDATE_WORK = 40  # apart from the entries


cdef class Hessian:
    cdef Model model

    cdef int64_t state_size(self) noexcept nogil
    cdef int64_t work(self, int64_t k) noexcept nogil
    cdef double product(self, int64_t k, const double* state) noexcept nogil
    cdef void move(self, int64_t k, double change, double* state) noexcept nogil
    cdef double square(self, const double* state) noexcept nogil


cdef class ColumnHessian(Hessian):
    cdef Columns columns
    cdef Buffer is_measured
    cdef Doubles sizes
    cdef Indices unmeasured
    cdef Offsets unmeasured_starts

    cdef int prepare(self, Indices active) except -1 nogil
    cdef int set_brakes(self, Indices active) except -1 nogil
    cdef void measure(self, int64_t k) noexcept nogil
    cdef double gram_work(self, Gram gram, Indices active) except -1 nogil
    cdef int fill(self, Gram gram, Indices active, int64_t limit) except -1 nogil


@cython.final
cdef class GramHessian(Hessian):
    cdef Gram gram
