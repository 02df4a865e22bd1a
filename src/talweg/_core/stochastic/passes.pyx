"""Stochastic passes over the rows of a linear model, with an elastic net. A step costs the entries of its rows.

The objective is a `Risk` of talweg._stochastic.risk.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int64_t

from talweg._core.losses.loss cimport Loss
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels, poll, prefetch
from talweg._core.stochastic.visits cimport Lazy, Row, Rows, SagaColumn, SagaState, column_of, steps_of

cdef enum:
    AHEAD = 12  # rows, at which a row's own numbers are asked for


cpdef enum Rule:
    PLAIN  # one step size for all columns: w ← soft_threshold((1 − step l2) w − step g, step l1)
    PASSIVE_1  # the same, with the step along g that the passive-aggressive rules choose
    PASSIVE_2
    SCALED  # proximal steps of size step / (stiffness + shift) for each column, cut short where they would overshoot


cdef enum Bound:  # on how far a SCALED step moves its row's score
    BY_RESIDUAL
    BY_MARGIN
    BY_LOG_ODDS
    BY_CURVATURE  # for a loss that does not show where its bottom is: a user's, the perceptron's, or one with exp(z)


cdef inline double soft_threshold(double x, double threshold) noexcept nogil:
    return x - min(max(x, -threshold), threshold)


cdef Bound bound_for(Loss loss):
    if not loss.is_native or min(loss.max_curvature, loss.max_slope) == INFINITY:
        return BY_CURVATURE
    if loss.shape.classifies:
        return BY_MARGIN if loss.shape.margin else BY_CURVATURE
    return BY_RESIDUAL if loss.is_quadratic or loss.has_straight_parts else BY_LOG_ODDS


def best_constant(Loss loss not None, double mean):
    return loss.best_constant(mean)


def expand(Loss loss not None, const double[::1] y, const double[::1] z, const double[::1] weights):
    """The weighted sums of the losses and of their squared slopes."""
    if not y.shape[0] == z.shape[0] == weights.shape[0] > 0:
        raise ValueError("y, z and the weights must have the same length")
    cdef double[:, ::1] terms = np.empty((2, y.shape[0]))
    cdef double value, squares = 0
    cdef int64_t i
    with nogil:
        value = loss.expand(y.shape[0], &y[0], &weights[0], &z[0], &terms[0, 0], &terms[1, 0])
        for i in range(y.shape[0]):
            squares += terms[0, i] / weights[i] * terms[0, i] if weights[i] else 0
    return value, squares


cdef class Pass:
    cdef Rows rows
    cdef Loss loss
    cdef const double[::1] y, weights, offset
    cdef double l1, l2, intercept_l1, intercept_l2
    cdef int64_t n_columns
    cdef public double intercept
    cdef public bint is_cancelled  # by another thread

    def __init__(self, Rows rows not None, risk):
        self.rows, self.loss, self.y, self.weights, self.offset = rows, risk.loss, risk.y, risk.weights, risk.offset
        if any(len(vector) != rows.lines.count for vector in (risk.y, risk.weights, risk.offset) if vector is not None):
            raise ValueError("The targets, weights and offsets must match the rows")
        self.l1, self.l2, self.n_columns = risk.l1, risk.l2, rows.lines.length
        self.intercept_l1, self.intercept_l2 = risk.intercept_penalty

    cdef inline void move_intercept(self, double change, double step) noexcept nogil:
        self.intercept += change
        if self.intercept_l1 or self.intercept_l2:
            self.intercept = soft_threshold(self.intercept, step * self.intercept_l1) / (1 + step * self.intercept_l2)

    cdef inline int visit(self, const int64_t* order, int64_t remaining, Row* row) except -1 nogil:
        if remaining > AHEAD:
            prefetch(&self.y[order[AHEAD]])
            if self.weights is not None:
                prefetch(&self.weights[order[AHEAD]])
        return self.rows.visit(order[0], row)

    cdef inline double base_score(self, int64_t k) noexcept nogil:
        return self.intercept if self.offset is None else self.intercept + self.offset[k]

    cdef inline double weight(self, int64_t k) noexcept nogil:
        return 1 if self.weights is None else self.weights[k]


@cython.final
cdef class Descent(Pass):
    """Stochastic gradient descent. steps.h says how it holds the coefficients."""

    cdef Lazy lazy
    cdef Doubles columns
    cdef Rule rule
    cdef Bound bound
    cdef double overshoot  # the loss beyond a kink is no higher, up to twice the distance to it
    cdef double unit  # in which the masses and the shift are held, so that steps can change without a visit to each
    cdef int64_t batch_size
    cdef double[::1] slopes  # of a batch
    cdef double curvature, intercept_stiffness, intercept_share
    cdef double[::1] sums  # of the coefficients and the intercept, for the average
    cdef public int64_t stride, until_sample, samples  # the average takes every stride-th iterate
    cdef readonly bint is_finite  # what `coef` last returned

    def start(self, const double[::1] coef, double intercept, Rule rule, int64_t batch_size,
              const double[::1] stiffness, double shift, double curvature, double intercept_stiffness,
              double intercept_share):
        """The intercept's stiffness grows by its share of the shift. An infinite one holds it in place."""
        cdef int64_t j
        if coef.shape[0] != self.n_columns or (stiffness is not None and stiffness.shape[0] != self.n_columns):
            raise ValueError("The coefficients do not match the columns")
        self.intercept, self.rule, self.batch_size, self.curvature = intercept, rule, max(batch_size, 1), curvature
        self.intercept_stiffness, self.intercept_share = intercept_stiffness, intercept_share
        self.bound, self.overshoot = bound_for(self.loss), 1 if self.loss.is_smooth else 2
        self.columns, self.unit = Doubles(), 1
        self.columns.reset(self.n_columns * (1 if stiffness is None else 2))
        self.lazy = Lazy(self.columns.data, stiffness is not None, rule == SCALED, 0, shift)
        cdef double* columns = self.columns.data
        with nogil:
            for j in range(self.n_columns):
                if stiffness is None:
                    columns[j] = coef[j] * shift
                else:
                    columns[2 * j], columns[2 * j + 1] = coef[j] * (stiffness[j] + shift), stiffness[j]

    def average_into(self, double[::1] sums, int64_t stride):
        if sums.shape[0] != self.n_columns + 1:
            raise ValueError("The sums do not match the columns")
        self.sums, self.stride = sums, stride

    def set_shift(self, double shift, double kept):
        """Change the steps, but not the coefficients."""
        with nogil:
            if self.lazy.is_scaled or self.lazy.threshold or not 1e-20 < self.lazy.shift / shift < 1e20:
                self.rebase(shift, kept)
            else:
                self.unit = self.lazy.shift / shift

    def penalty(self):
        cdef double penalty
        with nogil:
            penalty = self.rebase(self.lazy.shift / self.unit, 1)
        return penalty

    cdef double rebase(self, double shift, double kept) noexcept nogil:
        self.unit = 1
        return steps_of(kernels).lazy_rebase(&self.lazy, self.n_columns, shift, kept, self.l1, self.l2)

    def coef(self):
        result = np.empty(self.n_columns)
        cdef double[::1] out = result
        with nogil:
            self.is_finite = isfinite(steps_of(kernels).lazy_collect(&self.lazy, self.n_columns, False, &out[0]))
        return result

    def run(self, const int64_t[::1] order, const double[::1] steps, double[::1] scores):
        """One step for each batch of `order`. `scores` gets the score that each row had when it was met."""
        cdef int64_t count = order.shape[0], size = self.batch_size, batch
        if steps.shape[0] != (count + size - 1) // size or scores.shape[0] != count:
            raise ValueError("There must be a step for each batch, and a score for each row")
        self.rows.expect(order, self.lazy.columns, 1 + self.lazy.is_scaled)
        self.slopes = np.empty(min(size, count))
        with nogil:
            for batch in range(steps.shape[0]):
                if self.is_cancelled:
                    break
                self.step(&order[batch * size], count - batch * size, steps[batch], &scores[batch * size])

    def score(self, const int64_t[::1] order):
        """The scores of these rows, without a step."""
        self.rows.expect(order, self.lazy.columns, 1 + self.lazy.is_scaled)
        result = np.empty(order.shape[0])
        cdef double[::1] out = result
        cdef Row row
        cdef double reach
        cdef int64_t t
        with nogil:
            for t in range(order.shape[0]):
                self.visit(&order[t], order.shape[0] - t, &row)
                out[t] = steps_of(kernels).lazy_dot(&self.lazy, &row, &reach) + self.base_score(order[t])
        return result

    cdef int step(self, const int64_t* order, int64_t remaining, double step, double* scores) except -1 nogil:
        cdef int64_t t, size = min(self.batch_size, remaining)
        cdef double reach, share = step / size, total = 0
        cdef double shift = self.lazy.shift / self.unit
        cdef double intercept_reach = 1 / (self.intercept_stiffness + self.intercept_share * shift)
        cdef Row row
        for t in range(size):
            self.visit(order + t, remaining - t, &row)
            scores[t] = steps_of(kernels).lazy_dot(&self.lazy, &row, &reach) + self.base_score(order[t])
            self.slopes[t] = self.push(order[t], scores[t], step, share, reach * self.unit, intercept_reach)

        if self.rule != SCALED:  # the true shift is 1, and its unit grows as the coefficients decay
            if self.unit > 1e100 or self.lazy.threshold > 1e200:
                self.rebase(1, 0)
            self.lazy.shift = self.unit = self.unit / max(1 - step * self.l2, 1e-30)
        for t in range(size):
            if self.slopes[t] != 0:
                if size > 1:
                    self.rows.fetch(order[t], &row)
                steps_of(kernels).lazy_add(&self.lazy, &row, -self.unit * self.slopes[t])
                total += self.slopes[t]
        self.move_intercept(-total * intercept_reach, step * intercept_reach)
        self.lazy.threshold += self.unit * step * self.l1
        if self.rule == SCALED:
            self.lazy.shift += self.unit * step * self.l2
        return self.sample() if self.stride else 0

    cdef inline double push(
        self, int64_t k, double score, double step, double share, double reach, double intercept_reach
    ) except? -1 nogil:
        """The row's weighted slope, times its share of the step."""
        cdef double weight = self.weight(k), slope, curvature = 0, value, one = 1
        if self.rule == PASSIVE_1 or self.rule == PASSIVE_2:
            value = self.loss.expand(1, &self.y[k], &one, &score, &slope, &curvature)
            if self.rule == PASSIVE_2:
                return weight * slope * share / step * value / (reach + 0.5 / step)
            return weight * slope * share / step * min(step, value / reach) if reach > 0 else 0
        if self.rule == PLAIN:
            return weight * share * self.loss.slope_at(self.y[k], score)
        return self.bounded_push(self.y[k], score, weight * share, reach + intercept_reach)

    cdef inline double bounded_push(self, double y, double score, double step, double reach) except? -1 nogil:
        """The slope times the step, cut short where that would carry the score past the bottom of the loss."""
        cdef double room, slope, curvature = 0, one = 1
        if self.bound == BY_CURVATURE:
            self.loss.expand(1, &y, &one, &score, &slope, &curvature)
            if self.loss.is_native:  # the curvature of exp(z) soon grows to match its slope
                curvature += fabs(slope)
            return slope * min(step, 1 / (max(curvature, self.curvature) * reach))
        if self.bound == BY_LOG_ODDS:  # about twice the loss over its slope, as for a parabola
            room = 2.5 + fabs(score) - y * score
        elif self.bound == BY_MARGIN:
            room = self.overshoot * (self.loss.shape.margin - y * score)
        else:
            room = self.overshoot * (fabs(score - y) - self.loss.shape.dead_zone)
        if room <= 0:
            return 0
        room /= reach
        return max(min(step * self.loss.slope_at(y, score), room), -room)

    cdef int sample(self) except -1 nogil:
        if self.until_sample == 0:
            steps_of(kernels).lazy_collect(&self.lazy, self.n_columns, True, &self.sums[0])
            self.sums[self.n_columns] += self.intercept
            self.samples += 1
            self.until_sample = self.stride
        self.until_sample -= 1
        return 0


cdef class Deferred(Pass):
    """Steps of one size for each column, which the column takes all at once when a row next needs it."""

    cdef SagaState state
    cdef double[:, ::1] columns  # the coefficient, a gradient, the step size and the age

    cdef int place(self, coef, double intercept, steps) except -1:
        """Each step, times l2, must be below 1."""
        columns = np.zeros(4 * self.n_columns + 4)
        columns = columns[-columns.ctypes.data % 32 // 8:][:4 * self.n_columns].reshape(-1, 4)  # within cache lines
        columns[:, 0], columns[:, 2] = coef, steps
        self.columns, self.intercept = columns, intercept
        self.state = SagaState(<SagaColumn*>&self.columns[0, 0], self.l1, self.l2, 0)
        return 0

    def coef(self):
        """Brings every column up to date, a cached stretch at a time, and sets the clock back."""
        result = np.empty(self.n_columns)
        cdef double[::1] coef = result
        cdef SagaState part = self.state
        cdef Row row = Row(0, NULL, NULL, NULL, 0)
        cdef int64_t first, j
        with nogil:
            for first in range(0, self.n_columns, 4096):
                part.columns, row.size = self.state.columns + first, min(self.n_columns - first, 4096)
                steps_of(kernels).saga_dot(&part, &row)
                for j in range(first, first + row.size):
                    coef[j], self.columns[j, 3] = self.columns[j, 0], 0
                poll()
        self.state.now = 0
        return result


@cython.final
cdef class Saga(Deferred):
    """Defazio, Bach and Lacoste-Julien's SAGA (2014).

    It keeps the last slope of each row, and the mean gradient that those make. A row may come several times in a pass,
    with its correction scaled down to match.
    """

    cdef double[:, ::1] memory  # each row's last slope, and the factor for its corrections
    cdef double intercept_step, intercept_gradient
    # With one step for all columns and no l1 penalty, a coefficient is scale * (mass - drift * gradient).
    cdef double[:, ::1] pairs
    cdef double even_step, scale, drift

    def start(self, coef, double intercept, steps, double intercept_step, factors):
        """`steps` is one number, or one for each column."""
        if np.ndim(steps) or self.l1:
            self.place(coef, intercept, steps)
        else:
            pairs = np.zeros((self.n_columns, 2))
            pairs[:, 0] = coef
            self.pairs, self.intercept, self.even_step, self.scale, self.drift = pairs, intercept, steps, 1, 0
        memory = np.zeros((self.rows.lines.count, 2))
        memory[:, 1] = factors
        self.memory, self.intercept_step, self.intercept_gradient = memory, intercept_step, 0

    def scale_steps(self, double factor):
        """Only right after `coef`."""
        if not self.even_step:
            np.asarray(self.columns)[:, 2] *= factor
        self.even_step, self.intercept_step = factor * self.even_step, factor * self.intercept_step

    def coef(self):
        if not self.even_step:
            return Deferred.coef(self)
        self.settle_pairs()
        return np.asarray(self.pairs)[:, 0].copy()

    cdef void settle_pairs(self) noexcept nogil:
        cdef double* pairs = &self.pairs[0, 0]
        cdef double scale = self.scale, drift = self.drift
        cdef int64_t j
        for j in range(self.n_columns):
            pairs[2 * j] = scale * (pairs[2 * j] - drift * pairs[2 * j + 1])
        self.scale, self.drift = 1, 0

    def run(self, const int64_t[::1] order):
        cdef double[:, ::1] columns = self.pairs if self.even_step else self.columns
        self.rows.expect(order, &columns[0, 0], columns.shape[1])
        cdef int64_t t
        with nogil:
            for t in range(order.shape[0]):
                self.step(&order[t], order.shape[0] - t)

    cdef int step(self, const int64_t* order, int64_t remaining) except -1 nogil:
        cdef Row row
        cdef int64_t k = order[0]
        if remaining > AHEAD:
            prefetch(&self.memory[order[AHEAD], 0])
        self.visit(order, remaining, &row)
        cdef double slope = self.weight(k) * self.loss.slope_at(self.y[k], self.dot(&row) + self.base_score(k))
        cdef double correction = (slope - self.memory[k, 0]) * self.memory[k, 1]
        cdef double change = (slope - self.memory[k, 0]) / self.memory.shape[0]
        self.move(&row, correction, change)
        self.move_intercept(-self.intercept_step * (self.intercept_gradient + correction), self.intercept_step)
        self.intercept_gradient += change
        self.memory[k, 0] = slope
        return 0

    cdef inline double dot(self, const Row* row) noexcept nogil:
        if self.even_step:
            return self.scale * steps_of(kernels).pair_dot(&self.pairs[0, 0], self.drift, row)
        return steps_of(kernels).saga_dot(&self.state, row)

    cdef inline void move(self, const Row* row, double correction, double change) noexcept nogil:
        if not self.even_step:
            steps_of(kernels).saga_step(&self.state, row, correction, change)
            self.state.now += 1
            return
        self.scale *= 1 - self.even_step * self.l2
        cdef double step = self.even_step / self.scale
        self.drift += step
        steps_of(kernels).pair_add(&self.pairs[0, 0], row, self.drift * change - step * correction, change)
        if self.scale < 1e-50:
            self.settle_pairs()


@cython.final
cdef class SparseAdaGrad(Deferred):
    """Proximal AdaGrad. A column's step changes only when a row holds it, and until then it feels just the penalty."""

    cdef double[:, ::1] norms  # for each column, its sum of squared gradients and one over its base step
    cdef int64_t batch_size
    cdef double intercept_step, intercept_squares

    def start(self, coef, double intercept, steps, double intercept_step, int64_t batch_size):
        self.place(coef, intercept, self.implicit(0))
        norms = np.zeros((self.n_columns, 2))
        norms[:, 1] = 1 / steps
        self.norms, self.batch_size = norms, max(batch_size, 1)
        self.intercept_step, self.intercept_squares = intercept_step, 0

    cdef inline double implicit(self, double stiffness) noexcept nogil:
        """The explicit step that does what a proximal one of 1 / stiffness does."""
        return 1 / (max(stiffness, 1e-12 * self.l2) + self.l2 + 1e-100)

    def run(self, const int64_t[::1] order):
        self.rows.expect(order, &self.columns[0, 0], self.columns.shape[1])
        cdef int64_t first = 0
        with nogil:
            while first < order.shape[0]:
                self.step(&order[first], order.shape[0] - first)
                first += self.batch_size

    cdef int step(self, const int64_t* order, int64_t remaining) except -1 nogil:
        cdef int64_t t, i, j, size = min(self.batch_size, remaining)
        cdef double score, slope, total = 0
        cdef SagaColumn* columns = self.state.columns
        cdef Row row
        for t in range(size):
            self.visit(order + t, remaining - t, &row)
            score = steps_of(kernels).saga_dot(&self.state, &row) + self.base_score(order[t])
            slope = self.weight(order[t]) * self.loss.slope_at(self.y[order[t]], score) / size
            total += slope
            for i in range(row.size):
                j = column_of(&row, i)
                columns[j].gradient += slope * row.values[i]
                columns[j].age = self.state.now
        for t in range(size):
            if size > 1:
                self.rows.fetch(order[t], &row)
            for i in range(row.size):
                j = column_of(&row, i)
                if columns[j].age == self.state.now:  # not yet moved for an earlier row of the batch
                    self.move(columns + j, &self.norms[j, 0])
        self.intercept_squares += total * total
        cdef double step = self.intercept_step / (sqrt(self.intercept_squares) + 1e-100)
        self.move_intercept(-step * total, step)
        self.state.now += 1
        return 0

    cdef inline void move(self, SagaColumn* column, double* norm) noexcept nogil:
        norm[0] += column.gradient * column.gradient
        cdef double step = self.implicit(sqrt(norm[0]) * norm[1])
        cdef double moved = column.coef - step * (column.gradient + self.l2 * column.coef)
        column[0] = SagaColumn(soft_threshold(moved, step * self.l1), 0, step, self.state.now + 1)
