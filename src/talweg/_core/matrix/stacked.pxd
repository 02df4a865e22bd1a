cimport cython
from libc.stdint cimport int64_t

from talweg._core.matrix.columns cimport Columns
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.runtime.buffers cimport Doubles, Indices, Offsets


@cython.final
cdef class Stacked(Matrix):
    cdef Matrix X
    cdef int64_t width
    cdef Doubles interleaved


@cython.final
cdef class StackedColumns(Columns):
    cdef int64_t width
    cdef Indices line_of, class_of  # for each column
    cdef Offsets column_starts
    cdef Indices places, fresh  # for each column of X, its line plus one
    cdef const double* vector
    cdef double* out

    cdef void add_classes(self, int64_t first, int64_t last) noexcept nogil
    cdef void dot_columns(self, int64_t first, int64_t last) noexcept nogil
