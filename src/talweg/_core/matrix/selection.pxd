cimport cython
from libc.stdint cimport int32_t, int64_t

from talweg._core.matrix.columns cimport Columns
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.runtime.buffers cimport Doubles, Indices


cdef struct Census:
    double entries, pairs  # pairs of entries in one row


@cython.final
cdef class Selection(Columns):
    cdef Matrix source
    cdef Indices chosen, marks
    cdef Doubles spread, whole
    cdef bint has_whole

    cdef void mark(self, int64_t count, const int32_t* columns) noexcept nogil
    cdef void unmark(self, int64_t count, const int32_t* columns) noexcept nogil
    cdef Census census(self, int64_t count, const int32_t* columns) noexcept nogil
