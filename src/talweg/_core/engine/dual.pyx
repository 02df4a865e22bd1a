"""Dual coordinate ascent (Hsieh et al. 2008), for a piecewise loss with an l2 penalty, as in a support vector machine.

Each row has a dual value u, and coef = -Xᵀ (weights u) / l2. Rows are visited in random order, and one that rests
well inside a straight part of its loss is set aside until the next check. An intercept needs the weighted u to sum to
zero. It acts as one more column, whose origin follows it after each epoch: the method of multipliers.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs

from talweg._core.matrix.columns cimport Columns
from talweg._core.runtime.native cimport LineKernels, LossShape, kernels, kernels_for, poll


@cython.final
cdef class DualAscent:
    def __init__(self, Model model):
        """The model is on all of X."""
        cdef int64_t i, n = model.risk.n
        cdef Columns transposed = None if model.matrix.by_rows else Columns(model.matrix)
        self.model, self.risk, self.rows = model, model.risk, transposed or model.matrix
        self.duals, self.squares, self.active, self.random = Doubles(), Doubles(), Indices(), 0x9E3779B97F4A7C15
        with nogil:
            self.active.reset(n)
            for i in range(n):
                self.active.data[i] = i
            if transposed is not None:
                transposed.transpose(model.matrix, n, self.active.data)
            self.duals.zeros(n)
            self.squares.reset(n)
            for i in range(n):
                self.squares.data[i] = kernels_for(&self.rows.lines).square(&self.rows.lines, i)
                if i % 1024 == 0:
                    poll()
            if self.risk.has_intercept:
                self.intercept_square = 0.1 * kernels.dot(n, &self.risk.weights[0], self.squares.data)

    cdef double maximize(self, double l2, double goal, double passes) except -1 nogil:
        """Return the relative gap, once it is at most `goal` or the work of this many passes over X is spent."""
        cdef int64_t i
        cdef double gap = INFINITY, estimate, reach = INFINITY, objective = self.risk.null_value, aim = goal
        self.l2, self.work_left = l2, passes * (self.rows.entries() + self.risk.n)
        self.intercept = self.risk.intercept.data[0]
        self.write_slope()
        self.model.differentiate()
        for i in range(self.model.size):
            self.model.coef.data[i] = -self.model.gradient.data[i] / l2
        while gap > goal and self.work_left > 0:
            estimate = INFINITY
            # An early check brings back rows that were set aside too soon, before much is spent on the rest.
            while estimate > max(0.7 * aim, min(gap, 1.0) / 300) * objective and self.work_left > 0:
                estimate = self.epoch(&reach)
            gap, objective = self.certify(), self.model.objective()
            if gap > goal and estimate <= aim * objective:
                aim /= 2
            self.reactivate(reach)
        return gap

    cdef double epoch(self, double* reach) except -1 nogil:
        """Set aside rows whose pull on their bound is beyond `reach`, and update it. Return an estimate of the gap."""
        cdef const LineKernels* lines = kernels_for(&self.rows.lines)
        cdef LossShape shape = self.risk.loss.shape
        cdef double* scores = self.risk.product.data
        cdef double* factors = self.risk.slope.data
        cdef double side, r, old, new, stiffness, weight, gap = 0, largest = 0
        cdef int64_t a, i, kept = 0
        shape.softness = self.risk.loss.softness
        self.shuffle()
        for a in range(self.active.size):
            i = self.active.data[a]
            old, weight = self.duals.data[i], self.risk.weights[i]
            lines.dots(&self.rows.lines, i, i + 1, self.model.coef.data, scores)
            self.work_left -= 1 + self.rows.lines.starts[i + 1] - self.rows.lines.starts[i]
            side, r = self.side(i), self.residual(i, scores[i] + self.intercept)
            if weight == 0 or best_dual(&shape, r - reach[0], old, 1) == old == best_dual(&shape, r + reach[0], old, 1):
                continue
            self.active.data[kept] = i
            kept += 1
            stiffness = weight * (self.squares.data[i] + self.intercept_square) / self.l2 + DBL_MIN
            new = best_dual(&shape, r, old, stiffness)
            if new != old:
                gap += weight * row_gap(&shape, r, old)
                largest = max(largest, fabs(new - old) * (stiffness + shape.softness))
                self.duals.data[i], factors[i] = new, side * weight * (old - new) / self.l2
                lines.combine(&self.rows.lines, i, i + 1, factors, self.model.coef.data)
                self.intercept += factors[i] * self.intercept_square
            if a % 256 == 0:
                poll()
        self.active.size, reach[0] = kept, largest
        self.work_left -= 1
        self.intercept -= self.write_slope() * self.intercept_square / self.l2
        return gap

    cdef double certify(self) except -1 nogil:
        """Leave the risk at our point, with a dual point that is made to sum to zero by shrinking its heavier side."""
        cdef double excess = self.write_slope(), heavier = (kernels.absolute_sum(self.risk.n, self.risk.slope.data))
        cdef double* slope = self.risk.slope.data
        cdef int64_t i
        heavier = (heavier + fabs(excess)) / 2
        for i in range(self.risk.n if self.risk.has_intercept else 0):
            if slope[i] * excess > 0:
                slope[i] *= 1 - fabs(excess) / heavier
        self.model.matrix.multiply(self.model.coef.data, self.risk.product.data)
        self.risk.intercept.data[0] = self.intercept
        self.risk.sharpen()
        self.model.differentiate()
        self.work_left -= self.rows.entries()
        return self.model.gap()

    cdef void reactivate(self, double reach) noexcept nogil:
        cdef const LossShape* shape = &self.risk.loss.shape
        cdef int64_t i
        cdef double r, u
        self.active.size = 0
        for i in range(self.risk.n):
            r, u = self.residual(i, self.risk.product.data[i] + self.intercept), self.duals.data[i]
            if not best_dual(shape, r - reach, u, 1) == u == best_dual(shape, r + reach, u, 1):
                self.active.data[self.active.size] = i
                self.active.size = self.active.size + 1

    cdef double write_slope(self) noexcept nogil:
        """From the dual values. Return its sum."""
        cdef int64_t i
        for i in range(self.risk.n):
            self.risk.slope.data[i] = self.side(i) * self.risk.weights[i] * self.duals.data[i]
        return kernels.sum(self.risk.n, self.risk.slope.data)

    cdef double side(self, int64_t i) noexcept nogil:
        return self.risk.y[i] if self.risk.loss.shape.classifies else 1

    cdef double residual(self, int64_t i, double score) noexcept nogil:
        if self.risk.has_offset:
            score += self.risk.offset[i]
        if self.risk.loss.shape.classifies:
            return self.risk.y[i] * score - self.risk.loss.shape.margin
        return score - self.risk.y[i]

    cdef void shuffle(self) noexcept nogil:
        cdef int64_t a, b
        for a in range(1, self.active.size):
            self.random = self.random * <uint64_t>6364136223846793005 + 1
            b = (self.random >> 32) * <uint64_t>(a + 1) >> 32
            self.active.data[a], self.active.data[b] = self.active.data[b], self.active.data[a]


cdef inline double best_dual(const LossShape* shape, double r, double old, double stiffness) noexcept nogil:
    cdef double pull = r + stiffness * old
    pull -= min(max(pull, -shape.dead_zone), shape.dead_zone)
    return min(max(pull / (stiffness + shape.softness), shape.low), shape.high)


cdef inline double row_gap(const LossShape* shape, double r, double u) noexcept nogil:
    cdef double best = best_dual(shape, r, 0, DBL_MIN)
    return (best - u) * (r - shape.softness * (best + u) / 2) - shape.dead_zone * (fabs(best) - fabs(u))
