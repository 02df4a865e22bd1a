cimport cython
from libc.stdint cimport int32_t, int64_t

from talweg._core.matrix.columns cimport Columns
from talweg._core.matrix.panels cimport Panels
from talweg._core.matrix.selection cimport Selection
from talweg._core.runtime.buffers cimport Doubles, Indices, Offsets
from talweg._core.runtime.native cimport Lines, Split


@cython.final
cdef class Gram:
    cdef Columns columns, new_columns, new_rows
    cdef Indices members, places, positions, sources
    cdef Offsets starts, member_starts, table_starts
    cdef Doubles values, block, crossed
    cdef Doubles sums, squares  # of each member, if the columns were not packed when it joined
    cdef Lines full_lines, sparse_lines
    cdef Panels panels
    cdef bint may_round
    cdef double density, measured_size
    cdef double skew  # the mean square of the rows' lengths over their squared mean

    cdef int clear(self) except -1 nogil
    cdef int forbid_rounding(self) except -1 nogil
    cdef double work_to_cover(self, int64_t count, const int32_t* chosen) except -1 nogil
    cdef int enrol(self, int64_t count, const int32_t* chosen) except -1 nogil
    cdef int cover(self, int64_t count, const int32_t* chosen, const double* weights, int64_t limit) except -1 nogil
    cdef double rounding(self) noexcept nogil
    cdef double dot(self, int64_t k, const double* vector) noexcept nogil
    cdef void add(self, int64_t k, double factor, double* vector) noexcept nogil

    cdef int drop_lines(self) except -1 nogil
    cdef bint would_round(self, double width) noexcept nogil
    cdef int extend_dense(self, const double* weights) except -1 nogil
    cdef int extend_by_rows(self, Selection columns, const double* weights) except -1 nogil
    cdef int extend_sparse(self, const double* weights, int64_t limit) except -1 nogil
    cdef bint misjudges_rows(self) noexcept nogil
    cdef Split share_members(self, int64_t first, int64_t count) noexcept nogil
    cdef int append_measured(self, double total, double* line) except -1 nogil
    cdef int append_line(self, double* line) except -1 nogil
    cdef double density_at(self, double size) noexcept nogil
    cdef int probe_density(self, int64_t count, const int32_t* chosen, const double* weights) except -1 nogil
    cdef void measure_density(self) noexcept nogil

    cdef inline bint is_rough(self) noexcept nogil:
        return self.panels.is_single

    cdef inline bint is_full(self, int64_t k) noexcept nogil:
        return self.starts.data[k + 1] - self.starts.data[k] == k

    cdef inline int64_t work(self, int64_t k) noexcept nogil:
        """Of one `dot` and one `add`."""
        return k // 2 if self.is_full(k) else 2 * (self.starts.data[k + 1] - self.starts.data[k])

    cdef inline int64_t size(self) noexcept nogil:
        return self.starts.size - 1

    cdef inline int64_t place(self, int64_t column) noexcept nogil:
        """The line that belongs to a column, or -1."""
        return self.places.data[column] - 1
