"""Some columns of a matrix, which are packed only once something needs to visit them one by one.

Until then products go through the whole matrix. That is the cheaper way when the columns hold much of it and their
Gram matrix is small, as with tall data.
"""

cimport cython

from talweg._core.runtime.native cimport kernels_for

cdef int64_t SAMPLE_ROWS = 200


@cython.final
cdef class Selection(Columns):
    def __init__(self, Matrix source, Doubles whole):
        """While packing is deferred, a transposed product leaves that of all the source in `whole`."""
        Columns.__init__(self, source)
        self.source, self.whole, self.chosen, self.marks, self.spread = source, whole, Indices(), Indices(), Doubles()
        self.is_deferred = self.is_dense() or source.by_rows and 8 * source.n_columns() < source.entries()
        self.marks.zeros(source.n_columns() * (self.is_deferred and not self.is_dense()))

    cdef int64_t n_columns(self) noexcept nogil:
        return self.chosen.size

    cdef int take(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil:
        cdef int64_t c
        for c in range(count):
            self.chosen.append(chosen[c])
        return 0 if self.is_deferred else Columns.take(self, source, count, chosen)

    cdef int pack(self) except -1 nogil:
        if self.is_deferred:
            self.is_deferred = self.has_whole = False
            Columns.take(self, self.source, self.chosen.size, self.chosen.data)
        return 0

    cdef int multiply(self, const double* coef, double* out) except -1 nogil:
        cdef int64_t k
        if not self.is_deferred:
            return Columns.multiply(self, coef, out)
        self.spread.pad(self.source.n_columns())
        for k in range(self.chosen.size):
            self.spread.data[self.chosen.data[k]] = coef[k]
        return self.source.multiply(self.spread.data, out)

    cdef int multiply_transposed(self, const double* vector, double* out) except -1 nogil:
        cdef int64_t k
        self.has_whole = self.is_deferred and self.chosen.size > 0
        if not self.has_whole:
            return Columns.multiply_transposed(self, vector, out)
        self.whole.reset(self.source.n_columns())
        self.source.multiply_transposed(vector, self.whole.data)
        for k in range(self.chosen.size):
            out[k] = self.whole.data[self.chosen.data[k]]
        return 0

    cdef void mark(self, int64_t count, const int32_t* columns) noexcept nogil:
        """Number some of our columns from 1, in `marks`, which has an entry for each of the source's."""
        cdef int64_t c
        for c in range(count):
            self.marks.data[self.chosen.data[columns[c]]] = c + 1

    cdef void unmark(self, int64_t count, const int32_t* columns) noexcept nogil:
        cdef int64_t c
        for c in range(count):
            self.marks.data[self.chosen.data[columns[c]]] = 0

    cdef Census census(self, int64_t count, const int32_t* columns) noexcept nogil:
        """What some of our columns hold, estimated from a sample of the rows."""
        cdef int64_t k, n = self.n_rows(), rows = min(n, SAMPLE_ROWS)
        cdef double held = count
        cdef Census total = Census(0, 0)
        if self.is_dense():
            return Census(n * held, n * held * held / 2)
        self.mark(count, columns)
        for k in range(rows):
            held = kernels_for(&self.source.lines).count_marked(&self.source.lines, k * n // rows, self.marks.data)
            total.entries += held * n / rows
            total.pairs += held * held / 2 * n / rows
        self.unmark(count, columns)
        return total
