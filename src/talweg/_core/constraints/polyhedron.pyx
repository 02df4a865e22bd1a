"""The nearest point with A x <= b, by the dual active-set method of Goldfarb and Idnani (1983).

The active rows are kept as Q R, with Q orthonormal. x is always the projection onto their intersection, with
multipliers that are not negative, and each step brings in the most violated row. The active set is kept from one
projection to the next, since a solver's iterates soon stop changing it.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, hypot
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from talweg._core.constraints.sets cimport Projection
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.runtime.buffers cimport Doubles, Indices
from talweg._core.runtime.native cimport kernels, kernels_for, poll
from talweg._core.runtime.norm cimport norm

cdef double DEPENDENT = 1e-12  # a unit row this close to the span of the active ones lies in it
cdef double CONSISTENT = 1e-12  # dependent rows whose bounds differ by less, relatively, do not contradict each other


@cython.final
cdef class Polyhedron(Projection):
    """A is stored by rows, of length 1."""

    cdef Matrix A
    cdef const double[::1] b
    cdef int64_t size
    cdef Indices active, is_settled  # a row is settled if it is active, or implied by those that are
    cdef Doubles basis, triangle  # the columns of Q; those of R, each down to its diagonal
    cdef Doubles multipliers, shares, excess, normal

    def __init__(self, Matrix A, const double[::1] b):
        self.A, self.b, self.size = A, b, A.n_columns()
        self.active, self.is_settled, self.basis, self.triangle = Indices(), Indices(), Doubles(), Doubles()
        self.multipliers, self.shares, self.excess, self.normal = Doubles(), Doubles(), Doubles(), Doubles()
        self.excess.reset(b.shape[0])

    cdef inline double* axis(self, int64_t k) noexcept nogil:
        return self.basis.data + k * self.size

    cdef inline double* column(self, int64_t k) noexcept nogil:
        return self.triangle.data + k * (k + 1) // 2

    cdef int project(self, int64_t size, double* x) except -1 nogil:
        cdef int64_t row
        cdef double reach = norm(size, x)
        if not reach < INFINITY:
            return False
        self.resume(x)
        for _ in range(100 * (self.b.shape[0] + 1)):
            row = self.most_violated(x, reach + norm(size, x))
            if row < 0:
                return self.active.size > 0
            self.enforce(row, x)
            poll()
        raise ValueError("the rows of A are too close to dependent to project onto A @ x <= b")

    cdef int resume(self, double* x) except -1 nogil:
        """Project onto the last active set, less the rows that would pull x outwards."""
        cdef int64_t k, count
        cdef bint is_valid = False
        while not is_valid:
            count = self.active.size
            self.shares.reset(count)
            for k in range(count):  # the coordinates of the intersection
                self.shares.data[k] = (
                    self.b[self.active.data[k]] - kernels.dot(k, self.column(k), self.shares.data)
                ) / self.column(k)[k]
            for k in range(count):
                self.shares.data[k] = kernels.dot(self.size, self.axis(k), x) - self.shares.data[k]
            self.solve(self.shares.data, self.multipliers)
            for k in reversed(range(count)):
                if self.multipliers.data[k] < 0:
                    self.drop(k)
                    poll()
            is_valid = count == self.active.size
        for k in range(count):
            kernels.add(self.size, -self.shares.data[k], self.axis(k), x)
        return self.settle()

    cdef int settle(self) except -1 nogil:
        cdef int64_t k
        self.is_settled.zeros(self.b.shape[0])
        for k in range(self.active.size):
            self.is_settled.data[self.active.data[k]] = True
        return 0

    cdef int solve(self, const double* vector, Doubles out) except -1 nogil:
        """out = R⁻¹ vector"""
        cdef int64_t k
        out.assign(self.active.size, vector)
        for k in reversed(range(out.size)):
            out.data[k] /= self.column(k)[k]
            kernels.add(k, -out.data[k], self.column(k), out.data)
        return 0

    cdef int64_t most_violated(self, const double* x, double reach) except -2 nogil:
        cdef int64_t i, row = -1
        cdef double worst = 0
        cdef double* excess = self.excess.data
        self.A.multiply(x, excess)
        for i in range(self.b.shape[0]):
            excess[i] -= self.b[i]
            if excess[i] > max(worst, DBL_EPSILON * reach) and not self.is_settled.data[i]:
                row, worst = i, excess[i]
        return row

    cdef int enforce(self, int64_t row, double* x) except -1 nogil:
        """Raise the row's multiplier until x meets it, dropping each active row whose multiplier reaches zero."""
        cdef int64_t k, count, blocking
        cdef double distance, step, noise, multiplier = 0, excess = self.excess.data[row]
        while True:
            count, distance = self.active.size, self.split(row)
            if distance == 0 and multiplier == 0 and self.is_implied(row):
                self.is_settled.data[row] = True
                return 0
            step, blocking = excess / (distance * distance) if distance else INFINITY, -1
            noise = 0 if distance else DEPENDENT * kernels.largest(count, self.shares.data)
            for k in range(count):
                if self.shares.data[k] > noise and self.multipliers.data[k] < step * self.shares.data[k]:
                    step, blocking = max(self.multipliers.data[k], 0.0) / self.shares.data[k], k
            if step == INFINITY:
                with gil:
                    raise ValueError("the set is empty: no x satisfies A @ x <= b")
            if distance:
                kernels.add(self.size, -step, self.normal.data, x)
            kernels.add(count, -step, self.shares.data, self.multipliers.data)
            multiplier += step
            excess -= step * distance * distance
            if blocking < 0:
                return self.admit(row, distance, multiplier)
            self.drop(blocking)
            self.settle()
            poll()

    cdef double split(self, int64_t row) except -1 nogil:
        """Write the row as `shares` of the active rows plus a `normal` to them, and return the normal's length.

        Its coordinates in Q are left in the next column of R.
        """
        cdef int64_t k, count = self.active.size
        cdef double overlap, before, distance = 1
        self.normal.zeros(self.size)
        kernels_for(&self.A.lines).add(&self.A.lines, row, 1, self.normal.data)
        self.triangle.resize(count * (count + 1) // 2)
        self.triangle.pad(self.triangle.size + count + 1)
        for _ in range(2):  # Gram-Schmidt, again if much cancelled
            for k in range(count):
                overlap = kernels.dot(self.size, self.axis(k), self.normal.data)
                kernels.add(self.size, -overlap, self.axis(k), self.normal.data)
                self.column(count)[k] += overlap
            before, distance = distance, norm(self.size, self.normal.data)
            if distance > before / 2:
                break
        self.solve(self.column(count), self.shares)
        return distance if distance > DEPENDENT and count < self.size else 0

    cdef bint is_implied(self, int64_t row) noexcept nogil:
        """Whether a dependent row holds wherever the active ones are tight, so that only rounding violates it."""
        cdef int64_t k
        cdef double level = 0, largest = 0
        for k in range(self.active.size):
            level += self.shares.data[k] * self.b[self.active.data[k]]
            largest = max(largest, fabs(self.b[self.active.data[k]]))
        return level - self.b[row] <= CONSISTENT * largest * kernels.largest(self.active.size, self.shares.data)

    cdef int admit(self, int64_t row, double distance, double multiplier) except -1 nogil:
        cdef int64_t count = self.active.size
        self.basis.resize(count * self.size)
        self.basis.pad((count + 1) * self.size)
        kernels.add(self.size, 1 / distance, self.normal.data, self.axis(count))
        self.column(count)[count] = distance
        self.is_settled.data[row] = True
        self.multipliers.append(multiplier)
        return self.active.append(row)

    cdef void drop(self, int64_t dropped) noexcept nogil:
        """Remove a column of R, and make it triangular again by Givens rotations."""
        cdef int64_t k, j, last = self.active.size - 1
        cdef double c, s, length
        for k in range(dropped, last):
            c, s = self.column(k + 1)[k], self.column(k + 1)[k + 1]
            length = hypot(c, s)
            c, s = c / length, s / length
            for j in range(k + 1, last + 1):
                rotate(1, self.column(j) + k, self.column(j) + k + 1, c, s)
            rotate(self.size, self.axis(k), self.axis(k + 1), c, s)
            memcpy(self.column(k), self.column(k + 1), (k + 1) * sizeof(double))
            self.active.data[k], self.multipliers.data[k] = self.active.data[k + 1], self.multipliers.data[k + 1]
        self.active.size = self.multipliers.size = last


cdef inline void rotate(int64_t size, double* x, double* y, double c, double s) noexcept nogil:
    cdef int64_t j
    for j in range(size):
        x[j], y[j] = c * x[j] + s * y[j], c * y[j] - s * x[j]
