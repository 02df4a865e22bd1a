"""The weighted mean of a loss over the rows, expanded to second order at the current scores.

The intercept is eliminated: `slope` is the one that the expansion has after the intercept's own Newton step. It sums
to zero, which makes it a feasible dual point, and makes Xᵀ slope the gradient for columns centred by `curvature`.
"""

cimport cython
from libc.string cimport memcmp

from talweg._core.runtime.native cimport Slice, kernels, run, share

cdef enum:
    BLOCK = 1024  # rows that stay in the first cache


@cython.final
cdef class Risk:
    def __init__(self, Loss loss, const double[::1] y, const double[::1] weights, bint has_intercept, int threads):
        """The weights sum to 1."""
        self.loss, self.y, self.weights, self.has_intercept, self.threads = loss, y, weights, has_intercept, threads
        self.n = y.shape[0]
        self.product, self.slope, self.curvature = Doubles(), Doubles(), Doubles()
        self.slope.reset(self.n)
        self.curvature.reset(self.n)
        self.has_even_curvature = loss.is_quadratic and not memcmp(
            &weights[0], &weights[0] + 1, (self.n - 1) * sizeof(double)
        )

    cdef int start(self) except -1 nogil:
        """Move to the best model with no features."""
        self.product.zeros(self.n)
        self.intercept = 0
        if self.has_intercept:
            self.intercept = self.loss.best_constant(kernels.dot(self.n, &self.weights[0], &self.y[0]))
        return self.expand()

    cdef int expand(self) except -1 nogil:
        """Bring everything up to date with `product` and `intercept`."""
        cdef double totals[4]
        self.over_blocks(expand_blocks, self.loss.work, totals)
        self.value, self.total_curvature = totals[0], totals[2]
        if self.has_intercept:
            self.intercept_step = -totals[1] / self.total_curvature
            self.over_blocks(centre_blocks, 1, NULL)
        return 0

    cdef double gap(self, double scale) except? -1 nogil:
        """The loss's share of the duality gap at the dual point `scale * slope`."""
        cdef double totals[4]
        self.dual_scale = scale
        self.over_blocks(conjugate_blocks, self.loss.work, totals)
        return max(totals[0], 0.0)

    cdef double escape(self, const double* old_product, double old_intercept) noexcept nogil:
        """The farthest that a score has moved in a direction in which its loss falls for ever."""
        cdef int64_t i
        cdef double move, farthest = 0
        for i in range(self.n):
            if self.weights[i] > 0:
                move = self.product.data[i] - old_product[i] + self.intercept - old_intercept
                farthest = max(farthest, move * self.loss.falls_towards(self.y[i]))
        return farthest

    cdef int over_blocks(self, Body body, double work, double* totals) except -1 nogil:
        return run(body, <void*>self, share((self.n + BLOCK - 1) // BLOCK, work * self.n, self.threads), totals)

    cdef int64_t score_block(self, int64_t first, double* scores) noexcept nogil:
        cdef int64_t i, size = min(self.n - first, <int64_t>BLOCK)
        cdef const double* product = self.product.data + first
        cdef double intercept = self.intercept
        for i in range(size):
            scores[i] = product[i] + intercept
        return size

    cdef void expand_block(self, int64_t first, double* sums) noexcept nogil:
        cdef double scores[BLOCK]
        cdef int64_t size = self.score_block(first, scores)
        cdef double* slope = self.slope.data + first
        cdef double* curvature = self.curvature.data + first
        sums[0] += self.loss.formulas.expand(&self.loss.shape, size, &self.y[first], &self.weights[first], scores, slope, curvature)
        sums[1] += kernels.sum(size, slope)
        sums[2] += kernels.sum(size, curvature)

    cdef void centre_block(self, int64_t first) noexcept nogil:
        cdef int64_t size = min(self.n - first, <int64_t>BLOCK)
        kernels.add(size, self.intercept_step, self.curvature.data + first, self.slope.data + first)

    cdef double conjugate_block(self, int64_t first) noexcept nogil:
        cdef double scores[BLOCK]
        cdef int64_t size = self.score_block(first, scores)
        return self.loss.formulas.gap(
            &self.loss.shape, size, &self.y[first], &self.weights[first], scores, self.slope.data + first, self.dual_scale
        )


cdef void expand_blocks(void* risk, Slice* slice) noexcept nogil:
    cdef int64_t block
    for block in range(slice.first, slice.last):
        (<Risk>risk).expand_block(block * BLOCK, slice.sums)


cdef void centre_blocks(void* risk, Slice* slice) noexcept nogil:
    cdef int64_t block
    for block in range(slice.first, slice.last):
        (<Risk>risk).centre_block(block * BLOCK)


cdef void conjugate_blocks(void* risk, Slice* slice) noexcept nogil:
    cdef int64_t block
    for block in range(slice.first, slice.last):
        slice.sums[0] += (<Risk>risk).conjugate_block(block * BLOCK)
