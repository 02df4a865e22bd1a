"""The rows of a matrix in any order, as doubles, with some columns centred on the way."""

import numpy as np

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from talweg._core.runtime.native cimport DENSE, kernels, poll, prefetch

cdef enum:
    WORK_BETWEEN_POLLS = 1 << 18


@cython.final
cdef class Rows:
    """Serves one thread. `centres` are subtracted from `columns`, which makes those dense."""

    def __init__(self, Matrix matrix not None, columns=(), centres=()):
        if not matrix.by_rows:
            raise ValueError("The matrix must be stored by rows")
        self.matrix, self.lines, self.n_centred = matrix, &matrix.lines, len(columns)
        self.positions, self.merged_positions, self.slots = Indices(), Indices(), Indices()
        self.values, self.merged_values, self.centres = Doubles(), Doubles(), Doubles()
        cdef int64_t slot, longest = 1, k
        for k in range(self.lines.count):
            longest = max(longest, self.lines.starts[k + 1] - self.lines.starts[k])
        self.positions.reset(longest)
        self.values.reset(longest)
        if not self.n_centred:
            return
        self.merged_positions.reset(longest + self.n_centred + 1)
        self.merged_values.reset(longest + self.n_centred + 1)
        cdef bint is_dense = self.lines.position_type == DENSE
        self.centres.zeros(self.lines.length if is_dense else self.n_centred)
        self.slots.zeros(self.lines.length)  # one more than a centred column's place in the row
        for slot in range(self.n_centred):
            k = columns[slot]
            if not 0 <= k < self.lines.length:
                raise ValueError(f"There is no column {k}")
            self.centres.data[k if is_dense else slot] = -centres[slot]
            self.slots.data[k], self.merged_positions.data[slot] = slot + 1, k

    cdef int check(self, const int64_t[::1] order) except -1:
        cdef int64_t t
        for t in range(order.shape[0]):
            if not 0 <= order[t] < self.lines.count:
                raise ValueError(f"There is no row {order[t]}")
        return 0

    cdef int fetch(self, int64_t k, Row* row) except -1 nogil:
        """The row lasts until the next call."""
        steps_of(kernels).unpack(self.lines, k, self.positions.data, self.values.data, row)
        if self.n_centred:
            self.centre(row)
        self.work += row.size + 16
        if self.work > WORK_BETWEEN_POLLS:
            self.work = 0
            poll()
        return 0

    cdef void centre(self, Row* row) noexcept nogil:
        cdef double* values = self.merged_values.data
        cdef int32_t* positions = self.merged_positions.data
        cdef const double* centres = self.centres.data
        cdef const int32_t* slots = self.slots.data
        cdef int64_t i, slot, size = self.n_centred
        if row.positions == NULL:
            for i in range(row.size):
                values[i] = row.values[i] + centres[i]
        else:
            memcpy(values, centres, size * sizeof(double))
            for i in range(row.size):
                slot = slots[row.positions[i]]
                if slot:
                    values[slot - 1] += row.values[i]
                else:
                    positions[size], values[size] = row.positions[i], row.values[i]
                    size += 1
            row.size, row.positions = size, positions
        row.values = values

    cdef int expect(self, const int64_t[::1] order, const double* columns, int width) except -1:
        """Announce a visit to each of these rows in turn, by a pass that keeps `width` numbers for each column."""
        self.check(order)
        start_scout(&self.scout, self.lines, &order[0] if order.shape[0] else NULL, order.shape[0], columns, width)
        return 0

    cdef int visit(self, int64_t k, Row* row) except -1 nogil:
        """Fetch the next of those rows. A dot with it moves the scout on."""
        self.fetch(k, row)
        row.scout, row.groups = &self.scout, count_groups(self.lines.starts[k + 1] - self.lines.starts[k])
        return 0

    def tally(self, const double[::1] weights, double[:, ::1] sums, double total):
        """Add each column's non-zeros to its row of `sums`, and return `total` plus the weights.

        The four sums are the weight, the first value seen, and the weighted sum and sum of squares of the differences
        from that value. Differences keep the spread of a column whose mean dwarfs it.
        """
        if weights.shape[0] != self.lines.count or sums.shape[0] != self.lines.length or sums.shape[1] != 4:
            raise ValueError("The weights or the sums do not match the matrix")
        cdef Row row
        cdef int64_t k, i
        cdef double weight, x
        cdef double* column
        with nogil:
            for k in range(self.lines.count):
                weight = weights[k]
                if weight == 0:
                    continue
                total += weight
                self.fetch(k, &row)
                for i in range(row.size):
                    x, column = row.values[i], &sums[column_of(&row, i), 0]
                    if row.positions and i + 16 < row.size:
                        prefetch(&sums[row.positions[i + 16], 0])
                    if x != 0:
                        column[1] += x * (column[0] == 0)
                        x -= column[1]
                        column[0] += weight
                        column[2] += weight * x
                        column[3] += weight * x * x
        return total

    def totals(self, const double[::1] weights):
        """The weighted sums over the rows of their squared lengths, and of their numbers of non-zeros."""
        if weights.shape[0] != self.lines.count:
            raise ValueError("The weights do not match the matrix")
        cdef Row row
        cdef int64_t k
        cdef double squares = 0, entries = 0
        with nogil:
            for k in range(self.lines.count):
                if weights[k] == 0:
                    continue
                self.fetch(k, &row)
                squares += weights[k] * kernels.dot(row.size, row.values, row.values)
                entries += weights[k] * steps_of(kernels).count_nonzero(&row)
        return squares, entries

    def entries(self, const int64_t[::1] order):
        """The columns and the values of these rows' non-zeros."""
        self.check(order)
        cdef Indices columns = Indices()
        cdef Doubles values = Doubles()
        cdef Row row
        cdef int64_t t, i
        for t in range(order.shape[0]):
            self.fetch(order[t], &row)
            for i in range(row.size):
                if row.values[i] != 0:
                    columns.append(column_of(&row, i))
                    values.append(row.values[i])
        if not values.size:
            return np.empty(0, np.int32), np.empty(0)
        return np.array(<int32_t[:columns.size]>columns.data), np.array(<double[:values.size]>values.data)

    def gram_product(self, const int64_t[::1] order, const double[::1] vector):
        """Xᵀ X vector, for these rows of X."""
        if vector.shape[0] != self.lines.length:
            raise ValueError("The vector does not match the matrix")
        self.check(order)
        result = np.zeros(self.lines.length)
        cdef double[::1] out = result
        cdef Row row
        cdef int64_t t, i
        cdef double score
        with nogil:
            for t in range(order.shape[0]):
                self.fetch(order[t], &row)
                score = 0
                for i in range(row.size):
                    score += row.values[i] * vector[column_of(&row, i)]
                for i in range(row.size):
                    out[column_of(&row, i)] += score * row.values[i]
        return result

    def squares(self, const double[::1] factors):
        """For each row, the sum of its squared entries times their columns' factors, which may be None."""
        if factors is not None and factors.shape[0] != self.lines.length:
            raise ValueError("The factors do not match the matrix")
        result = np.empty(self.lines.count)
        cdef double[::1] out = result
        cdef Row row
        cdef int64_t k, i
        cdef double total
        with nogil:
            for k in range(self.lines.count):
                self.fetch(k, &row)
                total = kernels.dot(row.size, row.values, row.values) if factors is None else 0
                for i in range(0 if factors is None else row.size):
                    total += row.values[i] * factors[column_of(&row, i)] * row.values[i]
                out[k] = total
        return result


def measure_columns(const double[:, ::1] sums, double total, double factor, double least):
    """From the sums of `tally`: each column's stiffness, and the columns that are over half full.

    The stiffness is `factor` times the mean square of the non-zeros, and no less than `least`.
    """
    result = np.empty(sums.shape[0])
    cdef double[::1] out = result
    cdef Indices full = Indices()
    cdef int64_t j
    cdef double square
    with nogil:
        for j in range(sums.shape[0]):
            square = (sums[j, 3] + 2 * sums[j, 1] * sums[j, 2]) / (sums[j, 0] + 1e-300) + sums[j, 1] * sums[j, 1]
            out[j] = max(factor * square, least)
            if 2 * sums[j, 0] > total:
                full.append(j)
    return result, np.array([full.data[j] for j in range(full.size)], np.int64)


def shuffle(int64_t[::1] order, uint64_t seed):
    """Fisher and Yates's shuffle, on the SplitMix64 generator. The same on every machine. Returns the next seed."""
    cdef int64_t i, j
    cdef uint64_t bits
    with nogil:
        for i in range(1, order.shape[0]):
            seed += 0x9E3779B97F4A7C15ULL
            bits = (seed ^ (seed >> 30)) * 0xBF58476D1CE4E5B9ULL
            bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
            j = min(<int64_t>(<int64_t>(bits >> 11) * (1.0 / (1LL << 53)) * (i + 1)), i)
            order[i], order[j] = order[j], order[i]
            if i & 0xFFFFF == 0:
                poll()
    return seed
