"""The outer loop: solve on a few packed columns, look at all of X, admit the columns that want to move, and repeat.

X is read only here, for Xᵀ slope and to take columns.
"""

cimport cython
from libc.math cimport frexp, sqrt
from libc.string cimport memset

from talweg._core.engine.coordinates cimport CoordinateFinder
from talweg._core.engine.newton cimport CONVERGED, OUT_OF_STEPS
from talweg._core.objectives.risk cimport Risk

cdef double ADMITTED_PRESSURE = 0.8  # packing a column that may be needed is cheaper than another pass

cdef enum:
    GRADES = 256


@cython.final
cdef class WorkingSet:
    def __init__(self, Matrix X, Risk risk, double null_objective, bint trusts_scales):
        self.X, self.columns = X, Columns(X)
        self.model = Model(risk, self.columns, null_objective, trusts_scales)
        self.newton = Newton(CoordinateFinder(self.model, self.columns))
        self.gradient, self.is_member, self.candidates, self.grades = Doubles(), Buffer(), Indices(), Indices()
        self.is_member.zeros(X.n_columns())
        self.model.columns.reset(0)

    cdef int minimize(self, double goal) except -1 nogil:
        """As Newton.minimize, but on all of X. A stale gradient may choose columns, but only a current one certifies."""
        cdef int status = CONVERGED
        cdef int64_t steps, size
        cdef double gap
        cdef bint is_settled = False
        if self.gradient.size == 0 or self.model.penalty.is_smooth and self.model.coef.size < self.gradient.size:
            self.differentiate()
        while True:
            self.find_outsiders()
            if self.model.penalty.is_smooth:
                self.admit(self.candidates.size)
                self.is_current = False
                return self.newton.minimize(goal)
            gap = self.newton.gap = self.model.gap()
            if self.is_current and (
                gap <= goal or status == OUT_OF_STEPS or self.violators == 0 and (is_settled or status != CONVERGED)
            ):
                self.admit(0)
                return status
            is_settled = self.violators <= min(self.model.coef.size // 4 + 16, self.room())
            steps, size = self.newton.steps, self.model.coef.size
            self.admit(min(self.candidates.size, self.room()) if self.violators else 0)
            if not self.is_current and self.model.coef.size > size:
                self.model.differentiate()
            status = self.newton.minimize(goal, not is_settled)
            self.is_current &= self.newton.steps == steps
            self.differentiate()

    cdef int differentiate(self) except -1 nogil:
        if not self.is_current and (self.model.coef.size < self.X.n_columns() or self.gradient.size == 0):
            self.gradient.reset(self.X.n_columns())
            self.X.multiply_transposed(self.model.risk.slope.data, self.gradient.data)
        self.is_current = True
        return 0

    cdef int find_outsiders(self) except -1 nogil:
        """List the columns outside the set that are under pressure at the end of the model's, the worst first."""
        cdef int64_t starts[GRADES + 1]
        cdef int64_t c, j, count = 0, size = self.model.coef.size
        cdef double pressure
        self.candidates.size = self.violators = 0
        self.model.penalty.screen(
            self.gradient.size,
            self.gradient.data,
            -1 if self.model.penalty.is_smooth else ADMITTED_PRESSURE,
            self.candidates,
        )
        self.grades.reset(self.candidates.size)
        memset(starts, 0, sizeof(starts))
        for c in range(self.candidates.size):
            j = self.candidates.data[c]
            if not self.is_member.memory[j]:
                pressure = self.model.penalty.pressure(j, self.gradient.data[j])
                self.violators += not pressure <= 1
                self.candidates.data[count], self.grades.data[count] = j, grade(pressure)
                starts[self.grades.data[count] + 1] += 1
                count += 1
        self.candidates.size = count

        # A counting sort. Sweeps keep this order, and converge faster when broad columns precede narrow ones.
        for c in range(GRADES):
            starts[c + 1] += starts[c]
        self.model.columns.resize(size + count)
        self.model.gradient.resize(size + count)
        for c in range(count):
            j = size + starts[self.grades.data[c]]
            starts[self.grades.data[c]] += 1
            self.model.columns.data[j] = self.candidates.data[c]
            self.model.gradient.data[j] = self.gradient.data[self.candidates.data[c]]
        return 0

    cdef int64_t room(self) noexcept nogil:
        """How many columns to admit at once. Dense ones are dear to keep, and most follow a few of their neighbours."""
        cdef int64_t k, support = 0
        cdef double least = 32 + self.X.n_columns() / 16 if self.columns.is_dense() else 32 + 2 * sqrt(self.X.entries())
        for k in range(self.model.coef.size):
            support += self.model.coef.data[k] != 0
        return max(<int64_t>min(least, 16.0 + self.X.n_rows()), support if self.columns.is_dense() else 3 * support)

    cdef int admit(self, int64_t count) except -1 nogil:
        """Take in the first outsiders, and forget the rest."""
        cdef const int32_t* columns = self.model.columns.data + self.model.coef.size
        cdef int64_t c
        for c in range(count):
            self.is_member.memory[columns[c]] = True
        self.columns.take(self.X, count, columns)
        return self.model.fit_to_matrix()

    cdef int enrol(self, int64_t count, const int32_t* columns) except -1 nogil:
        """Take in those of these columns that are not members yet. Their gradient is left unset."""
        cdef int64_t c
        for c in range(count):
            if not self.is_member.memory[columns[c]]:
                self.model.columns.append(columns[c])
        return self.admit(self.model.columns.size - self.model.coef.size)


cdef inline int grade(double pressure) noexcept nogil:
    """From 0 for the highest pressures, in sixteen steps for each doubling."""
    cdef int exponent
    cdef double mantissa = frexp(max(pressure, 0.5) if pressure < 32767 else 32767, &exponent)
    return GRADES - 1 - 16 * exponent - <int>(32 * mantissa - 16)
