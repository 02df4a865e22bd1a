"""Objectives that see x through one product with a matrix: the risk of a linear model, and a quadratic.

Each keeps that product at the current point. Along a line it changes linearly, so a trial reads no matrix.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

import numpy as np

from talweg._core.losses.loss cimport Loss
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.matrix.rows cimport View
from talweg._core.objectives.objective cimport Objective
from talweg._core.penalties.penalty cimport ModelPenalty, Part
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport Slice, kernels, poll, run, share

cdef enum:
    BLOCK = 1024  # rows that stay in the first cache
    BATCH_BLOCK = 64  # rows of X that are still cached when their slopes are known


cdef class LinearImage(Objective):
    cdef View matrix
    cdef Doubles image, motion  # of the current point, and of the line's direction
    cdef double travelled  # the sizes of the images since the last fresh one, to which its rounding is in proportion

    def __init__(self, Matrix matrix, int threads):
        self.matrix, self.threads = View(matrix, threads), threads
        self.has_hessian = self.has_hessian_product = self.has_line = True
        self.image, self.motion = Doubles(), Doubles()
        self.image.reset(matrix.n_rows())
        self.motion.zeros(matrix.n_rows())

    cdef int advance(self, double step) except -1 nogil:
        """Move the image along the line, and return whether it is still accurate."""
        self.travelled += kernels.largest(self.image.size, self.image.data)
        kernels.add(self.image.size, step, self.motion.data, self.image.data)
        return self.travelled <= 1000 * kernels.largest(self.image.size, self.image.data)

    def constant_product(self, const double[::1] vector):
        """The Hessian of `power_method`, which must have run, times a vector."""
        self.check_size(vector.shape[0])
        product = np.empty(self.size)
        cdef double[::1] out = product
        with nogil:
            self.hessian_product(NULL, &vector[0], &out[0])
        return product

    def power_method(self, double[::1] vector, double tol, int limit):
        """Turn a unit vector, in place, towards the eigenvector of largest magnitude of the Hessian at zero.

        Return the length of its product with the Hessian, which never exceeds the norm, and the relative residual.
        """
        cdef int64_t j
        cdef double largest, length = 0, residual = 1
        cdef Doubles origin = Doubles(), product = Doubles()
        self.check_size(vector.shape[0])
        with nogil:
            origin.zeros(self.size)
            product.reset(self.size)
            self.value(origin.data)
            self.fix_hessian(origin.data)
            while limit and residual > tol:
                limit -= 1
                self.hessian_product(origin.data, &vector[0], product.data)
                largest = kernels.largest(self.size, product.data)
                if largest == 0:
                    length = residual = 0
                    break
                for j in range(self.size):
                    product.data[j] /= largest
                length = sqrt(kernels.dot(self.size, product.data, product.data))
                # What is left of the old vector beside the new one: the sine of the angle between them.
                kernels.add(
                    self.size, -kernels.dot(self.size, product.data, &vector[0]) / length**2, product.data, &vector[0]
                )
                residual = sqrt(kernels.dot(self.size, &vector[0], &vector[0]))
                for j in range(self.size):
                    vector[j] = product.data[j] / length
                length *= largest
                poll()
        return length, residual


@cython.final
cdef class Quadratic(LinearImage):
    """xᵀHx / 2 + cᵀx + constant, for a symmetric H that is stored by rows or is 1 x 1."""

    cdef const double[::1] c
    cdef double constant, line_value, line_slope, line_curvature

    def __init__(self, Matrix H, const double[::1] c, double constant, int threads):
        LinearImage.__init__(self, H, threads)
        self.c, self.constant, self.size = c, constant, c.shape[0]

    cdef double value(self, const double* x) except? -1 nogil:
        self.matrix.multiply(x, self.image.data)
        self.travelled = 0
        return self.current_value(x)

    cdef double current_value(self, const double* x) noexcept nogil:
        return kernels.dot(self.size, x, self.image.data) / 2 + kernels.dot(self.size, x, &self.c[0]) + self.constant

    cdef int gradient(self, const double* x, double* out) except -1 nogil:
        memcpy(out, self.image.data, self.size * sizeof(double))
        kernels.add(self.size, 1, &self.c[0], out)
        return 0

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        cdef int64_t j
        memset(out, 0, self.size * self.size * sizeof(double))
        for j in range(self.size):
            self.matrix.add_row(j, 1, out + j * self.size)
        return 0

    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil:
        return self.matrix.multiply(vector, out)

    cdef int begin_line(self, const double* x, const double* direction) except -1 nogil:
        self.gradient(x, self.motion.data)
        self.line_value, self.line_slope = self.current_value(x), kernels.dot(self.size, direction, self.motion.data)
        self.matrix.multiply(direction, self.motion.data)
        self.line_curvature = kernels.dot(self.size, direction, self.motion.data)
        return 0

    cdef double along_line(self, double step, double* slope) except? -1 nogil:
        slope[0] = self.line_slope + step * self.line_curvature
        return self.line_value + step * (self.line_slope + step * self.line_curvature / 2)

    cdef int end_line(self, double step, const double* x) except -1 nogil:
        if not self.advance(step):
            self.value(x)
        return 0


@cython.final
cdef class LinearRisk(LinearImage):
    """sum(weights loss(y, X w + b + offset)) + alpha |w|² / 2. x is w, and then b if there is an intercept.

    `by_rows()` gives X stored by rows, which only minibatches and the dense Hessian need. `offset` may be None.
    """

    cdef Loss loss
    cdef const double[::1] y, weights, offset
    cdef double alpha
    cdef bint has_intercept, has_offset
    cdef int64_t width
    cdef object by_rows
    cdef View rows
    cdef Doubles slope, curvature, trial_slope, trial_curvature  # weighted derivatives of each row's loss
    cdef Doubles border  # the intercept's row of the Hessian
    cdef double step  # of the latest trial
    cdef double squares[3]  # w·w, w·d and d·d for the line's direction d

    def __init__(self, Matrix X, by_rows, Loss loss, y, weights, offset, double alpha, bint has_intercept, int threads):
        LinearImage.__init__(self, X, threads)
        self.by_rows, self.loss, self.y, self.weights, self.offset = by_rows, loss, y, weights, offset
        self.alpha, self.has_intercept, self.has_offset = alpha, has_intercept, offset is not None
        self.n_rows, self.width, self.size = X.n_rows(), X.n_columns(), X.n_columns() + has_intercept
        self.has_hessian = self.has_hessian_product = loss.is_smooth
        self.slope, self.curvature, self.trial_slope, self.trial_curvature = Doubles(), Doubles(), Doubles(), Doubles()
        self.border = Doubles()

    cdef int predict(self, const double* x, double* out) except -1 nogil:
        cdef int64_t i
        self.matrix.multiply(x, out)
        cdef double intercept = x[self.width] if self.has_intercept else 0
        for i in range(self.n_rows if self.has_intercept else 0):
            out[i] += intercept
        return 0

    cdef int pull_back(self, const double* by_row, double* out) except -1 nogil:
        """The transpose of `predict`."""
        if self.has_intercept:
            out[self.width] = kernels.sum(self.n_rows, by_row)
        return self.matrix.multiply_transposed(by_row, out)

    cdef double l2_term(self, const double* x) noexcept nogil:
        return self.alpha / 2 * kernels.dot(self.width, x, x) if self.alpha else 0

    cdef int add_l2_gradient(self, const double* x, double* out) except -1 nogil:
        if self.alpha:
            kernels.add(self.width, self.alpha, x, out)
        return 0

    cdef double try_step(self, double step, double* slope) except? -1 nogil:
        """The loss at a step along the line, and its derivative. The rows' derivatives go to the trial buffers."""
        cdef double totals[4]
        cdef int64_t block, blocks = (self.n_rows + BLOCK - 1) // BLOCK
        self.step = step
        self.trial_slope.reset(self.n_rows)
        self.trial_curvature.reset(self.n_rows)
        if self.loss.is_native:
            run(expand_blocks, <void*>self, share(blocks, self.loss.work * self.n_rows, self.threads), totals)
        else:  # it may raise
            totals[0] = totals[1] = 0
            for block in range(blocks):
                self.expand_block(block * BLOCK, totals)
        slope[0] = totals[1]
        return totals[0]

    cdef int expand_block(self, int64_t first, double* sums) except -1 nogil:
        cdef double scores[BLOCK]
        cdef int64_t size = min(self.n_rows - first, <int64_t>BLOCK)
        cdef double* slope = self.trial_slope.data + first
        memcpy(scores, self.image.data + first, size * sizeof(double))
        if self.step:
            kernels.add(size, self.step, self.motion.data + first, scores)
        sums[0] += self.loss.expand(
            size, &self.y[first], &self.weights[first], scores, slope, self.trial_curvature.data + first
        )
        sums[1] += kernels.dot(size, slope, self.motion.data + first)
        return 0

    cdef void accept_trial(self) noexcept nogil:
        self.slope.swap(self.trial_slope)
        self.curvature.swap(self.trial_curvature)

    cdef double value(self, const double* x) except? -1 nogil:
        cdef double unused
        self.predict(x, self.image.data)
        if self.has_offset:
            kernels.add(self.n_rows, 1, &self.offset[0], self.image.data)
        self.travelled = 0
        cdef double value = self.try_step(0, &unused)
        self.accept_trial()
        return value + self.l2_term(x)

    cdef int gradient(self, const double* x, double* out) except -1 nogil:
        self.pull_back(self.slope.data, out)
        return self.add_l2_gradient(x, out)

    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil:
        self.matrix.multiply_gram(self.curvature.data, vector, out)
        if self.has_intercept:
            kernels.add(self.width, vector[self.width], self.border.data, out)
            out[self.width] = kernels.dot(self.size, self.border.data, vector)
        return self.add_l2_gradient(vector, out)

    cdef int fix_hessian(self, const double* x) except -1 nogil:
        if self.has_intercept:
            self.border.reset(self.size)
            self.pull_back(self.curvature.data, self.border.data)
        return 0

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        cdef int64_t i, j
        memset(out, 0, self.size * self.size * sizeof(double))
        self.fetch_rows()
        self.rows.add_gram(self.curvature.data, self.size, out)
        if self.has_intercept:
            self.pull_back(self.curvature.data, out + self.width * self.size)
        for i in range(self.size):
            out[i * self.size + i] += self.alpha if i < self.width else 0
            for j in range(i):
                out[j * self.size + i] = out[i * self.size + j]
            if i % 256 == 255:
                poll()
        return 0

    cdef int begin_line(self, const double* x, const double* direction) except -1 nogil:
        if self.alpha:
            self.squares[0] = kernels.dot(self.width, x, x)
            self.squares[1] = kernels.dot(self.width, x, direction)
            self.squares[2] = kernels.dot(self.width, direction, direction)
        return self.predict(direction, self.motion.data)

    cdef double along_line(self, double step, double* slope) except? -1 nogil:
        cdef double value = self.try_step(step, slope)
        slope[0] += self.alpha * (self.squares[1] + step * self.squares[2])
        return value + self.alpha * (self.squares[0] / 2 + step * (self.squares[1] + step * self.squares[2] / 2))

    cdef int end_line(self, double step, const double* x) except -1 nogil:
        self.accept_trial()
        if not self.advance(step):
            self.value(x)
        return 0

    def gap(self, const double[::1] x, ModelPenalty penalty not None):
        """The duality gap with the penalty added, or None. The dual point is the slopes, shrunk until feasible."""
        if not (self.loss.is_native and penalty.has_dual) or penalty.has_free_columns:
            return None
        cdef const double[::1] gradient = self.evaluate_at(x)[1]
        cdef double scale = 1 if penalty.is_strongly_convex else 1 / max(penalty.largest_pressure(x, gradient), 1)
        cdef double gap = self.loss.formulas.gap(
            &self.loss.shape, self.n_rows, &self.y[0], &self.weights[0], self.image.data, self.slope.data, scale
        )
        gap += (1 - scale) ** 2 * self.l2_term(&x[0])  # which counts as more rows, with the squared loss
        gap += penalty.total_gap(Part(self.size, NULL), &x[0], &gradient[0], scale)
        return max(gap, 0.0) if gap < INFINITY else None

    cdef int fetch_rows(self) except -1 nogil:
        if self.rows is None:
            with gil:
                self.rows = View(self.by_rows(), self.threads)
        return 0

    cdef double batch(self, const double* x, int64_t count, const int64_t* rows, double* gradient) except? -1 nogil:
        cdef double y[BATCH_BLOCK]
        cdef double weights[BATCH_BLOCK]
        cdef double scores[BATCH_BLOCK]
        cdef double slope[BATCH_BLOCK]
        cdef double curvature[BATCH_BLOCK]
        cdef int64_t i, row, size, done = 0
        cdef double value = 0, scale = <double>self.n_rows / count
        cdef double intercept = x[self.width] if self.has_intercept else 0
        self.fetch_rows()
        memset(gradient, 0, self.size * sizeof(double))
        while done < count:
            size = min(count - done, <int64_t>BATCH_BLOCK)
            for i in range(size):
                row = rows[done + i]
                y[i], weights[i] = self.y[row], scale * self.weights[row]
                scores[i] = self.rows.row_dot(row, x) + intercept + (self.offset[row] if self.has_offset else 0)
            value += self.loss.expand(size, y, weights, scores, slope, curvature)
            for i in range(size):
                self.rows.add_row(rows[done + i], slope[i], gradient)
            if self.has_intercept:
                gradient[self.width] += kernels.sum(size, slope)
            done += size
            poll()
        self.add_l2_gradient(x, gradient)
        return value + self.l2_term(x)


cdef void expand_blocks(void* risk, Slice* slice) noexcept nogil:
    cdef int64_t block
    for block in range(slice.first, slice.last):
        (<LinearRisk>risk).expand_block(block * BLOCK, slice.sums)
