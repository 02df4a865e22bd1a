"""Dual coordinate ascent (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013), for any loss with an l2 penalty.

Each row has a dual value u, which at the optimum is its loss's slope, and coef = -Xᵀ (weights u) / l2. Rows are visited
in random order, and one that rests well inside a straight part of its loss is set aside until the next check. An
intercept needs the weighted u to sum to zero. It acts as one more column, whose origin follows it after each epoch:
the method of multipliers.
"""

import numpy as np

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from talweg._core.matrix.columns cimport Columns
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.objectives.risk cimport Risk
from talweg._core.penalties.penalty cimport first_of
from talweg._core.runtime.buffers cimport Doubles, Indices
from talweg._core.runtime.native cimport LineKernels, LossShape, kernels, kernels_for, poll, prefetch

cdef double INTERCEPT_SHARE = 0.1  # of a typical row's squared length, for the intercept's column
cdef double RELAXATION = 1.3  # steps go this much further than the best, as in successive over-relaxation


cdef struct Row:
    double dual, weight, y, gap, square  # `square` is negative until the first visit


@cython.final
cdef class DualAscent:
    cdef Matrix X, by_rows
    cdef Risk risk
    cdef Doubles table, gradient
    cdef Row* rows
    cdef double[::1] coef
    cdef const double* ease
    cdef object arrays
    cdef Indices active
    cdef double l2, intercept, intercept_square, objective
    cdef double reach  # a row whose pull on its bound is beyond this is set aside
    cdef double work
    cdef uint64_t random

    def __init__(self, Matrix X, Risk risk, const double[::1] ease):
        """The penalty is l2 coef² / (2 ease) for each column. `ease` may be None, for ones."""
        cdef int64_t i, n = risk.n
        self.X, self.by_rows, self.risk = X, X if X.by_rows else Columns(X), risk
        self.table, self.gradient, self.active, self.random = Doubles(), Doubles(), Indices(), 0x9E3779B97F4A7C15
        self.coef, self.arrays, self.ease = np.zeros(X.n_columns()), ease, first_of(ease)
        with nogil:
            risk.start()
            self.table.reset(n * sizeof(Row) // sizeof(double))
            self.rows = <Row*>self.table.data
            self.active.reset(n)
            for i in range(n):
                self.rows[i], self.active.data[i] = Row(0, risk.weights[i], risk.y[i], 0, -1), i
            if not X.by_rows:
                (<Columns>self.by_rows).transpose(X, n, self.active.data)
            self.intercept = risk.intercept.data[0]
            self.intercept_square = INTERCEPT_SHARE * self.typical_row() if risk.has_intercept else 0

    cdef double typical_row(self) noexcept nogil:
        """The mean squared length of a sample of the rows."""
        cdef int64_t i = 0
        cdef double total = 0, weight = DBL_MIN
        while i < self.risk.n:
            if self.rows[i].weight > 0:
                total += self.rows[i].weight * self.square(i)
                weight += self.rows[i].weight
                i += self.risk.n // 256
            i += 1
        return total / weight

    cdef double square(self, int64_t i) noexcept nogil:
        cdef double total, square
        if not self.ease:
            return kernels_for(&self.by_rows.lines).square(&self.by_rows.lines, i)
        kernels_for(&self.by_rows.lines).moments(&self.by_rows.lines, i, self.ease, &total, &square)
        return square

    def solution(self):
        """A view of the coefficients, and the intercept."""
        return np.asarray(self.coef), self.risk.intercept.data[0]

    def maximize(self, double l2, double goal, double patience):
        """Return the relative gap, once it is at most `goal` or seems to need more than `patience` passes over X."""
        cdef double gap
        if self.l2:
            np.multiply(self.coef, self.l2 / l2, out=np.asarray(self.coef))
        with nogil:
            self.l2, self.reach, self.objective = l2, INFINITY, self.objective or self.risk.null_value
            gap = self.ascend(goal, patience * (self.by_rows.entries() + self.risk.n))
        self.X.entries_read += self.work
        return gap

    cdef double ascend(self, double goal, double budget) except? -1 nogil:
        cdef double gap = 1, aim = goal, estimate = INFINITY, before, rate, spent
        cdef bint is_steady = self.risk.loss.is_smooth, is_hopeless, is_due
        cdef int epochs = 0
        self.work = 0
        self.reactivate()
        while True:
            before, spent = estimate, self.work
            estimate, epochs = self.epoch(), epochs + 1
            rate = min(estimate / before, 1.0) if epochs > 1 else 1
            is_hopeless = not (self.work < budget and estimate < INFINITY)
            if is_steady and epochs > 3:
                is_hopeless |= log(aim * self.objective / estimate) * (self.work - spent) < log(rate) * budget
            # The estimate is a mean over the epoch, so its end is nearer. An early check brings back the rows that
            # were set aside too soon, before much is spent on the rest.
            is_due = estimate * sqrt(max(rate, 0.1)) <= max(aim, 0 if is_steady else gap / 300) * self.objective
            if is_due or is_hopeless:
                gap = self.certify(INFINITY if is_hopeless else goal)
                if gap <= goal or is_hopeless:
                    return gap
                if estimate <= aim * self.objective:
                    aim /= 2
                gap = min(gap, 1.0)
                self.reactivate()

    cdef double epoch(self) except? -1 nogil:
        """Visit each active row. Return an estimate of the gap."""
        cdef double gap = self.visit(self.active.size, True)
        if self.risk.loss.has_straight_parts:
            self.focus(self.active.size, gap)
        self.work += 1 + self.risk.n / 8.0
        if self.risk.has_intercept:
            self.intercept -= self.write_slope() * self.intercept_square / self.l2
        return gap

    cdef int focus(self, int64_t count, double gap) except -1 nogil:
        """If a few of the rows just visited hold most of their gap, as near twins do, visit those again and again."""
        cdef int32_t* order = self.active.data
        cdef int64_t a, _, few = 0
        cdef double share = 0
        for a in range(count):
            if self.rows[order[a]].gap > 2.5 * gap / count:
                share += self.rows[order[a]].gap
                order[a], order[few] = order[few], order[a]
                few += 1
        if few < 2 or 2 * few > count or share < gap / 5:
            return 0
        gap = (gap - share) / 10
        for _ in range(count // (2 * few)):
            share = self.visit(few, False)
            if share <= gap:
                break
            self.focus(few, share)
        return 0

    cdef double visit(self, int64_t count, bint sets_aside) except? -1 nogil:
        """Update the first active rows in a new order. Return the sum of their gaps as they were found."""
        cdef const LineKernels* lines = kernels_for(&self.by_rows.lines)
        cdef const int64_t* starts = self.by_rows.lines.starts
        cdef int32_t* order = self.active.data
        cdef double* coef = &self.coef[0]
        cdef Row* row
        cdef double score, new, stiffness, factor, gap = 0, largest = 0
        cdef int64_t a, i, kept = 0, last = count - 1
        self.shuffle(count)
        for a in range(count):
            prefetch(starts + order[min(a + 12, last)])
            prefetch(self.rows + order[min(a + 12, last)])
            i, row = order[a], self.rows + order[a]
            score = lines.dot_fetching(&self.by_rows.lines, i, order[min(a + 4, last)], coef) + self.intercept
            if self.risk.has_offset:
                score += self.risk.offset[i]
            self.work += 1 + starts[i + 1] - starts[i]
            if sets_aside and self.rests(row, score):
                continue
            order[kept] = i
            kept += 1
            if row.square < 0:
                row.square = self.square(i) + self.intercept_square
            stiffness = row.weight * row.square / (RELAXATION * self.l2) + DBL_MIN
            if self.risk.loss.has_straight_parts:
                new = piecewise_dual(&self.risk.loss.shape, row, score, stiffness)
            else:
                new = self.smooth_dual(row, score, stiffness)
            gap += row.gap
            if new != row.dual:
                largest = max(largest, fabs(new - row.dual) * (stiffness + self.risk.loss.softness))
                factor, row.dual = row.weight * (row.dual - new) / self.l2, new
                if self.ease:
                    lines.add_weighted(&self.by_rows.lines, i, factor, self.ease, coef)
                else:
                    lines.add(&self.by_rows.lines, i, factor, coef)
                self.intercept += factor * self.intercept_square
            if a % 64 == 0:
                poll()
        if sets_aside:
            self.active.size, self.reach = kept, largest / 4
        return gap

    cdef double smooth_dual(self, Row* row, double score, double stiffness) noexcept nogil:
        """The u that equals the slope at the score that it leads to, by Newton's method within a bracket."""
        cdef double curvature, step, change = 0
        cdef double excess = self.slope(row, score, &curvature) - row.dual
        cdef double low = min(excess, 0.0), high = max(excess, 0.0)
        cdef bint is_exact = self.risk.loss.is_quadratic
        cdef int _
        row.gap = row.weight * excess * excess / (2 * curvature + (0 if is_exact else fabs(excess)))
        for _ in range(30):
            step = excess / (1 + stiffness * curvature)
            if not low <= change + step <= high:
                step = (low + high) / 2 - change
            change += step
            if is_exact or stiffness * fabs(step) < 0.5:  # over which the curvature changes little
                break
            excess = self.slope(row, score - stiffness * change, &curvature) - row.dual - change
            low, high = (change, high) if excess > 0 else (low, change)
        return row.dual + change

    cdef inline double slope(self, const Row* row, double score, double* curvature) noexcept nogil:
        return self.risk.loss.formulas.derivatives(&self.risk.loss.shape, row.y, score, curvature)

    cdef inline bint rests(self, const Row* row, double score) noexcept nogil:
        cdef const LossShape* shape = &self.risk.loss.shape
        cdef double r = residual(shape, row, score), u = row.dual * side(shape, row)
        if row.weight == 0 or not self.risk.loss.has_straight_parts:
            return row.weight == 0
        return best_dual(shape, r - self.reach, u, 1) == u == best_dual(shape, r + self.reach, u, 1)

    cdef double certify(self, double enough) except? -1 nogil:
        """The relative gap, or a part of it that is above `enough`. Leave the risk at our point."""
        cdef double gap, penalty, excess, heavier
        cdef double* slope = self.risk.slope.data
        cdef int64_t i, size = self.coef.shape[0]
        self.X.multiply(&self.coef[0], self.risk.product.data)
        self.risk.intercept.data[0] = self.intercept
        if self.risk.loss.is_smooth:
            self.risk.fit_intercept()
        # The dual point is made to sum to zero by shrinking its heavier side.
        excess = self.write_slope()
        heavier = (kernels.absolute_sum(self.risk.n, slope) + fabs(excess)) / 2
        for i in range(self.risk.n if self.risk.has_intercept else 0):
            slope[i] *= 1 - fabs(excess) / heavier if slope[i] * excess > 0 else 1
        if not self.risk.loss.is_smooth:
            self.risk.sharpen()
        penalty = self.l2 * self.norm(&self.coef[0]) / 2
        gap, self.objective = self.risk.gap(1), max(self.risk.value + penalty, DBL_MIN)
        if gap <= enough * self.objective:
            self.gradient.reset(size)
            self.X.multiply_transposed(slope, self.gradient.data)
            for i in range(size if self.ease else 0):
                self.gradient.data[i] = self.gradient.data[i] * self.ease[i]
            kernels.add(size, self.l2, &self.coef[0], self.gradient.data)
            gap += self.norm(self.gradient.data) / (2 * self.l2)
        self.work += self.X.entries() / 2.0
        return gap / self.objective if gap < INFINITY else INFINITY

    cdef double norm(self, const double* vector) noexcept nogil:
        """The penalty's, squared."""
        cdef int64_t j
        cdef double total = 0
        if not self.ease:
            return kernels.dot(self.coef.shape[0], vector, vector)
        for j in range(self.coef.shape[0]):
            total += vector[j] / self.ease[j] * vector[j]
        return total

    cdef void reactivate(self) noexcept nogil:
        cdef int64_t i, count = 0
        cdef double score
        for i in range(self.risk.n):
            score = self.risk.product.data[i] + self.intercept + (self.risk.offset[i] if self.risk.has_offset else 0)
            self.active.data[count] = i
            count += not self.rests(self.rows + i, score)
        self.active.size = count

    cdef double write_slope(self) noexcept nogil:
        """From the dual values. Return its sum."""
        cdef double* slope = self.risk.slope.data
        cdef int64_t i
        for i in range(self.risk.n):
            slope[i] = self.rows[i].weight * self.rows[i].dual
        return kernels.sum(self.risk.n, slope)

    cdef void shuffle(self, int64_t count) noexcept nogil:
        cdef int32_t* order = self.active.data
        cdef int64_t a, b
        for a in range(1, count):
            self.random = self.random * <uint64_t>6364136223846793005 + 1
            b = (self.random >> 32) * <uint64_t>(a + 1) >> 32
            order[a], order[b] = order[b], order[a]


# A piecewise loss is a function of the residual r, with the slope u; see native/kernels/losses.inc.

cdef inline double side(const LossShape* shape, const Row* row) noexcept nogil:
    return row.y if shape.classifies else 1


cdef inline double residual(const LossShape* shape, const Row* row, double score) noexcept nogil:
    return row.y * score - shape.margin if shape.classifies else score - row.y


cdef inline double best_dual(const LossShape* shape, double r, double old, double stiffness) noexcept nogil:
    cdef double pull = r + stiffness * old
    pull -= min(max(pull, -shape.dead_zone), shape.dead_zone)
    return min(max(pull / (stiffness + shape.softness), shape.low), shape.high)


cdef inline double piecewise_dual(const LossShape* shape, Row* row, double score, double stiffness) noexcept nogil:
    cdef double r = residual(shape, row, score), u = row.dual * side(shape, row), best = best_dual(shape, r, 0, DBL_MIN)
    row.gap = (best - u) * (r - shape.softness * (best + u) / 2) - shape.dead_zone * (fabs(best) - fabs(u))
    row.gap *= row.weight
    return side(shape, row) * best_dual(shape, r, u, stiffness)
