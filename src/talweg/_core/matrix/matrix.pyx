"""Products with a matrix. This folder is the only one that knows how a matrix is stored.

A matrix is a set of lines, which are its rows or its columns. Each product either gathers (a dot product for each
line) or scatters (a sum of lines).
"""

import numpy as np

from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memset

from talweg._core.runtime.buffers cimport Buffer
from talweg._core.runtime.native cimport (
    DENSE,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    LANES,
    NOT_FINITE,
    NOT_ONE,
    ONES,
    OUT_OF_ORDER,
    OUT_OF_RANGE,
    Slice,
    kernels,
    kernels_for,
    run,
    share,
)


cdef enum:
    TILE = 64  # rows, or entries of one, that are worked on together


cdef inline Product plan(
    Matrix matrix, const double* factors, const double* vector, double* out, int64_t lanes
) noexcept nogil:
    return Product(&matrix.lines, factors, vector, out, lanes, NULL, 0, NULL, NULL)


cdef void gather_dots(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    if p.lanes == 1:
        kernels_for(p.lines).dots(p.lines, slice.first, slice.last, p.vector, p.out)
    else:
        kernels_for(p.lines).dots_lanes(p.lines, slice.first, slice.last, p.lanes, p.vector, p.out)


cdef void gather_moments(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    cdef int64_t k
    for k in range(slice.first, slice.last):
        kernels_for(p.lines).moments(p.lines, k, p.vector, p.out + k, p.others + k)


cdef inline double* sum_of_part(Product* p, int64_t part) noexcept nogil:
    return p.others + (part - 1) * p.lines.length * p.lanes if part else p.out


cdef void clear_parts(void* job, Slice* slice) noexcept nogil:
    """The items are those of each part's sum in turn."""
    cdef Product* p = <Product*>job
    cdef int64_t first = slice.first - slice.part * p.lines.length * p.lanes
    memset(sum_of_part(p, slice.part) + first, 0, (slice.last - slice.first) * sizeof(double))


cdef void scatter_lines(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    cdef double* out = sum_of_part(p, slice.part)
    if p.lanes == 1:
        kernels_for(p.lines).combine(p.lines, slice.first, slice.last, p.factors, out)
    else:
        kernels_for(p.lines).combine_lanes(p.lines, slice.first, slice.last, p.lanes, p.factors, out)


cdef void scatter_squares(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    kernels_for(p.lines).combine_squares(p.lines, slice.first, slice.last, p.factors, sum_of_part(p, slice.part))


cdef void gather_sizes(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    kernels_for(p.lines).sizes(p.lines, slice.first, slice.last, p.vector, p.out)


cdef void scatter_sizes(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    kernels_for(p.lines).combine_sizes(p.lines, slice.first, slice.last, p.factors, sum_of_part(p, slice.part))


cdef void scatter_dots(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    kernels_for(p.lines).combine_dots(
        p.lines, slice.first, slice.last, p.factors, p.vector, sum_of_part(p, slice.part)
    )


cdef void scatter_residuals(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    cdef Lines tile = p.lines[0]
    cdef double residuals[TILE * LANES]
    cdef int64_t first = slice.first
    while first < slice.last:
        tile.starts, tile.count = p.lines.starts + first, min(slice.last - first, <int64_t>TILE)
        kernels_for(&tile).dots_lanes(&tile, 0, tile.count, LANES, p.vector, residuals)
        kernels.weigh_residuals(tile.count, p.factors + first, p.y + first, p.intercepts, residuals)
        kernels_for(&tile).combine_lanes(&tile, 0, tile.count, LANES, residuals, sum_of_part(p, slice.part))
        first += tile.count


cdef void add_parts(void* job, Slice* slice) noexcept nogil:
    cdef Product* p = <Product*>job
    cdef int part
    for part in range(1, p.parts):
        kernels.add(slice.last - slice.first, 1, sum_of_part(p, part) + slice.first, p.out + slice.first)


cdef inline Split widened(Split split, int64_t lanes, int threads) noexcept nogil:
    return share(split.count, split.work * (1 + lanes // 3), threads, split.starts)


cdef struct Table:
    int64_t rows, columns
    const double* source
    double* out


cdef void transpose_tiles(void* job, Slice* slice) noexcept nogil:
    cdef Table t = (<Table*>job)[0]
    cdef int64_t i, j, top, left, tile, across = (t.columns + TILE - 1) // TILE
    for tile in range(slice.first, slice.last):
        top, left = tile // across * TILE, tile % across * TILE
        for j in range(left, min(left + TILE, t.columns)):
            for i in range(top, min(top + TILE, t.rows)):
                t.out[j * t.rows + i] = t.source[i * t.columns + j]


cdef int interleave(int64_t rows, int64_t columns, const double* source, double* out, int threads) except -1 nogil:
    """Transpose: vectors that come one after another become lanes, or the reverse."""
    cdef Table job = Table(rows, columns, source, out)
    cdef int64_t tiles = (rows + TILE - 1) // TILE * ((columns + TILE - 1) // TILE)
    return run(transpose_tiles, &job, share(tiles, rows * columns, threads))


cdef class Matrix:
    def __cinit__(self):
        self.partial_sums, self.scores = Doubles(), Doubles()

    cdef int64_t n_rows(self) noexcept nogil:
        return self.lines.count if self.by_rows else self.lines.length

    cdef int64_t n_columns(self) noexcept nogil:
        return self.lines.length if self.by_rows else self.lines.count

    cdef int multiply(self, const double* coef, double* out) except -1 nogil:
        """X coef"""
        return self.multiply_lanes(False, 1, coef, out)

    cdef int multiply_transposed(self, const double* vector, double* out) except -1 nogil:
        """Xᵀ vector"""
        return self.multiply_lanes(True, 1, vector, out)

    cdef int multiply_gram(self, const double* weights, const double* coef, double* out) except -1 nogil:
        """Xᵀ diag(weights) X coef"""
        cdef int64_t i
        if self.by_rows:
            return self.scatter(scatter_dots, plan(self, weights, coef, out, 1))
        self.scores.reset(self.n_rows())
        self.multiply(coef, self.scores.data)
        cdef double* scores = self.scores.data
        for i in range(self.scores.size):
            scores[i] *= weights[i]
        return self.multiply_transposed(self.scores.data, out)

    cdef int column_moments(self, const double* weights, double* sums, double* squares) except -1 nogil:
        """The weighted sum of each column, and of its squares."""
        cdef Product job = plan(self, NULL, weights, sums, 1)
        if not self.by_rows:
            job.others = squares
            return run(gather_moments, &job, self.whole_pass())
        self.multiply_transposed(weights, sums)
        return self.scatter(scatter_squares, plan(self, weights, NULL, squares, 1))

    cdef Split whole_pass(self) noexcept nogil:
        self.entries_read += self.entries()
        return share(self.lines.count, self.entries() + self.lines.count, self.threads, self.lines.starts)

    cdef int multiply_lanes(self, bint transposed, int64_t lanes, const double* vectors, double* out) except -1 nogil:
        """X or Xᵀ times several vectors in one pass. Input and output have `lanes` numbers to a row."""
        if transposed == self.by_rows:
            return self.scatter(scatter_lines, plan(self, vectors, NULL, out, lanes))
        cdef Product job = plan(self, NULL, vectors, out, lanes)
        return run(gather_dots, &job, widened(self.whole_pass(), lanes, self.threads))

    cdef int multiply_residuals(
        self, const double* weights, const double* y, const double* coef, const double* intercepts, double* out
    ) except -1 nogil:
        """Xᵀ diag(weights) (X coef + intercept - y), for LANES models at once."""
        cdef Product job = plan(self, weights, coef, out, LANES)
        if self.by_rows:
            job.y, job.intercepts = y, intercepts
            return self.scatter(scatter_residuals, job)
        self.scores.reset(self.n_rows() * LANES)
        self.multiply_lanes(False, LANES, coef, self.scores.data)
        kernels.weigh_residuals(self.n_rows(), weights, y, intercepts, self.scores.data)
        return self.multiply_lanes(True, LANES, self.scores.data, out)

    cdef int scatter(self, Body body, Product job) except -1 nogil:
        cdef int64_t length = self.lines.length * job.lanes
        cdef Split split = widened(self.whole_pass(), job.lanes, self.threads)
        # Each part must earn its own copy of the sum.
        split.parts = min(split.parts, 1 + self.entries() // (3 * self.lines.length))
        self.partial_sums.reset((split.parts - 1) * length)
        job.others, job.parts = self.partial_sums.data, split.parts
        run(clear_parts, &job, Split(split.parts * length, NULL, 4 * split.parts * length, split.parts))
        run(body, &job, split)
        return run(add_parts, &job, share(length, (split.parts - 1) * length, split.parts))


cdef void inspect_lines(void* job, Slice* slice) noexcept nogil:
    kernels_for(<Lines*>job).inspect(<Lines*>job, slice.first, slice.last, slice.sums)


cdef struct DuplicateSearch:
    const Lines* lines
    uint8_t* seen


cdef void find_duplicates(void* job, Slice* slice) noexcept nogil:
    cdef DuplicateSearch* search = <DuplicateSearch*>job
    cdef uint8_t* seen = search.seen + slice.part * search.lines.length
    slice.sums[0] += kernels_for(search.lines).has_duplicates(search.lines, slice.first, slice.last, seen)


cdef const void* address(array) except? NULL:
    if array is None:
        return NULL
    return <const void*><uintptr_t>array.__array_interface__["data"][0]


cdef class ArrayMatrix(Matrix):
    """A view of the caller's arrays, which it checks before any kernel can index with them.

    `values` is contiguous float32 or float64, and `positions` contiguous int32 or int64, or None if dense. `starts`
    runs from 0 to at most their length and never falls.
    """

    cdef readonly bint is_finite, is_in_range
    cdef bint is_sorted
    cdef object arrays

    def __init__(
        self, values, positions, const int64_t[::1] starts, int64_t length, bint by_rows, int threads,
        bint trusts_values=False,
    ):
        cdef double[4] findings = [0, 0, 0, 0]
        self.arrays, self.by_rows, self.threads = (values, positions, starts), by_rows, threads
        self.lines.values, self.lines.positions = address(values), address(positions)
        self.lines.starts, self.lines.count, self.lines.length = &starts[0], starts.shape[0] - 1, length
        self.lines.value_type = FLOAT32 if values.itemsize == 4 else FLOAT64
        self.lines.position_type = DENSE if positions is None else INT32 if positions.itemsize == 4 else INT64
        if positions is not None or not trusts_values:
            with nogil:
                run(inspect_lines, &self.lines, self.whole_pass(), findings)
        self.is_finite, self.is_in_range = findings[NOT_FINITE] == 0, findings[OUT_OF_RANGE] == 0
        self.is_sorted = findings[OUT_OF_ORDER] == 0
        if positions is not None and findings[NOT_ONE] == 0:
            self.lines.value_type = ONES

    def on_threads(self, int threads):
        """Another view of the same arrays, which can be used at the same time."""
        cdef ArrayMatrix view = ArrayMatrix.__new__(ArrayMatrix)
        view.arrays, view.lines, view.by_rows, view.threads = self.arrays, self.lines, self.by_rows, threads
        view.is_finite, view.is_in_range, view.is_sorted = self.is_finite, self.is_in_range, self.is_sorted
        return view

    @property
    def shape(self):
        return self.n_rows(), self.n_columns()

    @property
    def passes(self):
        """How many times over the entries have been read."""
        return self.entries_read / max(self.entries(), 1)

    def has_duplicates(self):
        if self.is_sorted or not self.is_in_range:
            return False
        cdef double found[4]
        cdef Split split = self.whole_pass()
        cdef Buffer seen = Buffer()
        seen.zeros(split.parts * self.lines.length)
        cdef DuplicateSearch search = DuplicateSearch(&self.lines, <uint8_t*>seen.memory)
        with nogil:
            run(find_duplicates, &search, split, found)
        return found[0] > 0

    def __matmul__(self, coef):
        """With a C-ordered float64 array of one or two dimensions."""
        if len(coef) != self.n_columns() or coef.size == 0:
            raise ValueError(f"X has {self.n_columns()} columns, but the coefficients have shape {coef.shape}")
        product = np.empty((self.n_rows(), *coef.shape[1:]))
        cdef const double[::1] vectors = coef.ravel()
        cdef double[::1] out = product.ravel()
        with nogil:
            self.multiply_lanes(False, vectors.shape[0] // self.n_columns(), &vectors[0], &out[0])
        return product

    def moments(self, const double[::1] weights):
        """The weighted sum of each column, and of its squares."""
        self.check_weights(weights)
        result = np.empty((2, self.n_columns()))
        cdef double[:, ::1] out = result
        with nogil:
            self.column_moments(&weights[0], &out[0, 0], &out[1, 0])
        return result

    def sizes(self, const double[::1] weights):
        """The weighted sum of each column's absolute values."""
        self.check_weights(weights)
        result = np.empty(self.n_columns())
        cdef double[::1] out = result
        cdef Product job = plan(self, &weights[0], &weights[0], &out[0], 1)
        with nogil:
            if self.by_rows:
                self.scatter(scatter_sizes, job)
            else:
                run(gather_sizes, &job, self.whole_pass())
        return result

    cdef check_weights(self, const double[::1] weights):
        if weights.shape[0] != self.n_rows():
            raise ValueError(f"X has {self.n_rows()} rows, but there are {weights.shape[0]} weights")
