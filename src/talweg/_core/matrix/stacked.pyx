"""X once for each class, as one matrix, so that a multinomial model is a linear model like any other.

Column j width + k is column j of X, in the rows of class k. The rows of one class come after those of another.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

from talweg._core.matrix.matrix cimport interleave
from talweg._core.runtime.native cimport Slice, run, share


@cython.final
cdef class Stacked(Matrix):
    def __init__(self, Matrix X, int64_t width):
        self.X, self.width, self.interleaved = X, width, Doubles()
        self.lines, self.by_rows, self.threads = X.lines, X.by_rows, X.threads

    cdef int64_t n_rows(self) noexcept nogil:
        return self.X.n_rows() * self.width

    cdef int64_t n_columns(self) noexcept nogil:
        return self.X.n_columns() * self.width

    cdef int multiply(self, const double* coef, double* out) except -1 nogil:
        self.interleaved.reset(self.n_rows())
        self.X.multiply_lanes(False, self.width, coef, self.interleaved.data)
        return interleave(self.X.n_rows(), self.width, self.interleaved.data, out, self.threads)

    cdef int multiply_transposed(self, const double* vector, double* out) except -1 nogil:
        self.interleaved.reset(self.n_rows())
        interleave(self.width, self.X.n_rows(), vector, self.interleaved.data, self.threads)
        return self.X.multiply_lanes(True, self.width, self.interleaved.data, out)

    cdef int column_moments(self, const double* weights, double* sums, double* squares) except -1 nogil:
        """With one weight for each row of X."""
        cdef int64_t j
        self.X.column_moments(weights, sums, squares)
        for j in range(self.n_columns() - 1, 0, -1):
            sums[j], squares[j] = sums[j // self.width], squares[j // self.width]
        return 0


@cython.final
cdef class StackedColumns(Columns):
    """Its lines are columns of X, each stored once however many classes use it."""

    def __init__(self, Stacked like):
        Columns.__init__(self, like.X)
        self.width, self.column_starts = like.width, Offsets()
        self.line_of, self.class_of, self.places, self.fresh = Indices(), Indices(), Indices(), Indices()
        self.places.zeros(like.X.n_columns())
        self.column_starts.zeros(1)

    cdef int64_t n_columns(self) noexcept nogil:
        return self.line_of.size

    cdef int64_t line(self, int64_t k) noexcept nogil:
        return self.line_of.data[k]

    cdef int64_t first_row(self, int64_t k) noexcept nogil:
        return self.class_of.data[k] * self.lines.length

    cdef int take(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil:
        cdef int64_t c, j
        self.fresh.size = 0
        for c in range(count):
            j = chosen[c] // self.width
            if not self.places.data[j]:
                self.fresh.append(j)
                self.places.data[j] = self.lines.count + self.fresh.size
            self.line_of.append(self.places.data[j] - 1)
            self.class_of.append(chosen[c] % self.width)
        Columns.take(self, (<Stacked>source).X, self.fresh.size, self.fresh.data)
        for c in range(self.line_of.size - count, self.line_of.size):
            self.column_starts.append(self.column_starts.data[c] + self.size_of(self.line_of.data[c]))
        return 0

    cdef int multiply(self, const double* coef, double* out) except -1 nogil:
        self.vector, self.out = coef, out
        cdef double work = self.column_starts.data[self.line_of.size] + self.width * self.lines.length
        return run(add_classes, <void*>self, share(self.width, work, self.threads))

    cdef int multiply_transposed(self, const double* vector, double* out) except -1 nogil:
        self.vector, self.out = vector, out
        cdef const int64_t* starts = self.column_starts.data
        return run(dot_columns, <void*>self, share(self.line_of.size, starts[self.line_of.size], self.threads, starts))

    cdef void add_classes(self, int64_t first, int64_t last) noexcept nogil:
        cdef int64_t c, k
        for k in range(first, last):
            memset(self.out + k * self.lines.length, 0, self.lines.length * sizeof(double))
            for c in range(self.line_of.size):
                if self.class_of.data[c] == k and self.vector[c] != 0:
                    self.add(self.line_of.data[c], self.vector[c], self.out + k * self.lines.length)

    cdef void dot_columns(self, int64_t first, int64_t last) noexcept nogil:
        cdef int64_t c
        for c in range(first, last):
            self.out[c] = self.dot(self.line_of.data[c], NULL, self.vector + self.class_of.data[c] * self.lines.length)


cdef void add_classes(void* job, Slice* slice) noexcept nogil:
    (<StackedColumns>job).add_classes(slice.first, slice.last)


cdef void dot_columns(void* job, Slice* slice) noexcept nogil:
    (<StackedColumns>job).dot_columns(slice.first, slice.last)
