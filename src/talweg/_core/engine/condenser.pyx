"""Least squares with no rows: the working set's Gram matrix carries the gradient and the value from step to step.

While a model is condensed, its risk's value and intercept are current, but not its product and slope.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from talweg._core.runtime.native cimport kernels

cdef double SWEEPS_FOR_AN_ALPHA = 6
cdef double ROUGH_GOAL = 2e-3  # that leaves room for the rounding of single precision


@cython.final
cdef class Condenser:
    def __init__(self, CoordinateFinder finder):
        self.model, self.finder, self.state, self.change = finder.model, finder, Doubles(), Doubles()

    cdef bint applies(self) noexcept nogil:
        return self.model.risk.loss.is_quadratic and not (self.has_failed or self.model.penalty.has_free_columns)

    cdef int condense(self, double alphas_left, double goal) except -1 nogil:
        """Be condensed, on all the model's columns, if that pays over this many alphas."""
        if self.model.risk.loss.is_quadratic and (self.has_failed or goal <= ROUGH_GOAL):
            if self.finder.gram.is_rough():
                self.restore()
                self.has_failed = False
            self.finder.gram.forbid_rounding()
        if self.applies() and self.finder.cover_all(SWEEPS_FOR_AN_ALPHA * alphas_left):
            self.model.is_condensed = True
            return 0
        return self.restore()

    cdef int restore(self) except -1 nogil:
        """Go back to the rows."""
        if self.model.is_condensed:
            self.model.is_condensed, self.error = False, 0
            self.model.matrix.multiply(self.model.coef.data, self.model.risk.product.data)
            self.model.risk.expand()
            self.model.differentiate()
        return 0

    cdef int take_step(self, bint must) except -1 nogil:
        """Take the model's step whole, if that is a gain or if it must be taken. Return whether it was."""
        cdef int64_t k, size = self.model.size
        cdef const double* step = self.model.step.data
        cdef const double* sums = self.model.sums.data
        cdef double shift = 0, rise, length = 0
        if self.model.risk.has_intercept:
            shift = kernels.dot(size, sums, step) / self.model.total_curvature
        self.state.zeros(self.finder.gram_hessian.state_size())
        self.change.reset(size)
        for k in range(size):
            if step[k] != 0:
                self.finder.gram_hessian.move(k, step[k], self.state.data)
                length += sqrt(self.model.squares.data[k]) * fabs(step[k])
        for k in range(size):
            self.change.data[k] = self.finder.gram_hessian.product(k, self.state.data) - shift * sums[k]
        rise = kernels.dot(size, self.model.gradient.data, step) + kernels.dot(size, self.change.data, step) / 2
        if not (must or rise + self.model.penalty_change(1) < 0):
            return False
        kernels.add(size, 1, step, self.model.coef.data)
        kernels.add(size, 1, self.change.data, self.model.gradient.data)
        self.model.penalty.confine(self.model.members(), self.model.coef.data)
        self.model.risk.value = self.model.risk.value + rise
        self.model.risk.intercept.data[0] = self.model.risk.intercept.data[0] - shift
        self.error += self.finder.gram.rounding() * length
        return True

    cdef double doubt(self) except -1 nogil:
        """What the rounding in the Gram matrix may hide of the relative gap: twice the error in any pressure."""
        cdef int64_t k, size = self.model.size
        cdef double largest = 0
        cdef int sign
        self.state.reset(size)
        self.change.reset(size)
        for sign in range(-1, 2 if self.model.is_condensed else -1, 2):
            for k in range(size):
                self.state.data[k] = sign * self.error * sqrt(self.model.squares.data[k])
            self.model.penalty.pressures(self.model.members(), self.model.coef.data, self.state.data, self.change.data)
            largest = max(largest, kernels.largest(size, self.change.data))
        return 2 * largest
