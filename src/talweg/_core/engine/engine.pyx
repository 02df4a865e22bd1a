"""The engine behind every linear model, as Python sees it: one data set, solved for one penalty after another."""

import numpy as np

cimport cython
from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, int64_t

from talweg._core.engine.model cimport Model
from talweg._core.engine.newton cimport GAVE_UP, NO_MINIMUM, OUT_OF_STEPS, Newton
from talweg._core.engine.predictor cimport Predictor
from talweg._core.engine.truncated cimport TruncatedFinder
from talweg._core.engine.working_set cimport WorkingSet
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.objectives.risk cimport Risk
from talweg._core.penalties.penalty cimport SeparablePenalty
from talweg._core.runtime.buffers cimport Doubles

cdef double ROUNDING = 16 * DBL_EPSILON  # of a relative gap
cdef int64_t SMALL = 20000  # entries, up to which a problem is finished to machine precision


@cython.final
cdef class Engine:
    cdef Matrix X
    cdef Risk risk
    cdef WorkingSet working_set
    cdef Newton truncated  # on all of X, made when a smooth penalty first asks for it
    cdef Newton current
    cdef Predictor predictor

    def __init__(self, Matrix X, Risk risk, bint trusts_scales):
        """Start at the best model with no features. Unless it trusts the scales, `solve` may raise BadlyScaled."""
        with nogil:
            risk.start()
        self.X, self.risk = X, risk
        self.working_set = WorkingSet(X, risk, risk.value, trusts_scales)
        self.current, self.predictor = self.working_set.newton, Predictor(self.working_set)

    def null_gradient(self):
        """The gradient of the risk. Call it first; the result is a view that `solve` overwrites."""
        with nogil:
            self.working_set.differentiate()
        return np.asarray(<double[:self.X.n_columns()]>self.working_set.gradient.data)

    def propose(self, SeparablePenalty penalty, const int32_t[::1] columns, const double[::1] coef, double intercept):
        """Move to a model with these non-zero coefficients, sorted by column, if it is better under the penalty."""
        self.choose_solver(penalty)
        cdef Model model = self.current.model
        cdef Doubles target = Doubles()
        cdef int64_t k
        with nogil:
            target.zeros(self.X.n_columns())
            for k in range(columns.shape[0]):
                target.data[columns[k]] = coef[k]
            if self.current is self.working_set.newton and columns.shape[0]:
                self.working_set.enrol(columns.shape[0], &columns[0])
            for k in range(model.coef.size):
                model.step.data[k] = target.data[model.column(k)] - model.coef.data[k]
            if not self.current.search_line(intercept - self.risk.intercept if self.risk.has_intercept else 0, 0, 0):
                model.differentiate()
        self.working_set.is_current = False

    def solve(self, SeparablePenalty penalty, double tolerance, int64_t max_steps):
        """Return the gap, the number of Newton steps, and what kept the gap from the tolerance, if anything."""
        cdef int status
        cdef int64_t steps = 0
        cdef double goal = ROUNDING if self.X.entries() <= SMALL else max(tolerance - ROUNDING, ROUNDING)
        tolerance = max(tolerance - ROUNDING, 4 * ROUNDING)
        while True:
            self.choose_solver(penalty)
            self.current.steps, self.current.max_steps, self.current.tolerance = steps, max_steps, tolerance
            with nogil:
                if self.current is self.truncated:
                    status = self.current.minimize(goal)
                else:
                    self.predictor.advance()
                    status = self.working_set.minimize(goal)
            steps = self.current.steps
            if status != GAVE_UP:
                break
        cdef double gap = min(self.current.gap + ROUNDING, 1.0)  # zero is always a lower bound
        if status == NO_MINIMUM:
            return gap, steps, "no minimum"
        if status == OUT_OF_STEPS and (penalty.strength == 0 or self.current.gap > tolerance):
            return gap, steps, "out of steps"
        return gap, steps, "stalled" if self.current.gap > tolerance else None

    def solution(self):
        """The columns with non-zero coefficients, in order; those coefficients; and the intercept."""
        cdef Model model = self.current.model
        cdef int64_t k, count = 0
        for k in range(model.coef.size):
            count += model.coef.data[k] != 0
        columns, coef = np.empty(count, np.int32), np.empty(count)
        cdef int32_t[::1] columns_out = columns
        cdef double[::1] coef_out = coef
        count = 0
        for k in range(model.coef.size):
            if model.coef.data[k] != 0:
                columns_out[count], coef_out[count] = model.column(k), model.coef.data[k]
                count += 1
        if self.current is not self.truncated:
            order = columns.argsort()
            columns, coef = columns[order], coef[order]
        return columns, coef, self.risk.intercept

    cdef int choose_solver(self, SeparablePenalty penalty) except -1:
        """A smooth penalty needs no working set, unless conjugate gradients prove slower than factoring."""
        cdef Model model = self.working_set.model
        if penalty.is_smooth and self.truncated is None:
            self.truncated = Newton(TruncatedFinder(Model(self.risk, self.X, model.null_objective, model.trusts_scales)))
        cdef bint truncates = penalty.is_smooth and not self.truncated.finder.has_given_up
        cdef Newton chosen = self.truncated if truncates else self.working_set.newton
        chosen.model.penalty = penalty
        if chosen is not self.current:
            self.hand_over(chosen)
        return 0

    cdef int hand_over(self, Newton successor) except -1:
        """The risk is shared, so only the coefficients change hands."""
        cdef const int32_t[::1] columns = self.solution()[0]
        cdef Model part = self.working_set.model, whole = self.truncated.model
        cdef int64_t k
        with nogil:
            if successor is self.truncated:
                whole.coef.zeros(whole.coef.size)
                for k in range(part.coef.size):
                    whole.coef.data[part.column(k)] = part.coef.data[k]
            else:
                if columns.shape[0]:
                    self.working_set.enrol(columns.shape[0], &columns[0])
                for k in range(part.coef.size):
                    part.coef.data[k] = whole.coef.data[part.column(k)]
            successor.model.differentiate()
        self.current, self.working_set.is_current = successor, False
        return 0
