"""Newton steps by coordinate descent, and the choice of what else to spend on them.

Sweeps start on the columns themselves. A Gram matrix makes them cheaper, and a solve on the support ends them, but
each has a price and the number of sweeps to come is unknown. So each is bought once the sweeps that it would have
saved have cost as much as it does, which is never worse than twice the best choice.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from talweg._core.engine.blocks cimport BlockDescent
from talweg._core.engine.hessian cimport UPDATE_WORK
from talweg._core.engine.model cimport memory_limit
from talweg._core.engine.support cimport BlockSupportSolver
from talweg._core.matrix.selection cimport Selection

cdef int MAX_SWEEPS = 1000
cdef double SURE_SWEEPS = 4  # that any model is likely to need still
cdef double LARGEST_DRIFT = 0.15  # of the curvature, under a Gram matrix that is kept
cdef double ACTIVE_PRESSURE = 0.9  # a zero coefficient nearer than this to moving takes part


@cython.final
cdef class CoordinateFinder(StepFinder):
    def __init__(self, ColumnHessian hessian):
        self.model, self.gram, self.pressures = hessian.model, Gram(hessian.columns), Doubles()
        self.column_hessian, self.gram_hessian = hessian, GramHessian(self.model, self.gram)
        self.descent = Descent(self.model)
        self.support = SupportSolver(self.descent, self.gram)

    cdef int find(self, double reduction) except -1 nogil:
        cdef int64_t a, sweeps = 0
        cdef double before, moved = 0, left = INFINITY, goal = 0, fine = 0, spent = 0, price = 0, saved = 0, spare
        if self.model.penalty.has_free_columns or not self.model.has_dual():
            self.gram.forbid_rounding()  # since the step itself must then show how near the optimum is
        self.renew_curvature()
        self.choose_descent()
        self.choose_active()
        self.model.step.zeros(self.model.size)
        if self.descent.active.size == 0:
            return True
        if not self.model.is_condensed:
            self.equip(SURE_SWEEPS + self.sweeps_before)
        self.descent.begin()
        if self.uses_gram:
            self.descent.use(self.gram_hessian)
        else:
            self.descent.use(self.column_hessian)

        # Sweeps that are cheap beside the step may spare the next one.
        spare = self.step_work() / 4
        while (left > goal or left > fine and spare > self.descent.work) and sweeps < MAX_SWEEPS:
            if not self.uses_gram and self.try_gram(SURE_SWEEPS + sweeps + self.sweeps_before):
                self.descent.use(self.gram_hessian)
            before, moved = moved, self.descent.sweep()
            if sweeps == 0:
                fine = self.model.noise * self.model.noise / 16
                goal = max(reduction * reduction * moved, fine)
                fine = max(goal * (1e-6 if self.model.risk.loss.is_quadratic else 1e-2), fine)
            # A sweep's moves measure the residual before it. Expect it to have shrunk as it did the last time.
            left = moved * max(min(moved / before, 1.0), 0.1) if sweeps else moved
            self.descent.accelerate()
            sweeps += 1
            spent += self.descent.work
            spare -= self.descent.work
            if sweeps % 16 == 0 and self.is_blurred():
                break
            # Without kinks the solve is final, and the columns were packed for its sake.
            if left > goal and (spent >= price or sweeps % 16 == 0):
                price = self.support.prepare() + (0 if self.uses_gram else self.gram_work)
                if spent >= price or self.model.penalty.is_smooth and sweeps == 1 and price < INFINITY:
                    if not self.uses_gram and self.fill_gram(memory_limit(self.model.matrix)):
                        self.descent.use(self.gram_hessian)
                    if self.uses_gram:
                        self.support.solve()
                        saved += price / self.column_work
                    spent = 0

        if self.is_blurred():
            if self.model.is_condensed:
                return False
            self.gram.forbid_rounding()
            return self.find(reduction)

        # A quadratic loss keeps its Gram matrix, so all the sweeps since it last grew count towards growing it again.
        if self.model.risk.loss.is_quadratic and not self.uses_gram:
            self.sweeps_before += sweeps
        else:
            self.sweeps_before = max(self.sweeps_before * self.model.risk.loss.is_quadratic, sweeps + saved)
        if self.uses_gram and self.full_gram_work > 1e5 and not self.model.risk.loss.is_quadratic:
            self.model.hold_curvature()
        for a in range(self.descent.active.size):
            self.model.step.data[self.descent.active.data[a]] = self.descent.iterate.data[a]
        return left <= goal

    cdef bint is_blurred(self) noexcept nogil:
        """Whether the step has so little curvature that the rounding in a rough Gram matrix may have shaped it."""
        if not (self.uses_gram and self.gram.is_rough()):
            return False
        cdef int64_t a, size = self.descent.active.size
        cdef double length = 0
        for a in range(size):
            length += self.model.squares.data[self.descent.active.data[a]] * self.descent.iterate.data[a] ** 2
        cdef double blur = 4 * self.gram.rounding() * sqrt(size) * length
        return not blur <= self.descent.curvature(self.descent.state()) < INFINITY

    cdef int cover_all(self, double sweeps) except -1 nogil:
        """Extend the Gram matrix to all the model's columns, if this many sweeps pay for it. Return whether they do."""
        cdef int32_t k
        self.descent.active.size = 0
        for k in range(self.model.size):
            self.descent.active.append(k)
        return self.model.size > 0 and self.equip(sweeps)

    cdef int renew_curvature(self) except -1 nogil:
        """Keep the last Gram matrix while it is near enough, and has not yet cost its price in further steps."""
        cdef double drift = INFINITY
        if self.model.risk.loss.is_quadratic:
            return 0
        if self.model.has_dual() and not (
            self.model.is_lagging or self.model.moves_free_only or self.model.risk.loss.has_straight_parts
            or self.model.risk.width > 1 or self.model.braking
        ):
            drift = self.model.curvature_drift()
        self.waste += min(10 * drift, 1.0) * self.step_work()
        if not (drift < LARGEST_DRIFT and self.waste < self.full_gram_work and self.uses_gram):
            self.model.follow_curvature()
            self.gram.clear()
            self.column_hessian.is_measured.size = 0
            self.full_gram_work = self.waste = 0
        return 0

    cdef int equip(self, double sweeps) except -1 nogil:
        """Measure the active columns, and choose between them and their Gram matrix. Return whether it is that."""
        cdef int64_t a
        self.uses_gram = self.gram.columns.is_deferred and not self.model.braking and self.try_rows(sweeps)
        if self.uses_gram:
            return True
        self.gram.columns.pack()
        self.column_hessian.prepare(self.descent.active)
        if self.model.braking:
            self.column_hessian.set_brakes(self.descent.active)
        self.column_work = 0
        for a in range(self.descent.active.size):
            self.column_work += self.column_hessian.work(self.descent.active.data[a])
        self.gram_work = self.column_hessian.gram_work(self.gram, self.descent.active)
        return self.try_gram(sweeps)

    cdef int try_rows(self, double sweeps) except -1 nogil:
        """Fill the Gram matrix straight from X, if that beats packing the columns and sweeping them."""
        cdef int64_t a, k, count = self.descent.active.size
        cdef double whole = (<Selection>self.gram.columns).source.entries(), n = self.model.risk.n
        cdef double held = (<Selection>self.gram.columns).census(count, self.descent.active.data).entries
        cdef bint is_dense = self.gram.columns.is_dense()
        self.column_work = UPDATE_WORK * count + (held if is_dense else 2 * held + 6 * n)
        self.gram_work = self.column_hessian.gram_work(self.gram, self.descent.active)
        # Without kinks the Gram matrix is sure to be wanted, for a solve.
        cdef double saving = INFINITY if is_dense and self.model.penalty.is_smooth else sweeps * self.saving()
        # Each step and each extension then reads all of X, where packing reads it once.
        cdef double detour = (whole - held) * (3 if is_dense else 1)
        detour += 3 * (<Selection>self.gram.columns).source.n_columns()
        cdef double packing = whole / 2 + (8 * n * self.model.size if is_dense else 3 * held)
        if self.gram_work + detour > packing + (min(saving, self.gram_work) if is_dense else 2 * saving):
            return False
        if not (0.5 * count * count <= memory_limit((<Selection>self.gram.columns).source) and self.fill_gram(1e18)):
            return False
        for a in range(count):
            k = self.descent.active.data[a]
            self.model.sums.data[k] = self.gram.sums.data[self.gram.place(k)]
            self.model.squares.data[k] = self.gram.squares.data[self.gram.place(k)]
        return True

    cdef double step_work(self) noexcept nogil:
        """Of the two products and the loss's expansion that follow each `find`."""
        if self.model.is_condensed:
            return 0
        cdef double entries = self.gram.columns.entries()
        if self.gram.columns.is_deferred:
            entries = (<Selection>self.gram.columns).source.entries()
        return entries * (1 if self.gram.columns.is_dense() else 2) + 2 * self.model.risk.loss.work * self.model.risk.n

    cdef int choose_descent(self) except -1 nogil:
        if self.model.penalty.is_separable == self.has_blocks:
            self.has_blocks = not self.has_blocks
            with gil:
                self.descent = (BlockDescent if self.has_blocks else Descent)(self.model)
                self.support = (BlockSupportSolver if self.has_blocks else SupportSolver)(self.descent, self.gram)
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
        return 0

    cdef int try_gram(self, double sweeps) except -1 nogil:
        """Fill the Gram matrix if this many sweeps would pay for it. Return whether that was done."""
        if not sweeps * self.saving() > self.gram_work:
            return False
        if self.gram_work > 0 and self.model.risk.width == 1:
            self.gram.probe_density(self.descent.active.size, self.descent.active.data, self.model.curvature)
        if not sweeps * self.saving() > self.gram_work:
            return False
        return self.fill_gram(min(2 * self.column_work, memory_limit(self.model.matrix)))

    cdef double saving(self) noexcept nogil:
        """Of a sweep on the Gram matrix, over one on the columns."""
        cdef double size = self.descent.active.size
        return self.column_work - size * (UPDATE_WORK + min(self.gram.density_at(size), 0.25) * size)

    cdef int fill_gram(self, double limit) except -1 nogil:
        self.uses_gram = self.column_hessian.fill(self.gram, self.descent.active, <int64_t>limit)
        if self.uses_gram:
            self.full_gram_work += self.gram_work
        else:
            self.gram_work = 2 * self.column_hessian.gram_work(self.gram, self.descent.active)
        return self.uses_gram
