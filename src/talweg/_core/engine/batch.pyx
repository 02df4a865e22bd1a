"""Several alphas of a path for one pass over X.

The working set is first widened to what the last of them is likely to need. Each is then drafted on that set alone,
and one product, with a draft in each lane of a vector, finds the gradients of all the other columns. A draft's
certificate holds for all of X if none of those wants to move.
"""

cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy

from talweg._core.matrix.matrix cimport interleave
from talweg._core.matrix.selection cimport Selection
from talweg._core.runtime.native cimport blas_work, kernels

cdef double REVIEW_WORK = 0.5  # for each alpha and dense entry, with the packing that goes with it


@cython.final
cdef class Batch:
    def __init__(self, WorkingSet working_set):
        self.working_set, self.model, self.penalties = working_set, working_set.model, []
        self.steepest = -1  # not watched
        self.drafts, self.factors, self.slopes, self.gradients = Doubles(), Doubles(), Doubles(), Doubles()

    cdef int open(self, double alphas_left, double goal) except -1 nogil:
        """With the last penalty of the batch in the model."""
        if self.working_set.has_outsiders():
            if self.wants_every_column(alphas_left):
                self.working_set.condenser.restore()
                self.working_set.admit_all()
            else:
                self.foresee()
        self.count, self.is_reviewed, self.working_set.is_current = 0, False, False
        return self.working_set.condenser.condense(alphas_left, goal)

    cdef bint wants_every_column(self, double alphas_left) noexcept nogil:
        """Whether the Gram matrix of a dense X costs less than looking for the columns that matter."""
        cdef double p = self.working_set.X.n_columns()
        return (
            self.working_set.condenser.applies() and self.working_set.columns.is_dense()
            and 2 * p < self.model.risk.n and blas_work(p / 2) < REVIEW_WORK * alphas_left
        )

    cdef int foresee(self) except -1 nogil:
        """Admit the columns that will be under pressure, if the gradient goes on as it did over the last two drafts."""
        cdef int64_t size = self.model.size
        cdef double fall = self.strength_before - self.last_strength, reach = 0
        if not self.is_reviewed:
            self.working_set.condenser.restore()
            self.working_set.differentiate()
            return self.working_set.admit_candidates()
        if self.count > 1 and fall > 0:
            reach = (self.last_strength - self.model.penalty.strength) / fall
        self.load(self.count - 1, reach)
        self.working_set.admit_candidates()
        self.recall_gradient(size)
        return 0

    cdef void recall_gradient(self, int64_t first) noexcept nogil:
        """Give the model's columns from `first` on their gradient at the last draft."""
        cdef int64_t k
        for k in range(first, self.model.size):
            self.model.gradient.data[k] = self.gradients.data[self.model.column(k) * LANES + self.count - 1]

    cdef int record(self) except -1 nogil:
        """Keep what the review needs of the model: its slope or, if it is condensed and has none, its coefficients."""
        cdef int64_t size = self.model.size if self.model.is_condensed else self.model.risk.n
        cdef const double* source = self.model.coef.data if self.model.is_condensed else self.model.risk.slope.data
        self.drafts.pad(LANES * size)
        memcpy(self.drafts.data + self.count * size, source, size * sizeof(double))
        self.intercepts[self.count] = self.model.risk.intercept.data[0]
        self.strength_before, self.last_strength = self.last_strength, self.model.penalty.strength
        self.count += 1
        return 0

    cdef int64_t review(self) except -1:
        """Return how many of the drafts hold, from the first on. Admit the columns that spoil the others."""
        cdef int64_t lane, held = self.count, size = self.model.size
        penalties, self.penalties = self.penalties, []
        if not (held and (self.working_set.has_outsiders() or self.steepest >= 0)):
            return held
        with nogil:
            self.differentiate()
        for lane in range(self.count):
            self.model.penalty = penalties[lane]
            with nogil:
                self.load(lane, 0)
                self.working_set.find_outsiders(1)
                if self.working_set.violators:
                    held = min(held, lane)
                self.working_set.admit(0)
        with nogil:
            for lane in range(held, self.count):
                with gil:
                    self.model.penalty = penalties[lane]
                self.load(lane, 0)
                self.working_set.admit_candidates()
            self.recall_gradient(size)
        self.is_reviewed = True
        return held

    cdef int differentiate(self) except -1 nogil:
        """Write the gradients of all of X."""
        cdef int64_t i, k, lane, n = self.model.risk.n, size = self.model.size
        cdef double* slope
        self.gradients.reset(LANES * self.working_set.X.n_columns())
        if self.model.is_condensed and self.working_set.columns.is_deferred:
            self.factors.pad(self.gradients.size)
            for k in range(size):
                for lane in range(LANES):
                    self.factors.data[self.model.column(k) * LANES + lane] = self.drafts.data[lane * size + k]
            return self.working_set.X.multiply_residuals(
                &self.model.risk.weights[0], &self.model.risk.y[0], self.factors.data, self.intercepts,
                self.gradients.data,
            )
        self.slopes.reset(LANES * n)
        if self.model.is_condensed:
            self.factors.reset(LANES * size)
            interleave(LANES, size, self.drafts.data, self.factors.data, 1)
            self.working_set.columns.multiply_lanes(False, LANES, self.factors.data, self.slopes.data)
            kernels.weigh_residuals(
                n, &self.model.risk.weights[0], &self.model.risk.y[0], self.intercepts, self.slopes.data
            )
        else:
            interleave(LANES, n, self.drafts.data, self.slopes.data, self.model.risk.threads)
        for i in range(n if self.steepest >= 0 else 0):
            slope = self.slopes.data + i * LANES
            for lane in range(self.count):
                if fabs(slope[lane]) > self.steepest * self.model.risk.weights[i]:
                    self.steepest = fabs(slope[lane]) / self.model.risk.weights[i]
        return self.working_set.X.multiply_lanes(True, LANES, self.slopes.data, self.gradients.data)

    cdef int load(self, int64_t lane, double reach) except -1 nogil:
        """Give the working set a draft's gradient, carried on by `reach` times its change from the one before."""
        cdef int64_t j
        cdef const double* now = self.gradients.data + lane
        cdef const double* before = now - (reach != 0)
        cdef double* gradient = self.working_set.gradient.data
        if self.working_set.columns.is_deferred:
            (<Selection>self.working_set.columns).has_whole = False
        for j in range(self.working_set.gradient.size):
            gradient[j] = now[j * LANES] + reach * (now[j * LANES] - before[j * LANES])
        return 0
