"""Newton steps by coordinate descent, and the choice of what else to spend on them.

Sweeps start on the columns themselves. A Gram matrix makes them cheaper, and a solve on the support ends them, but
each has a price and the number of sweeps to come is unknown. So each is bought once the sweeps that it would have
saved have cost as much as it does, which is never worse than twice the best choice.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from talweg._core.engine.blocks cimport BlockDescent
from talweg._core.engine.hessian cimport UPDATE_WORK
from talweg._core.engine.model cimport memory_limit

cdef int MAX_SWEEPS = 1000
cdef double SURE_SWEEPS = 4  # that any model is likely to need still
cdef double ACTIVE_PRESSURE = 0.85  # a zero coefficient nearer than this to moving takes part


@cython.final
cdef class CoordinateFinder(StepFinder):
    def __init__(self, ColumnHessian hessian):
        self.model, self.gram, self.pressures = hessian.model, Gram(hessian.columns), Doubles()
        self.column_hessian, self.gram_hessian = hessian, GramHessian(self.model, self.gram)
        self.descent = self.coordinate_descent = Descent(self.model)
        self.support = SupportSolver(self.descent, self.gram)

    cdef int find(self, double reduction) except -1 nogil:
        cdef int64_t a, sweeps = 0
        cdef double before, moved = 0, left = INFINITY, goal = 0, spent = 0, price = 0, saved = 0
        if not self.model.risk.loss.is_quadratic:
            self.gram.clear()
        self.choose_descent()
        self.choose_active()
        self.model.step.zeros(self.model.size)
        if self.descent.active.size == 0:
            return True
        self.descent.begin()
        self.descent.use(self.column_hessian)
        self.uses_gram, self.column_work = False, self.descent.work
        self.gram_work = self.column_hessian.gram_work(self.gram, self.descent.active)

        while left > goal and sweeps < MAX_SWEEPS:
            if not self.uses_gram:
                self.try_gram(SURE_SWEEPS + sweeps + self.sweeps_before)
            before, moved = moved, self.descent.sweep()
            if sweeps == 0:
                goal = max(reduction * reduction * moved, self.model.noise * self.model.noise / 16)
            # A sweep's moves measure the residual before it. Expect it to have shrunk as it did the last time.
            left = moved * max(min(moved / before, 1.0), 0.1) if sweeps else moved
            self.descent.accelerate()
            sweeps += 1
            spent += self.descent.work
            # Without kinks the solve is final, and the columns were packed for its sake.
            if left > goal and self.model.penalty.is_separable and (spent >= price or sweeps % 16 == 0):
                price = self.support.prepare() + (0 if self.uses_gram else self.gram_work)
                if spent >= price or self.model.penalty.is_smooth and sweeps == 1 and price < INFINITY:
                    if self.uses_gram or self.switch_to_gram(memory_limit(self.model.matrix)):
                        self.support.solve()
                        saved += price / self.column_work
                    spent = 0

        # A quadratic loss keeps its Gram matrix, so all the sweeps since it last grew count towards growing it again.
        if self.model.risk.loss.is_quadratic and not self.uses_gram:
            self.sweeps_before += sweeps
        else:
            self.sweeps_before = max(self.sweeps_before * self.model.risk.loss.is_quadratic, sweeps + saved)
        for a in range(self.descent.active.size):
            self.model.step.data[self.descent.active.data[a]] = self.descent.iterate.data[a]
        return left <= goal

    cdef int choose_descent(self) except -1 nogil:
        if self.model.penalty.is_separable != (self.descent is self.coordinate_descent):
            with gil:
                self.block_descent = self.block_descent or BlockDescent(self.model)
                self.descent = self.coordinate_descent if self.model.penalty.is_separable else self.block_descent
        return 0

    cdef int choose_active(self) except -1 nogil:
        """List the columns that may move."""
        cdef int32_t k
        cdef bint moves
        self.descent.active.size = 0
        self.pressures.reset(self.model.size)
        self.model.penalty.pressures(
            self.model.members(), self.model.coef.data, self.model.gradient.data, self.pressures.data
        )
        for k in range(self.model.size):
            moves = self.model.penalty.has_free_columns and self.model.penalty.is_free(self.model.column(k))
            if not (moves or self.model.moves_free_only):
                moves = self.model.coef.data[k] != 0 or self.pressures.data[k] > ACTIVE_PRESSURE
                moves |= self.model.penalty.moves_everything
            if moves:
                self.descent.active.append(k)
        return self.column_hessian.prepare(self.descent.active)

    cdef int try_gram(self, double sweeps) except -1 nogil:
        """Switch to the Gram matrix if this many sweeps would pay for it."""
        cdef double size = self.descent.active.size
        cdef double saving = self.column_work - size * (UPDATE_WORK + min(self.gram.density, 0.25) * size)
        if saving > 0 and sweeps * saving >= self.gram_work:
            self.switch_to_gram(min(2 * self.column_work, memory_limit(self.model.matrix)))
        return 0

    cdef int switch_to_gram(self, double limit) except -1 nogil:
        self.uses_gram = self.column_hessian.fill(self.gram, self.descent.active, <int64_t>limit)
        if self.uses_gram:
            self.descent.use(self.gram_hessian)
        else:
            self.gram_work = 2 * self.column_hessian.gram_work(self.gram, self.descent.active)
        return self.uses_gram
