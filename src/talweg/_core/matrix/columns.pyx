"""Some columns of a matrix, copied side by side without loss, so that each can be visited on its own."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from talweg._core.runtime.native cimport FLOAT32, INT32, ONES, Lines, Slice, Split, run, share


cdef struct Move:
    const Lines* source
    Transposition to
    int64_t* cursors  # where each new column's next entry goes; when transposing, a set for each part


cdef inline Move plan(Matrix source, int64_t count, const int32_t* chosen) noexcept nogil:
    return Move(&source.lines, Transposition(count, chosen, NULL, NULL, NULL, NULL, NULL), NULL)


cdef inline int64_t value_size(const Lines* lines) noexcept nogil:
    return 0 if lines.value_type == ONES else 4 if lines.value_type == FLOAT32 else 8


cdef void copy_lines(void* job, Slice* slice) noexcept nogil:
    cdef Move* move = <Move*>job
    cdef const Lines* source = move.source
    cdef int64_t c, i, start, size, to, width = value_size(source)
    for c in range(slice.first, slice.last):
        start, to, size = source.starts[move.to.chosen[c]], move.cursors[c], move.cursors[c + 1] - move.cursors[c]
        memcpy(<char*>move.to.values + to * width, <const char*>source.values + start * width, size * width)
        if source.position_type == INT32:
            memcpy(move.to.positions + to, <const int32_t*>source.positions + start, size * sizeof(int32_t))
        elif source.position_type != DENSE:
            for i in range(size):
                move.to.positions[to + i] = <int32_t>(<const int64_t*>source.positions)[start + i]


cdef void transpose_dense(void* job, Slice* slice) noexcept nogil:
    cdef Move* move = <Move*>job
    kernels_for(move.source).transpose(move.source, slice.first, slice.last, &move.to)


cdef void count_hits(void* job, Slice* slice) noexcept nogil:
    cdef Move* move = <Move*>job
    cdef int64_t* counts = move.cursors + slice.part * move.to.count
    kernels_for(move.source).count_hits(move.source, slice.first, slice.last, &move.to, counts)


cdef void move_hits(void* job, Slice* slice) noexcept nogil:
    cdef Move* move = <Move*>job
    cdef int64_t* cursors = move.cursors + slice.part * move.to.count
    kernels_for(move.source).move_hits(move.source, slice.first, slice.last, &move.to, cursors)


cdef class Columns(Matrix):
    def __init__(self, Matrix like):
        """Start with no columns, ready for those of the given matrix."""
        self.values, self.is_chosen, self.hits = Buffer(), Buffer(), Buffer()
        self.positions, self.rank, self.starts, self.cursors = Indices(), Indices(), Offsets(), Offsets()
        self.threads = like.threads
        self.lines.length = like.n_rows()
        self.lines.value_type = like.lines.value_type
        self.lines.position_type = DENSE if like.lines.position_type == DENSE else INT32
        self.clear()

    cdef int64_t line(self, int64_t k) noexcept nogil:
        """The one that holds column k."""
        return k

    cdef int64_t first_row(self, int64_t k) noexcept nogil:
        """Where that line begins in the column."""
        return 0

    cdef int pack(self) except -1 nogil:
        return 0

    cdef int clear(self) except -1 nogil:
        self.starts.zeros(1)
        self.lines.starts, self.lines.count = self.starts.data, 0
        self.values.size = self.positions.size = 0
        return 0

    cdef int take(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil:
        """Append the chosen columns of the source."""
        if count == 0:
            return 0
        return self.transpose(source, count, chosen) if source.by_rows else self.copy(source, count, chosen)

    cdef int copy(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil:
        """Append the chosen lines of the source."""
        cdef int64_t c, before = self.entries()
        for c in range(count):
            self.starts.append(
                self.starts.data[self.starts.size - 1]
                + source.lines.starts[chosen[c] + 1]
                - source.lines.starts[chosen[c]]
            )
        cdef Move move = plan(source, count, chosen)
        self.make_room(source, &move.to)
        move.cursors = self.starts.data + self.lines.count - count
        source.entries_read += self.entries() - before
        return run(copy_lines, &move, share(count, self.entries() - before, self.threads, move.cursors))

    cdef int transpose(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil:
        """Append a line for each chosen position of the source's lines. Its entries come out sorted.

        If the source is compressed, NULL chooses the first `count` positions.
        """
        cdef int64_t c, before = self.entries()
        self.lines.length = source.lines.count
        if not self.is_dense():
            return self.transpose_compressed(source, count, chosen)
        for c in range(count):
            self.starts.append(before + (c + 1) * self.lines.length)
        cdef Move move = plan(source, count, chosen)
        self.make_room(source, &move.to)
        move.to.values = self.values.memory + before * value_size(&self.lines)
        return run(transpose_dense, &move, source.whole_pass())

    cdef int transpose_compressed(self, Matrix source, int64_t count, const int32_t* chosen) except -1 nogil:
        cdef int64_t c, part, position, end = self.entries(), words = (source.entries() + 63) // 64
        cdef int64_t* cursor
        cdef Split split = share(words, 4 * source.entries(), min(self.threads, 1 + source.entries() // count))
        cdef Move move = plan(source, count, chosen)
        source.entries_read += source.entries()

        self.is_chosen.zeros(source.lines.length)
        self.rank.reset(source.lines.length)
        cdef char* is_chosen = self.is_chosen.memory
        cdef int32_t* rank = self.rank.data
        for c in range(count):
            position = chosen[c] if chosen else c
            is_chosen[position], rank[position] = True, c
        self.hits.reset(words * sizeof(uint64_t))
        self.cursors.zeros(split.parts * count)
        move.to.is_chosen, move.to.rank = <const uint8_t*>self.is_chosen.memory, self.rank.data
        move.to.hits, move.cursors = <uint64_t*>self.hits.memory, self.cursors.data
        run(count_hits, &move, split)

        self.starts.resize(self.lines.count + 1 + count)
        cdef int64_t* ends = self.starts.data + self.lines.count + 1
        for c in range(count):
            for part in range(split.parts):
                cursor = move.cursors + part * count + c
                cursor[0], end = end, end + cursor[0]
            ends[c] = end
        self.make_room(source, &move.to)
        return run(move_hits, &move, split)

    cdef int make_room(self, Matrix source, Transposition* to) except -1 nogil:
        """Grow to hold the lines that `starts` describes, and say where their entries go."""
        cdef int64_t old_values = self.values.size, old_positions = self.positions.size
        self.lines.starts, self.lines.count = self.starts.data, self.starts.size - 1
        cdef int64_t room = min(4 * self.entries(), source.entries())  # moving would copy, and touch fresh pages
        self.values.resize(self.entries() * value_size(&self.lines), room * value_size(&self.lines))
        self.positions.resize(0 if self.is_dense() else self.entries(), 0 if self.is_dense() else room)
        self.lines.values, self.lines.positions = self.values.memory, self.positions.data
        to.values, to.positions = self.values.memory, self.positions.data
        self.values.touch(old_values, self.threads)
        return self.positions.touch(old_positions, self.threads)


def relaid(Matrix X, const int32_t[::1] kept, bint by_rows):
    """A sparse X by columns, with only the kept ones; or, from columns and with all of them, by rows."""
    cdef Columns result = Columns(X)
    with nogil:
        if by_rows:
            result.transpose(X, X.n_rows(), NULL)
        else:
            result.take(X, kept.shape[0], &kept[0])
    result.by_rows = by_rows
    result.is_chosen, result.hits, result.rank = Buffer(), Buffer(), Indices()
    return result
