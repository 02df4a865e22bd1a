"""The weighted inner products of a growing set of columns.

Line k holds the products of member k with the members before it, so a new member only appends a line. A line is
stored in full, or by its non-zeros when they are few, as they are for one-hot data. With many dense columns the
matrix is rough: the products are in single precision, until its user forbids that.
"""

cimport cython
from libc.string cimport memcpy, memset

from talweg._core.matrix.panels cimport panel_work, suits_single
from talweg._core.runtime.native cimport (
    DENSE,
    FLOAT64,
    INT32,
    Slice,
    Split,
    Triangle,
    kernels,
    kernels_for,
    poll,
    run,
    share,
)

cdef enum:
    PROBES = 12
    PROBED_SIZE = 1000  # below which a wrong guess costs little
    SPARSE_BLOCK = 1 << 18  # entries of the lines computed at once, which stay in cache


cdef struct Extension:
    const Lines* columns
    const Lines* rows
    const int32_t* members
    const double* weights
    int first, count, width  # the new lines, and the room for each in the block
    double* block


cdef struct RowSums:
    const Lines* rows
    const double* weights
    Triangle triangle
    int64_t size  # of each part's table and room


cdef inline double* table_of(RowSums* job, int64_t part) noexcept nogil:
    return job.triangle.table + part * job.size


cdef void clear_tables(void* job, Slice* slice) noexcept nogil:
    cdef int64_t size = (<RowSums*>job).size
    memset(table_of(<RowSums*>job, slice.first), 0, (slice.last - slice.first) * size * sizeof(double))


cdef void multiply_rows(void* job, Slice* slice) noexcept nogil:
    cdef RowSums* sums = <RowSums*>job
    cdef Triangle own = sums.triangle
    own.table, own.room = table_of(sums, slice.part), own.room + slice.part * sums.size
    kernels_for(sums.rows).gram_rows(sums.rows, slice.first, slice.last, sums.weights, &own)


cdef void multiply_sparse(void* job, Slice* slice) noexcept nogil:
    """The products of some members with the new members before them."""
    cdef Extension* e = <Extension*>job
    cdef int64_t k, before
    for k in range(slice.first, slice.last):
        before = e.first + k if e.first >= 0 else e.count
        memset(e.block + k * e.width, 0, before * sizeof(double))
        kernels_for(e.columns).gram_line(e.columns, e.members[k], e.weights, e.rows, before, e.block + k * e.width)


@cython.final
cdef class Gram:
    def __init__(self, Columns columns):
        self.columns, self.new_columns, self.new_rows = columns, Columns(columns), Columns(columns)
        self.members, self.places, self.positions, self.sources = Indices(), Indices(), Indices(), Indices()
        self.sums, self.squares, self.panels, self.may_round = Doubles(), Doubles(), Panels(), columns.is_dense()
        self.values, self.block, self.crossed = Doubles(), Doubles(), Doubles()
        self.starts, self.member_starts, self.table_starts = Offsets(), Offsets(), Offsets()
        self.density, self.measured_size, self.skew = columns.is_dense(), 1, 1.25
        self.clear()

    cdef int clear(self) except -1 nogil:
        self.members.size = self.places.size = 0
        self.member_starts.zeros(1)
        return self.drop_lines()

    cdef int drop_lines(self) except -1 nogil:
        self.values.size = self.positions.size = 0
        self.panels.is_single = False
        return self.starts.zeros(1)

    cdef int forbid_rounding(self) except -1 nogil:
        self.may_round = False
        return self.clear() if self.is_rough() else 0

    cdef bint would_round(self, double width) noexcept nogil:
        return self.may_round and (self.is_rough() if self.size() else suits_single(width))

    cdef double work_to_cover(self, int64_t count, const int32_t* chosen) except -1 nogil:
        cdef int64_t c
        cdef double new, pairs, new_entries = 0, old_entries = 0, old = self.size(), n = self.columns.n_rows()
        self.places.pad(self.columns.n_columns())
        self.sources.assign(self.members.size, self.members.data)
        for c in range(count):
            if self.place(chosen[c]) < 0:
                self.sources.append(chosen[c])
        new = self.sources.size - old
        if new == 0:
            return 0
        if self.columns.is_dense():
            return panel_work(n, old, new, self.would_round(old + new))
        if self.columns.is_deferred:
            pairs = (<Selection>self.columns).census(self.sources.size, self.sources.data).pairs
            pairs -= (<Selection>self.columns).census(self.members.size, self.members.data).pairs
            return 2 * (<Selection>self.columns).source.entries() + 10 * n + 2 * pairs + 20 * new * (old + new / 2)
        for c in range(self.sources.size):
            old_entries += self.columns.size_of(self.sources.data[c]) * (c < old)
            new_entries += self.columns.size_of(self.sources.data[c]) * (c >= old)
        # To transpose the new columns, to reach each entry's row and pair it with that row's, and to store the lines.
        return (
            8 * (n + new_entries)
            + (old_entries + new_entries) * 3
            + (old_entries + new_entries / 2) * 2 * self.skew * new_entries / n
            + new * (old + new / 2)
        )

    cdef int enrol(self, int64_t count, const int32_t* chosen) except -1 nogil:
        """Make the chosen columns members. Each new one is owed a line."""
        cdef int64_t c
        self.places.pad(self.columns.n_columns())
        for c in range(count):
            if self.place(chosen[c]) < 0:
                self.members.append(chosen[c])
                self.places.data[chosen[c]] = self.members.size
        return 0

    cdef int cover(self, int64_t count, const int32_t* chosen, const double* weights, int64_t limit) except -1 nogil:
        """Enrol the columns and add their lines. If that takes more than `limit` entries, drop all and return 0."""
        self.enrol(count, chosen)
        cdef int64_t k, size = self.members.size
        for k in range(self.member_starts.size - 1, 0 if self.columns.is_deferred else size):
            self.member_starts.append(self.member_starts.data[k] + self.columns.size_of(self.members.data[k]))
        if not (self.columns.is_dense() or self.columns.is_deferred) and (
            self.size() * (size - self.size()) > min(limit, self.member_starts.data[size])
        ):
            self.drop_lines()  # as old by new members would be held in full
        if size > self.size() and self.density_at(size) * size * size / 2 <= limit:
            if self.columns.is_dense():
                self.extend_dense(weights)
            elif self.columns.is_deferred:
                self.extend_by_rows(<Selection>self.columns, weights)
            else:
                self.extend_sparse(weights, limit)
        if size == self.size():
            return 1
        self.clear()
        return 0

    cdef double rounding(self) noexcept nogil:
        """The likely bound on an entry's error, for columns of unit length."""
        return self.panels.rounding(self.columns.n_rows())

    cdef double dot(self, int64_t k, const double* vector) noexcept nogil:
        cdef const Lines* lines = &self.full_lines if self.is_full(k) else &self.sparse_lines
        return kernels_for(lines).dot(lines, k, NULL, vector)

    cdef void add(self, int64_t k, double factor, double* vector) noexcept nogil:
        cdef const Lines* lines = &self.full_lines if self.is_full(k) else &self.sparse_lines
        kernels_for(lines).add(lines, k, factor, vector)

    cdef int extend_dense(self, const double* weights) except -1 nogil:
        cdef int64_t k, first = self.size(), width = self.members.size
        cdef bint is_single = self.would_round(width)
        if self.columns.is_deferred:
            self.sources.reset(width)
            for k in range(width):
                self.sources.data[k] = (<Selection>self.columns).chosen.data[self.members.data[k]]
            (<Selection>self.columns).source.whole_pass()
            self.panels.multiply((<Selection>self.columns).source, first, width, self.sources.data, weights, is_single)
        else:
            self.panels.multiply(self.columns, first, width, self.members.data, weights, is_single)
        if not self.panels.is_in_range():
            self.may_round = False
            self.drop_lines()
            return self.extend_dense(weights)
        self.block.reset(width)
        for k in range(first, width):
            self.panels.write_line(k, self.block.data)
            self.append_measured(self.panels.sums.data[k], self.block.data)
        return 0

    cdef int extend_by_rows(self, Selection columns, const double* weights) except -1 nogil:
        """Each row adds the products of its own entries to a table of all the new lines."""
        cdef int64_t k, part, old = self.size(), width = self.members.size
        cdef Split split = columns.source.whole_pass()
        cdef double* line
        self.table_starts.zeros(old + 2)
        for k in range(old + 1, width + 1):
            self.table_starts.append(self.table_starts.data[k] + k + 1)
        cdef int64_t entries = self.table_starts.data[width + 1], size = entries + 4 * (width + 1) + 16
        split.work *= 2 + min(split.work / columns.n_rows(), width) / 2
        split.parts = min(split.parts, 1 + <int64_t>(split.work / (4 * entries)))  # each must earn its table
        self.block.reset(split.parts * size)
        columns.mark(width, self.members.data)
        cdef Triangle first_part = Triangle(
            columns.marks.data, self.table_starts.data, old, width, self.block.data, self.block.data + entries
        )
        cdef RowSums job = RowSums(&columns.source.lines, weights, first_part, size)
        run(clear_tables, &job, Split(split.parts, NULL, 0, split.parts))
        run(multiply_rows, &job, split)
        columns.unmark(width, self.members.data)
        for k in range(old + 1, width + 1):
            line = self.block.data + self.table_starts.data[k]
            for part in range(1, split.parts):
                kernels.add(k + 1, 1, line + part * size, line)
            self.append_measured(line[0], line + 1)
        self.measure_density()
        return 0

    cdef int append_measured(self, double total, double* line) except -1 nogil:
        """The line ends with the member's square."""
        self.sums.resize(self.size() + 1)
        self.squares.resize(self.size() + 1)
        self.sums.data[self.size()], self.squares.data[self.size()] = total, line[self.size()]
        return self.append_line(line)

    cdef int extend_sparse(self, const double* weights, int64_t limit) except -1 nogil:
        """Gustavson's product of each member with the rows of the new members, so only those are transposed."""
        cdef int64_t j, k, done, lines, old = self.size(), width = self.members.size, new = width - old
        cdef int64_t batch = min(new, max(16, SPARSE_BLOCK // width))
        self.new_columns.clear()
        self.new_columns.take(self.columns, new, self.members.data + old)
        self.new_rows.clear()
        self.new_rows.transpose(self.new_columns, self.columns.n_rows(), NULL)
        if self.misjudges_rows():
            return 0
        self.crossed.reset(old * new)
        self.block.reset(batch * width)
        cdef Extension job = Extension(
            &self.columns.lines, &self.new_rows.lines, self.members.data, weights, -1, new, new, self.crossed.data
        )
        run(multiply_sparse, &job, self.share_members(0, old))

        job.width, job.block = width, self.block.data + old
        while self.size() < width and self.values.size <= limit:
            done, lines = self.size() - old, min(batch, width - self.size())
            job.first, job.members = done, self.members.data + self.size()
            run(multiply_sparse, &job, self.share_members(self.size(), lines))
            for k in range(lines):
                for j in range(old):
                    self.block.data[k * width + j] = self.crossed.data[j * new + done + k]
                self.append_line(self.block.data + k * width)
            poll()
        self.measure_density()
        return 0

    cdef bint misjudges_rows(self) noexcept nogil:
        """Whether a few long rows make a first Gram matrix far dearer than was thought. That is then taken in."""
        cdef int64_t i, n = self.columns.n_rows()
        cdef double assumed = self.skew, squares = 0, mean = self.new_rows.entries() / <double>n
        if self.size() > 0 or mean < 8:
            return False
        for i in range(n):
            squares += (<double>self.new_rows.size_of(i)) ** 2
        self.skew = squares / n / mean / mean
        return self.skew > 1.5 * assumed

    cdef Split share_members(self, int64_t first, int64_t count) noexcept nogil:
        cdef const int64_t* starts = self.member_starts.data + first
        cdef double row_work = 3 + self.new_rows.entries() / <double>self.columns.n_rows()
        return share(count, (starts[count] - starts[0]) * row_work, self.columns.threads, starts)

    cdef int append_line(self, double* line) except -1 nogil:
        """The line is spoilt."""
        cdef int64_t k = self.size(), start = self.values.size, count = k
        if not self.columns.is_dense() and 3 * kernels.count_nonzero(k, line) <= k:
            self.positions.resize(start + k)
            count = kernels.compact(k, line, self.positions.data + start)
            self.positions.size = start + count
        self.values.resize(start + count)
        memcpy(self.values.data + start, line, count * sizeof(double))
        self.starts.append(start + count)
        self.full_lines = Lines(self.values.data, NULL, self.starts.data, k + 1, k + 1, FLOAT64, DENSE)
        self.sparse_lines = Lines(self.values.data, self.positions.data, self.starts.data, k + 1, k + 1, FLOAT64, INT32)
        return 0

    cdef double density_at(self, double size) noexcept nogil:
        """Expected, at this many members. A sparse Gram matrix thins out as it grows, since rarer columns join."""
        if size <= self.measured_size:
            return self.density
        return self.density * (self.measured_size / size) ** (1 - min(self.density, 1.0))

    cdef int probe_density(self, int64_t count, const int32_t* chosen, const double* weights) except -1 nogil:
        """Learn what it would be for these packed columns from a few lines, unless it is known for as many."""
        cdef int64_t c, probe, found = 0, n = self.columns.n_rows()
        if self.columns.is_dense() or count < max(PROBED_SIZE, 1.25 * self.measured_size):
            return 0
        self.crossed.reset(self.columns.n_columns())
        for probe in range(PROBES):
            self.block.zeros(n)
            kernels_for(&self.columns.lines).add_weighted(
                &self.columns.lines, chosen[(2 * probe + 1) * count // (2 * PROBES)], 1, weights, self.block.data
            )
            self.columns.multiply_transposed(self.block.data, self.crossed.data)
            for c in range(count):
                found += self.crossed.data[chosen[c]] != 0
        self.density, self.measured_size = found / <double>(PROBES * count), count
        return 0

    cdef void measure_density(self) noexcept nogil:
        self.density, self.measured_size = 2.0 * self.values.size / self.size() / self.size(), self.size()
