"""The multinomial logistic loss, log(sum(exp(z))) - z[y], with y the number of the class.

Arrays hold one class after another. A row's Hessian is its weight times diag(p) - p pᵀ. `curvature` has the mean of
that diagonal, which is enough to precondition with.
"""

cimport cython
from libc.float cimport DBL_MIN

from talweg._core.runtime.native cimport kernels, poll

from talweg._core.losses.loss import LogisticLoss


@cython.final
cdef class MultinomialRisk(Risk):
    def __init__(self, int64_t classes, y, weights, offset, bint has_intercept, int threads):
        Risk.__init__(self, LogisticLoss(), y, weights, offset, has_intercept, threads)
        self.width, self.intercept_hessian = classes, Cholesky()
        self.probabilities, self.weighted, self.totals, self.change = Doubles(), Doubles(), Doubles(), Doubles()
        self.probabilities.reset(self.n * classes)
        self.weighted.reset(self.n * classes)
        self.totals.reset(classes)

    cdef int expand(self) except -1 nogil:
        cdef int64_t k
        self.evaluate()
        if self.has_intercept:
            self.factor_intercepts()
            self.follow(self.slope.data)
            self.intercept_step.assign(self.width, self.totals.data)
            self.intercept_gain = 0
            for k in range(self.width):
                self.intercept_gain += self.totals.data[k] * kernels.sum(self.n, self.change.data + k * self.n)
        return 0

    cdef int fit_intercept(self) except -1 nogil:
        cdef int _
        cdef double size
        self.expand()
        for _ in range(200 if self.has_intercept else 0):
            size = kernels.largest(self.width, self.intercept_step.data)
            if not size > 1e-9:
                break
            kernels.add(self.width, 1 / max(size, 1.0), self.intercept_step.data, self.intercept.data)
            self.expand()
        return 0

    cdef int aim(self) except -1 nogil:
        if self.has_intercept:
            self.scores.assign(self.product.size, self.product.data)
            kernels.add(self.scores.size, -1, self.old_product.data, self.scores.data)
            self.couple(self.scores.data)
            self.intercept_move.assign(self.width, self.totals.data)
            kernels.add(self.width, 1, self.intercept_step.data, self.intercept_move.data)
        return 0

    cdef double escape(self) noexcept nogil:
        cdef int64_t i, k
        cdef double farthest = 0
        for i in range(self.n):
            for k in range(self.width if self.weights[i] > 0 else 0):
                farthest = max(farthest, last_move(self, i, <int64_t>self.y[i]) - last_move(self, i, k))
        return farthest

    cdef int couple(self, double* change) except -1 nogil:
        self.weigh(change)
        return self.follow(change) if self.has_intercept else 0

    cdef int weigh(self, double* change) except -1 nogil:
        """Multiply each row's change of scores by its Hessian."""
        kernels.softmax_weigh(self.n, self.width, self.probabilities.data, &self.weights[0], change)
        return poll()

    cdef int follow(self, double* slope) except -1 nogil:
        """Add the change that the intercepts' Newton step makes to a slope. The step is left in `totals`."""
        cdef int64_t i, k
        for k in range(self.width):
            self.totals.data[k] = -kernels.sum(self.n, slope + k * self.n)
        self.intercept_hessian.solve(self.totals.data)
        self.change.reset(self.n * self.width)
        for k in range(self.width):
            for i in range(k * self.n, (k + 1) * self.n):
                self.change.data[i] = self.totals.data[k]
        self.weigh(self.change.data)
        kernels.add(self.change.size, 1, self.change.data, slope)
        return 0

    cdef int factor_intercepts(self) except -1 nogil:
        """The Hessian is the Laplacian of a graph, so built from its edges it cancels nothing. Shifting all intercepts
        alike changes no loss, so that direction is given a curvature."""
        cdef int64_t k, m
        cdef double edge, level = self.total_curvature / self.width
        cdef double* column
        self.intercept_hessian.reset(self.width)
        self.totals.zeros(self.width)
        for k in range(self.width):
            column = self.intercept_hessian.column(k)
            for m in range(k + 1, self.width):
                edge = kernels.dot(self.n, self.weighted.data + k * self.n, self.probabilities.data + m * self.n)
                column[m] = level - edge
                self.totals.data[k], self.totals.data[m] = self.totals.data[k] + edge, self.totals.data[m] + edge
            column[k] = self.totals.data[k] + level * (1 + 1e-14 * self.width) + DBL_MIN
            poll()
        self.intercept_hessian.factor(self.threads)
        return 0

    cdef void expand_block(self, int64_t first, int64_t size, double* sums) noexcept nogil:
        cdef int64_t k
        for k in range(self.width):
            self.write_scores(first, size, k, self.probabilities.data + k * self.n + first)
        sums[0] += kernels.softmax_expand(
            size, self.width, self.n, &self.y[first], &self.weights[first], self.probabilities.data + first,
            self.weighted.data + first, self.slope.data + first, self.curvature.data + first,
        )
        sums[2] += kernels.sum(size, self.curvature.data + first)

    cdef double gap_block(self, int64_t first, int64_t size) noexcept nogil:
        cdef int64_t k
        cdef double total = 0
        for k in range(self.width):
            total += kernels.softmax_gap(
                size, k, &self.y[first], &self.weights[first], self.probabilities.data + k * self.n + first,
                self.slope.data + k * self.n + first, self.dual_scale,
            )
        return total


cdef inline double last_move(MultinomialRisk risk, int64_t i, int64_t k) noexcept nogil:
    i += k * risk.n
    return risk.product.data[i] - risk.old_product.data[i] + risk.intercept.data[k] - risk.old_intercept.data[k]
