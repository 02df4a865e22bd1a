"""The outer loop: solve on a few packed columns, look at all of X, admit the columns that want to move, and repeat.

X is read only here, for Xᵀ slope and to take columns.
"""

cimport cython
from libc.math cimport frexp, sqrt

from talweg._core.engine.coordinates cimport CoordinateFinder
from talweg._core.engine.coupled cimport CoupledHessian
from talweg._core.engine.hessian cimport ColumnHessian
from talweg._core.engine.newton cimport CONVERGED, NO_MINIMUM, OUT_OF_STEPS
from talweg._core.matrix.selection cimport Selection
from talweg._core.matrix.stacked cimport StackedColumns
from talweg._core.objectives.risk cimport Risk

cdef double ADMITTED_PRESSURE = 0.8  # packing a column that may be needed is cheaper than another pass
cdef double FORESEEN_PRESSURE = 0.9  # of a gradient carried on along the path
cdef int GRADES = 256


@cython.final
cdef class WorkingSet:
    def __init__(self, Matrix X, Risk risk, bint trusts_scales):
        self.gradient, self.pressures, self.candidates, self.grades = Doubles(), Doubles(), Indices(), Indices()
        self.X, self.columns = X, StackedColumns(X) if risk.width > 1 else Selection(X, self.gradient)
        self.model = Model(risk, self.columns, trusts_scales)
        finder = CoordinateFinder((CoupledHessian if risk.width > 1 else ColumnHessian)(self.model, self.columns))
        self.condenser = Condenser(finder)
        self.newton = Newton(finder, self.condenser)
        self.is_member = Buffer()
        self.is_member.zeros(X.n_columns())
        self.model.columns.reset(0)

    cdef int minimize(self, double goal) except -1 nogil:
        """As Newton.minimize, on all of X. A stale gradient may choose columns, but only a current one certifies."""
        cdef int status = CONVERGED
        cdef int64_t steps, size, count
        cdef bint is_settled = False, is_spent = False, is_met = False
        if self.gradient.size == 0:
            self.differentiate()
        while True:
            self.find_outsiders()
            if self.model.has_dual():
                self.newton.gap = self.model.gap()
                # Free columns must have been settled, and a strongly convex penalty may owe a step.
                is_met = self.newton.gap <= goal and (
                    is_settled or not (self.model.penalty.has_free_columns or self.model.penalty.is_smooth)
                )
            if self.is_current and (
                is_met or status == OUT_OF_STEPS or status == NO_MINIMUM or self.violators == 0 and is_spent
            ):
                self.admit(0)
                return status
            steps, size, count = self.newton.steps, self.model.size, self.candidates.size
            if self.model.penalty.moves_everything:
                is_settled = True
            else:
                is_settled = self.violators <= min(size // 4 + 16, self.room())
                count = min(count, self.room()) if self.violators else 0
            self.admit(count)
            if count and not self.is_current:
                self.model.differentiate()
            status = self.newton.minimize(goal, not is_settled)
            self.is_current &= self.newton.steps == steps and not self.model.penalty.has_free_columns
            # Settling free columns disturbs the others, which may be worth another round.
            is_spent = is_settled and not (
                self.model.has_dual() and self.model.penalty.has_free_columns and status == CONVERGED
                and self.newton.steps > steps and self.model.gap() > self.newton.tolerance
            )
            self.differentiate()

    cdef double gap(self) except -1 nogil:
        self.find_outsiders()
        cdef double gap = self.model.gap()
        self.admit(0)
        return gap

    cdef int differentiate(self, bint even_without_outsiders=False) except -1 nogil:
        if self.columns.is_deferred and (<Selection>self.columns).has_whole:
            pass  # the model's own product left it here
        elif not self.is_current if self.has_outsiders() else even_without_outsiders:
            self.gradient.reset(self.X.n_columns())
            self.X.multiply_transposed(self.model.risk.slope.data, self.gradient.data)
        self.is_current = True
        return 0

    cdef int find_outsiders(self, double least=ADMITTED_PRESSURE) except -1 nogil:
        """List the columns outside the set that are under pressure at the end of the model's, the worst first."""
        cdef int64_t c, count = 0, size = self.model.size
        if self.model.penalty.moves_everything:
            least = -1
        self.candidates.size = self.violators = 0
        if self.has_outsiders():
            self.model.penalty.screen(self.gradient.size, self.gradient.data, least, self.candidates)
        for c in range(self.candidates.size):
            self.candidates.data[count] = self.candidates.data[c]
            count += not self.is_member.memory[self.candidates.data[c]]
        self.candidates.size = count
        self.list_outsiders()
        if count == 0:
            return 0
        self.pressures.reset(size + count)
        self.grades.reset(count)
        self.model.penalty.pressures(
            self.model.with_outsiders(), self.model.coef.data, self.model.gradient.data, self.pressures.data
        )
        for c in range(count):
            self.violators += not self.pressures.data[size + c] <= 1
            self.grades.data[c] = grade(self.pressures.data[size + c])
        # Sweeps keep this order, and converge faster when broad columns come before narrow ones.
        self.candidates.sort_by(self.grades.data, GRADES)
        return self.list_outsiders()

    cdef int list_outsiders(self) except -1 nogil:
        cdef int64_t c, size = self.model.size
        self.model.columns.resize(size + self.candidates.size)
        self.model.gradient.resize(size + self.candidates.size)
        self.model.coef.pad(size + self.candidates.size)
        for c in range(self.candidates.size):
            self.model.columns.data[size + c] = self.candidates.data[c]
            self.model.gradient.data[size + c] = self.gradient.data[self.candidates.data[c]]
        return 0

    cdef int64_t room(self) noexcept nogil:
        """How many columns to admit at once. Dense ones are dear to keep, and most follow a few of their neighbours."""
        cdef int64_t k, support = 0
        cdef double least, p = self.X.n_columns()
        if self.columns.is_dense():  # if it is tall, as many as make a Gram matrix that costs a few passes
            least = max(32 + p / 16, min(sqrt(100 * p), self.model.risk.n / (16.0 * self.model.risk.width)))
        else:  # short rows make a Gram matrix cheap, so long as it is small
            least = 32 + sqrt(self.X.entries()) * (1.2 if self.X.entries() > 40 * self.model.risk.n else 0.5)
        for k in range(self.model.size):
            support += self.model.coef.data[k] != 0
        return max(<int64_t>min(least, 16.0 + self.X.n_rows()), support if self.columns.is_dense() else 3 * support)

    cdef int admit(self, int64_t count) except -1 nogil:
        """Take in the first outsiders, and forget the rest."""
        cdef const int32_t* columns = self.model.columns.data + self.model.size
        cdef int64_t c
        for c in range(count):
            self.is_member.memory[columns[c]] = True
        self.columns.take(self.X, count, columns)
        return self.model.fit_to_matrix()

    cdef int admit_candidates(self) except -1 nogil:
        self.find_outsiders(FORESEEN_PRESSURE)
        return self.admit(min(self.candidates.size, self.room()))

    cdef int admit_all(self) except -1 nogil:
        cdef int32_t j
        self.differentiate()
        self.candidates.size = 0
        for j in range(self.X.n_columns()):
            if not self.is_member.memory[j]:
                self.candidates.append(j)
        self.list_outsiders()
        return self.admit(self.candidates.size)

    cdef int enrol(self, int64_t count, const int32_t* columns) except -1 nogil:
        """Take in those of these columns that are not members yet. Their gradient is left unset."""
        cdef int64_t c
        for c in range(count):
            if not self.is_member.memory[columns[c]]:
                self.model.columns.append(columns[c])
        return self.admit(self.model.columns.size - self.model.size)


cdef inline int grade(double pressure) noexcept nogil:
    """From 0 for the highest pressures, in sixteen steps for each doubling."""
    cdef int exponent
    cdef double mantissa = frexp(max(pressure, 0.5) if pressure < 32767 else 32767, &exponent)
    return GRADES - 1 - 16 * exponent - <int>(32 * mantissa - 16)
