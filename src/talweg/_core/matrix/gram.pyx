"""The weighted inner products of a growing set of columns.

Line k holds the products of member k with the members before it, so a new member only appends a line. A line is
stored in full, or by its non-zeros when they are few, as they are for one-hot data.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dsyrk

from talweg._core.runtime.native cimport (
    DENSE,
    FLOAT64,
    INT32,
    Slice,
    Split,
    blas_work,
    kernels,
    kernels_for,
    poll,
    run,
    share,
)

cdef enum:
    PANEL_ROWS = 256
    SPARSE_BLOCK = 1 << 18  # entries of the lines computed at once, which stay in cache


cdef struct Extension:
    const Lines* columns
    const Lines* rows
    const int32_t* members
    const double* weights
    int first, count, width  # the new lines, and the room for each in the block
    double* block
    double* panels


cdef void multiply_panels(void* job, Slice* slice) noexcept nogil:
    cdef Extension* e = <Extension*>job
    cdef double* panel = e.panels + <int64_t>slice.part * e.width * PANEL_ROWS
    cdef double* block = e.block + <int64_t>slice.part * e.width * e.count
    cdef double* fresh = panel + e.first * PANEL_ROWS
    cdef double roots[PANEL_ROWS]
    cdef double one = 1
    cdef int64_t index, top
    cdef int i, k, rows, stride = PANEL_ROWS
    for index in range(slice.first, slice.last):
        top = index * PANEL_ROWS
        rows = min(e.columns.length - top, stride)
        for i in range(rows):
            roots[i] = sqrt(e.weights[top + i])
        for k in range(e.width):
            kernels_for(e.columns).scale_segment(e.columns, e.members[k], top, rows, roots, panel + k * stride)
        dgemm("T", "N", &e.first, &e.count, &rows, &one, panel, &stride, fresh, &stride, &one, block, &e.width)
        dsyrk("U", "T", &e.count, &rows, &one, fresh, &stride, &one, block + e.first, &e.width)


cdef void multiply_sparse(void* job, Slice* slice) noexcept nogil:
    cdef Extension* e = <Extension*>job
    cdef int64_t k
    for k in range(slice.first, slice.last):
        memset(e.block + k * e.width, 0, (e.first + k) * sizeof(double))
        kernels_for(e.columns).gram_line(e.columns, e.rows, e.first + k, e.weights, e.block + k * e.width)


@cython.final
cdef class Gram:
    def __init__(self, Columns columns):
        self.columns, self.member_columns, self.member_rows = columns, Columns(columns), Columns(columns)
        self.members, self.places, self.positions, self.all_rows = Indices(), Indices(), Indices(), Indices()
        self.values, self.block, self.panels, self.starts = Doubles(), Doubles(), Doubles(), Offsets()
        self.density = columns.is_dense()
        self.clear()

    cdef int clear(self) except -1 nogil:
        self.members.size = self.places.size = self.values.size = self.positions.size = 0
        self.member_columns.clear()
        return self.starts.zeros(1)

    cdef double work_to_cover(self, int64_t count, const int32_t* chosen) except -1 nogil:
        cdef int64_t c
        cdef double new = 0, new_entries = 0, old = self.size(), old_entries = self.member_columns.entries()
        cdef double n = self.columns.n_rows()
        self.places.pad(self.columns.n_columns())
        for c in range(count):
            if self.place(chosen[c]) < 0:
                new += 1
                new_entries += self.columns.size_of(chosen[c])
        if new == 0:
            return 0
        if self.columns.is_dense():
            return blas_work(n * new * (old + new / 2)) + n * (old + new) / 2
        # To transpose, to reach each entry's row, to pair it with that row's earlier entries, and to store the lines.
        return (
            6 * (old_entries + new_entries)
            + new_entries * (8 + 2 * (old_entries + new_entries / 2) / n)
            + new * (old + new / 2)
        )

    cdef int cover(self, int64_t count, const int32_t* chosen, const double* weights, int64_t limit) except -1 nogil:
        """Make the chosen columns members. If that takes more than `limit` entries, drop them all and return 0."""
        cdef int64_t c, size
        self.places.pad(self.columns.n_columns())
        for c in range(count):
            if self.place(chosen[c]) < 0:
                self.members.append(chosen[c])
                self.places.data[chosen[c]] = self.members.size
        size = self.members.size
        if size > self.size() and self.density * size * size / 2 <= limit:
            if self.columns.is_dense():
                self.extend_dense(weights)
            else:
                self.extend_sparse(weights, limit)
        if size == self.size():
            return 1
        self.clear()
        return 0

    cdef double dot(self, int64_t k, const double* vector) noexcept nogil:
        cdef const Lines* lines = &self.full_lines if is_full(self, k) else &self.sparse_lines
        return kernels_for(lines).dot(lines, k, NULL, vector)

    cdef void add(self, int64_t k, double factor, double* vector) noexcept nogil:
        cdef const Lines* lines = &self.full_lines if is_full(self, k) else &self.sparse_lines
        kernels_for(lines).add(lines, k, factor, vector)

    cdef int extend_dense(self, const double* weights) except -1 nogil:
        cdef int64_t k, n = self.columns.n_rows(), width = self.members.size, count = width - self.size()
        cdef int part, threads = min(self.columns.threads, 1 + n // count)  # the blocks take no more than the columns
        cdef Split split = share((n + PANEL_ROWS - 1) // PANEL_ROWS, blas_work(n * width * count), threads)
        self.block.zeros(split.parts * width * count)
        self.panels.reset(split.parts * width * PANEL_ROWS)
        cdef Extension job = Extension(
            &self.columns.lines, NULL, self.members.data, weights, self.size(), count, width, self.block.data,
            self.panels.data,
        )
        run(multiply_panels, &job, split)
        for part in range(1, split.parts):
            kernels.add(width * count, 1, self.block.data + part * width * count, self.block.data)
        for k in range(count):
            self.append_line(self.block.data + k * width)
        return 0

    cdef int extend_sparse(self, const double* weights, int64_t limit) except -1 nogil:
        cdef int64_t k, count, width = self.members.size, batch = min(width, max(16, SPARSE_BLOCK // width))
        cdef const int64_t* starts
        cdef Extension job
        self.member_columns.take(self.columns, width - self.size(), self.members.data + self.size())
        while self.all_rows.size < self.columns.n_rows():
            self.all_rows.append(self.all_rows.size)
        self.member_rows.clear()
        self.member_rows.transpose(self.member_columns, self.all_rows.size, self.all_rows.data)
        cdef double row_size = 8 + self.member_rows.entries() / <double>self.all_rows.size

        self.block.reset(batch * width)
        while self.size() < width and self.values.size <= limit:
            count, starts = min(batch, width - self.size()), self.member_columns.lines.starts + self.size()
            job = Extension(
                &self.member_columns.lines, &self.member_rows.lines, NULL, weights, self.size(), count, width,
                self.block.data, NULL,
            )
            run(multiply_sparse, &job, share(count, (starts[count] - starts[0]) * row_size, self.columns.threads, starts))
            for k in range(count):
                self.append_line(self.block.data + k * width)
            poll()
        self.density = 2.0 * self.values.size / self.size() / self.size()
        return 0

    cdef int append_line(self, const double* line) except -1 nogil:
        cdef int64_t j, k = self.size(), end = self.values.size, start = end
        self.values.resize(start + k)
        if not self.columns.is_dense():
            self.positions.resize(start + k)
            for j in range(k):
                if line[j] != 0:
                    self.values.data[end], self.positions.data[end] = line[j], j
                    end += 1
        if self.columns.is_dense() or 3 * (end - start) > k:
            memcpy(self.values.data + start, line, k * sizeof(double))
            end = start + k
        self.values.size, self.positions.size = end, min(end, self.positions.size)
        self.starts.append(end)
        self.full_lines = Lines(self.values.data, NULL, self.starts.data, k + 1, k + 1, FLOAT64, DENSE)
        self.sparse_lines = Lines(self.values.data, self.positions.data, self.starts.data, k + 1, k + 1, FLOAT64, INT32)
        return 0


cdef inline bint is_full(Gram gram, int64_t k) noexcept nogil:
    return gram.starts.data[k + 1] - gram.starts.data[k] == k
