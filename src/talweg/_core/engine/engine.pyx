"""The engine behind every linear model, as Python sees it: one data set, solved for one penalty after another.

Coefficients are numbered feature by feature, and within a feature class by class.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from talweg._core.engine.batch cimport Batch
from talweg._core.engine.model cimport Model
from talweg._core.engine.newton cimport GAVE_UP, NO_MINIMUM, Newton
from talweg._core.engine.predictor cimport Predictor
from talweg._core.engine.truncated cimport TruncatedFinder
from talweg._core.engine.working_set cimport WorkingSet
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.matrix.stacked cimport Stacked
from talweg._core.objectives.risk cimport Risk
from talweg._core.penalties.penalty cimport ModelPenalty
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport LANES

BATCH_SIZE = LANES
STATUSES = ("converged", "out of steps", "stalled", "no minimum")


@cython.final
cdef class Engine:
    cdef Matrix X
    cdef readonly Risk risk
    cdef WorkingSet working_set
    cdef Predictor predictor
    cdef Batch batch
    cdef Newton truncated  # on all of X; made when first needed
    cdef Newton current
    cdef Doubles target  # zeros between calls

    def __init__(self, Matrix X, Risk risk, bint trusts_scales):
        """Start at the best model with no features. Unless it trusts the scales, `solve` may raise BadlyScaled."""
        with nogil:
            risk.start()
        self.X, self.risk = Stacked(X, risk.width) if risk.width > 1 else X, risk
        self.working_set = WorkingSet(self.X, risk, trusts_scales)
        self.current, self.predictor = self.working_set.newton, Predictor(self.working_set)
        self.batch, self.target = Batch(self.working_set), Doubles()

    @property
    def entries(self):
        return self.X.entries() * self.risk.width

    @property
    def width(self):
        return self.risk.width

    def gradient(self):
        """The gradient of the risk, in a view that the next call overwrites."""
        with nogil:
            self.working_set.differentiate(True)
        return np.asarray(<double[:self.X.n_columns()]>self.working_set.gradient.data)

    def propose(self, ModelPenalty penalty, const int32_t[::1] columns, const double[::1] coef, bint must=False):
        """Move to a model with these non-zero coefficients, if it is better under the penalty or if it must."""
        self.choose_solver(penalty)
        cdef Model model = self.current.model
        cdef int64_t k
        with nogil:
            self.target.pad(self.X.n_columns())
            for k in range(columns.shape[0]):
                self.target.data[columns[k]] = coef[k]
            if self.current is self.working_set.newton and columns.shape[0]:
                self.working_set.enrol(columns.shape[0], &columns[0])
            for k in range(model.size):
                model.step.data[k] = self.target.data[model.column(k)] - model.coef.data[k]
            for k in range(columns.shape[0]):
                self.target.data[columns[k]] = 0
            self.current.jump(must)
        self.working_set.is_current = False

    def solve(self, ModelPenalty penalty, double goal, double tolerance, int64_t max_steps, bint is_vetted=False):
        """Reach the tolerance, and a lower goal if a few steps more do. Return the gap, the steps and the status."""
        cdef int status = GAVE_UP
        cdef int64_t steps = 0
        self.batch.is_reviewed = False
        with nogil:
            self.working_set.condenser.restore()
        while status == GAVE_UP:
            self.choose_solver(penalty)
            self.current.steps, self.current.max_steps, self.current.tolerance = steps, max_steps, tolerance
            self.current.model.is_vetted = is_vetted
            with nogil:
                if self.current is self.truncated:
                    self.working_set.is_current = False
                    status = self.current.minimize(goal)
                else:
                    self.predictor.advance(True)
                    status = self.working_set.minimize(goal)
            steps, self.current.model.is_vetted = self.current.steps, False
        self.batch.steepest = max(self.batch.steepest, self.risk.steepest()) if self.batch.steepest >= 0 else -1
        return self.current.gap, steps, STATUSES[status]

    @property
    def is_cancelling(self):
        """After `solve`, whether the terms of the scores dwarf the scores."""
        return self.current.model.noise > self.current.model.plain_noise

    def look_closer(self, ModelPenalty penalty, double least):
        """Return the relative gain of a Newton step on X itself, and take the step if that is above `least`."""
        cdef double gain
        if not (penalty.is_separable or penalty.has_dual):  # a user's own has no slope to show
            return 0.0
        self.hand_over(self.on_all_columns(), penalty)
        with nogil:
            gain = self.truncated.model.relative((<TruncatedFinder>self.truncated.finder).find_hidden())
            if gain > least:
                self.truncated.model.estimate_noise()
                self.truncated.take_step()
        return gain

    def open_batch(self, ModelPenalty last, double alphas_left, double goal):
        """Get ready for up to BATCH_SIZE calls of `draft`, down to this penalty, and then one of `review`."""
        self.hand_over(self.working_set.newton, last)
        with nogil:
            self.batch.open(alphas_left, goal)

    def draft(self, ModelPenalty penalty, double goal, int64_t max_steps, bint predicts):
        """Solve on the working set. Return the gap and the steps, or None if `solve` must see to this penalty."""
        cdef Newton newton = self.working_set.newton
        cdef int status
        newton.model.penalty = penalty
        newton.steps, newton.max_steps, newton.tolerance = 0, max_steps, goal
        with nogil:
            self.predictor.advance(predicts)
            newton.least_steps = 1  # a prediction that meets a loose tolerance still lacks the columns that enter
            status = newton.minimize(max(0.9 * goal - self.working_set.condenser.doubt(), 0.3 * goal))
            newton.least_steps = 0
            if penalty.has_free_columns:
                newton.gap = newton.model.gap()
            newton.gap += self.working_set.condenser.doubt()
            if status != NO_MINIMUM and newton.gap <= goal:
                self.batch.record()
        if status == NO_MINIMUM or not newton.gap <= goal:
            self.working_set.condenser.has_failed |= newton.model.is_condensed
            return None
        self.batch.penalties.append(penalty)
        return newton.gap, newton.steps

    def review(self):
        """How many of the drafts, from the first on, are solutions on all of X."""
        return self.batch.review()

    def watch_slopes(self):
        self.batch.steepest = 0

    @property
    def steepest(self):
        """Since `watch_slopes`, the largest slope of any row's loss at any solution."""
        return self.batch.steepest

    def gap(self, double lenience):
        """After `solve`, the gap with only this share of the allowance for rounding."""
        cdef double gap
        self.current.model.lenience = lenience
        try:
            with nogil:
                gap = self.current.model.gap() if self.current is self.truncated else self.working_set.gap()
        finally:
            self.current.model.lenience = 1
        return gap

    def smooth(self, double softness, bint centres):
        """Let `solve` see a loss with kinks as smoothed, around the current dual point if it `centres`."""
        with nogil:
            self.risk.smooth(softness, centres)
            self.current.model.differentiate()
        self.working_set.is_current = False

    def sharpen(self):
        """After `solve` on a smoothed loss, let `gap` be that of the true one. Call `smooth` before solving again."""
        with nogil:
            self.risk.sharpen()

    def solution(self):
        """The numbers of the non-zero coefficients, in order; their values; and the intercepts."""
        cdef Model model = self.current.model
        cdef int64_t k, count = 0
        for k in range(model.size):
            count += model.coef.data[k] != 0
        columns, coef = np.empty(count, np.int32), np.empty(count)
        cdef int32_t[::1] columns_out = columns
        cdef double[::1] coef_out = coef
        count = 0
        for k in range(model.size):
            if model.coef.data[k] != 0:
                columns_out[count], coef_out[count] = model.column(k), model.coef.data[k]
                count += 1
        if self.current is not self.truncated:
            order = columns.argsort()
            columns, coef = columns[order], coef[order]
        return columns, coef, np.array([self.risk.intercept.data[k] for k in range(self.risk.width)])

    cdef int choose_solver(self, ModelPenalty penalty) except -1:
        """A smooth penalty needs no working set, unless conjugate gradients prove slower than factoring."""
        cdef bint truncates = penalty.is_smooth and not (penalty.has_free_columns and penalty.has_dual)
        if truncates and not self.on_all_columns().finder.has_given_up:
            return self.hand_over(self.truncated, penalty)
        return self.hand_over(self.working_set.newton, penalty)

    cdef Newton on_all_columns(self):
        if self.truncated is None:
            self.truncated = Newton(TruncatedFinder(Model(self.risk, self.X, self.working_set.model.trusts_scales)))
        return self.truncated

    cdef int hand_over(self, Newton successor, ModelPenalty penalty) except -1:
        """The risk is shared, so only the coefficients change hands."""
        successor.model.penalty = penalty
        if successor is self.current:
            return 0
        cdef const int32_t[::1] columns = self.solution()[0]
        cdef Model part = self.working_set.model, whole = self.truncated.model
        cdef int64_t k
        with nogil:
            if successor is self.truncated:
                whole.coef.zeros(whole.size)
                for k in range(part.size):
                    whole.coef.data[part.column(k)] = part.coef.data[k]
            else:
                if columns.shape[0]:
                    self.working_set.enrol(columns.shape[0], &columns[0])
                for k in range(part.size):
                    part.coef.data[k] = whole.coef.data[part.column(k)]
            successor.model.differentiate()
        self.current, self.working_set.is_current = successor, False
        return 0
