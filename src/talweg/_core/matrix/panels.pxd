cimport cython
from libc.stdint cimport int32_t, int64_t

from talweg._core.matrix.matrix cimport Matrix
from talweg._core.runtime.buffers cimport Buffer, Doubles
from talweg._core.runtime.native cimport Lines, PanelLine, blas_work


@cython.final
cdef class Panels:
    cdef const Lines* lines
    cdef bint by_rows, is_single
    cdef const int32_t* chosen
    cdef const double* weights
    cdef int first, width, parts
    cdef Buffer panels, blocks  # one of each for each part
    cdef Doubles sums, squares  # of each chosen column; while they are added up, for each part

    cdef int multiply(
        self, Matrix X, int64_t first, int64_t width, const int32_t* chosen, const double* weights, bint is_single
    ) except -1 nogil
    cdef void write_line(self, int64_t k, double* line) noexcept nogil
    cdef bint is_in_range(self) noexcept nogil
    cdef double rounding(self, double n) noexcept nogil

    cdef int fill(self, int part, int64_t top) noexcept nogil
    cdef void add_products(self, int part, int rows) noexcept nogil

    cdef inline void* item(self, void* start, int64_t index) noexcept nogil:
        return <char*>start + index * (sizeof(float) if self.is_single else sizeof(double))

    cdef inline PanelLine destination(self, int part, void* values, int64_t column) noexcept nogil:
        column += <int64_t>part * self.width
        return PanelLine(values, self.is_single, self.sums.data + column, self.squares.data + column)


cdef inline double panel_work(double n, double old, double new, bint is_single) noexcept nogil:
    """Of the products of new columns with the old ones and each other."""
    return blas_work(n * new * (old + new / 2)) / (3 if is_single else 1) + n * (old + new) / 2


cdef inline bint suits_single(double width) noexcept nogil:
    """Whether single precision saves more on this many columns than a further step would cost."""
    return width >= 128
