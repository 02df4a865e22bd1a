"""The weighted mean of a loss over the rows, expanded to second order at the current scores.

The intercept is eliminated: `slope` is the one that the expansion has after the intercept's own Newton step. It sums
to zero, which makes it a feasible dual point, and makes Xᵀ slope the gradient for columns centred by `curvature`.
Where a loss is straight that step would push slopes out of the dual domain, so there the intercept is kept optimal.
"""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, copysign, fabs, isfinite, sqrt
from libc.string cimport memcmp

from talweg._core.runtime.native cimport Slice, kernels, run, share


cdef class Risk:
    def __init__(self, Loss loss, y, weights, offset, bint has_intercept, int threads):
        """The weights sum to 1. The offset may be None."""
        self.loss, self.y, self.weights, self.offset = loss, y, weights, offset
        self.n, self.width, self.threads = len(y), 1, threads
        self.has_intercept, self.has_offset = has_intercept, offset is not None
        self.product, self.old_product, self.shift, self.scores = Doubles(), Doubles(), Doubles(), Doubles()
        self.intercept, self.old_intercept, self.intercept_move = Doubles(), Doubles(), Doubles()
        self.slope, self.curvature, self.intercept_step = Doubles(), Doubles(), Doubles()
        self.has_even_curvature = loss.is_quadratic and not memcmp(
            &self.weights[0], &self.weights[0] + 1, (self.n - 1) * sizeof(double)
        )

    cdef int start(self) except -1 nogil:
        """Move to the best model with no features."""
        self.product.zeros(self.n * self.width)
        self.slope.zeros(self.n * self.width)
        self.curvature.reset(self.n)
        self.intercept.zeros(self.width)
        self.intercept_step.zeros(self.width)
        self.intercept_move.zeros(self.width)
        self.loss.shape.damping = 1
        if self.has_intercept and self.width == 1:
            self.intercept.data[0] = self.loss.best_constant(kernels.dot(self.n, &self.weights[0], &self.y[0]))
            if self.has_offset:
                self.intercept.data[0] = self.intercept.data[0] - kernels.dot(self.n, &self.weights[0], &self.offset[0])
        if not self.loss.is_smooth:
            self.evaluate()
        elif self.has_offset or self.width > 1:
            self.fit_intercept()
        else:
            self.expand()
        self.null_value = self.value
        self.least_value = 1e-22 * self.fixed_squares() if self.loss.is_smooth else 0
        return 0

    cdef int expand(self) except -1 nogil:
        """Bring everything up to date with `product` and `intercept`."""
        if self.loss.has_straight_parts:
            return self.fit_intercept()
        cdef double total_slope = self.evaluate()
        if self.has_intercept:
            self.intercept_step.data[0] = -total_slope / self.total_curvature
            self.intercept_gain = -total_slope * self.intercept_step.data[0]
            self.over_blocks(centre_blocks, 1, NULL)
        return 0

    cdef int fit_intercept(self) except -1 nogil:
        """As `expand`, at the best intercept: secant steps within a bracket, which is halved if they lag."""
        cdef double low = -INFINITY, high = INFINITY, step = 0, before = 0, slope = self.evaluate(), b, secant
        cdef int _
        for _ in range(200 if self.has_intercept else 0):
            b = self.intercept.data[0]
            if isfinite(slope) and fabs(slope) <= 4 * DBL_EPSILON * sqrt(self.total_curvature) * sqrt(
                2 * fabs(self.value) + self.total_curvature * b * b
            ):
                break
            low, high = (b, high) if slope < 0 else (low, b)
            secant = (slope - before) / step if step else self.total_curvature
            if isfinite(high - low):
                step = -slope / secant if fabs(slope) < 0.7 * fabs(before) or slope * before < 0 else INFINITY
                if not low < b + step < high:
                    step = (low + high) / 2 - b
            elif step and not fabs(slope) < 0.3 * fabs(before):
                step *= 3
            elif self.loss.has_straight_parts or self.loss.is_quadratic or fabs(slope) < 4 * secant:
                step = -slope / secant
            else:
                step = copysign(4, -1 if slope != slope else -slope)  # as far as an exponential can be trusted
            if not low < b + step < high:
                break
            self.intercept.data[0] = b + step
            before, slope = slope, self.evaluate()
        return 0 if self.loss.has_straight_parts else self.expand()

    cdef double gap(self, double scale) except? -1 nogil:
        """The loss's share of the duality gap at the dual point `scale * slope`."""
        cdef double totals[4]
        self.dual_scale = scale
        self.over_blocks(gap_blocks, self.loss.work, totals)
        return max(totals[0], 0.0)

    cpdef double steepest(self) noexcept:
        """The largest slope of any row's own loss."""
        cdef int64_t i, k
        cdef double largest = 0
        for k in range(self.width):
            for i in range(self.n):
                largest = max(largest, fabs(self.slope.data[k * self.n + i]) / (self.weights[i] + DBL_MIN))
        return largest

    cdef double fixed_squares(self) noexcept nogil:
        """The squares of the intercept and offset, weighted by curvature: their share of the scores' rounding."""
        cdef double total = self.total_curvature * kernels.dot(self.width, self.intercept.data, self.intercept.data)
        cdef int64_t k
        for k in range(self.width if self.has_offset else 0):
            total += kernels.weighted_square(self.n, self.curvature.data, &self.offset[k * self.n])
        return total

    cdef double score_squares(self) noexcept nogil:
        """Those of the scores themselves."""
        cdef double scores[BLOCK]
        cdef double total = 0
        cdef int64_t k, block, size
        for k in range(self.width):
            for block in range((self.n + BLOCK - 1) // BLOCK):
                size = block_size(<void*>self, block)
                self.write_scores(block * BLOCK, size, k, scores)
                total += kernels.weighted_square(size, self.curvature.data + block * BLOCK, scores)
        return total

    # A line search calls `remember`, writes `product` for the whole step, calls `aim`, and then `move` or `retreat`.

    cdef int remember(self) except -1 nogil:
        self.old_intercept.assign(self.width, self.intercept.data)
        self.old_product.reset(self.product.size)
        self.old_product.swap(self.product)
        return 0

    cdef int aim(self) except -1 nogil:
        """Find the intercept's part of the step, from the expansion at the old point."""
        cdef double shift
        if self.has_intercept:
            shift = kernels.dot(self.n, self.curvature.data, self.product.data)
            shift -= kernels.dot(self.n, self.curvature.data, self.old_product.data)
            self.intercept_move.data[0] = self.intercept_step.data[0] - shift / self.total_curvature
        return 0

    cdef int move(self, double length) except -1 nogil:
        """Each length is half the last, from 1. Damping falls while whole steps succeed (Levenberg 1944)."""
        cdef int64_t i
        cdef double* product = self.product.data
        for i in range(self.product.size if length < 1 else 0):
            product[i] = (product[i] + self.old_product.data[i]) / 2
        for i in range(self.width):
            self.intercept.data[i] = self.old_intercept.data[i] + length * self.intercept_move.data[i]
        self.loss.shape.damping = min(max(self.loss.shape.damping * (0.2 if length == 1 else 6), 1e-12), 1.0)
        return self.expand()

    cdef int retreat(self) except -1 nogil:
        self.intercept.assign(self.width, self.old_intercept.data)
        self.product.swap(self.old_product)
        return self.expand()

    cdef double escape(self) noexcept nogil:
        """The farthest that the last move took a score in a direction in which its loss falls for ever."""
        cdef int64_t i
        cdef double farthest = 0, shift = self.intercept.data[0] - self.old_intercept.data[0]
        for i in range(self.n):
            if self.weights[i] > 0:
                farthest = max(
                    farthest,
                    (self.product.data[i] - self.old_product.data[i] + shift) * self.loss.falls_towards(self.y[i]),
                )
        return farthest

    cdef int smooth(self, double softness, bint centres) except -1 nogil:
        """Round off the loss's kinks. Centred on the current dual point, that is the augmented Lagrangian."""
        cdef int64_t i
        self.shift.reset(self.n * centres)
        for i in range(self.shift.size):
            self.shift.data[i] = softness * (self.slope.data[i] / (self.weights[i] + DBL_MIN))
        self.loss.shape.softness = softness
        return self.expand()

    cdef int sharpen(self) except -1 nogil:
        """Let `value` and `gap` be those of the true loss, while `slope` stays the dual point that it is."""
        self.shift.size = 0
        self.loss.shape.softness = self.loss.softness
        self.value = self.gap(0)
        return 0

    cdef int couple(self, double* change) except -1 nogil:
        """For several scores a row: multiply a change of them by the Hessian, with the intercepts eliminated."""
        return 0

    cdef double evaluate(self) except? -1 nogil:
        """Expand the loss as it stands, and return the sum of its slopes."""
        cdef double totals[4]
        if self.loss.is_native:
            self.over_blocks(expand_blocks, self.loss.work, totals)
        else:
            self.scores.reset(self.n)
            self.write_scores(0, self.n, 0, self.scores.data)
            totals[0] = self.loss.expand(
                self.n, &self.y[0], &self.weights[0], self.scores.data, self.slope.data, self.curvature.data
            )
            totals[1], totals[2] = kernels.sum(self.n, self.slope.data), kernels.sum(self.n, self.curvature.data)
        self.value, self.total_curvature = totals[0], max(totals[2], DBL_MIN)
        return totals[1]

    cdef int over_blocks(self, Body body, double work, double* totals) except -1 nogil:
        work *= self.n * self.width
        return run(body, <void*>self, share((self.n + BLOCK - 1) // BLOCK, work, self.threads), totals)

    cdef void write_scores(self, int64_t first, int64_t size, int64_t k, double* scores) noexcept nogil:
        cdef int64_t i, start = k * self.n + first
        cdef const double* product = self.product.data + start
        cdef double intercept = self.intercept.data[k]
        for i in range(size):
            scores[i] = product[i] + intercept
        if self.has_offset:
            kernels.add(size, 1, &self.offset[start], scores)
        if self.shift.size:
            kernels.add(size, 1, self.shift.data + start, scores)

    cdef void expand_block(self, int64_t first, int64_t size, double* sums) noexcept nogil:
        cdef double scores[BLOCK]
        cdef double* slope = self.slope.data + first
        cdef double* curvature = self.curvature.data + first
        self.write_scores(first, size, 0, scores)
        sums[0] += self.loss.formulas.expand(
            &self.loss.shape, size, &self.y[first], &self.weights[first], scores, slope, curvature
        )
        sums[1] += kernels.sum(size, slope)
        sums[2] += kernels.sum(size, curvature)

    cdef void centre_block(self, int64_t first, int64_t size) noexcept nogil:
        kernels.add(size, self.intercept_step.data[0], self.curvature.data + first, self.slope.data + first)

    cdef double gap_block(self, int64_t first, int64_t size) noexcept nogil:
        cdef double scores[BLOCK]
        self.write_scores(first, size, 0, scores)
        return self.loss.formulas.gap(
            &self.loss.shape, size, &self.y[first], &self.weights[first], scores, self.slope.data + first,
            self.dual_scale,
        )


cdef inline int64_t block_size(void* risk, int64_t block) noexcept nogil:
    return min((<Risk>risk).n - block * BLOCK, <int64_t>BLOCK)


cdef void expand_blocks(void* risk, Slice* slice) noexcept nogil:
    cdef int64_t block
    for block in range(slice.first, slice.last):
        (<Risk>risk).expand_block(block * BLOCK, block_size(risk, block), slice.sums)


cdef void centre_blocks(void* risk, Slice* slice) noexcept nogil:
    cdef int64_t block
    for block in range(slice.first, slice.last):
        (<Risk>risk).centre_block(block * BLOCK, block_size(risk, block))


cdef void gap_blocks(void* risk, Slice* slice) noexcept nogil:
    cdef int64_t block
    for block in range(slice.first, slice.last):
        slice.sums[0] += (<Risk>risk).gap_block(block * BLOCK, block_size(risk, block))
