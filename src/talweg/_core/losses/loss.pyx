"""Losses of a target y and a score z. Their formulas are in native/kernels/losses.inc."""

import numpy as np

from libc.math cimport INFINITY, log, log1p

from talweg._core.runtime.native cimport kernels


cdef class Loss:
    def __cinit__(self):
        self.is_native = self.is_smooth = True
        self.max_slope = self.max_curvature = INFINITY

    cdef double expand(
        self, int64_t n, const double* y, const double* weights, const double* z, double* slope, double* curvature
    ) except? -1 nogil:
        """The weighted sum of the losses. Write each row's weighted slope (a subgradient at a kink) and curvature."""
        return self.formulas.expand(&self.shape, n, y, weights, z, slope, curvature)

    cdef double slope_at(self, double y, double z) except? -1 nogil:
        return self.formulas.slope(&self.shape, y, z)

    cdef double best_constant(self, double mean) noexcept nogil:
        """The one score that suits all rows best, or a guess at it, given the mean target."""
        return mean

    cdef double falls_towards(self, double y) noexcept nogil:
        """1 or -1 if the loss falls for ever as the score goes that way, and 0 if it has a minimum."""
        return 0

    def total(self, const double[::1] y, const double[::1] z, const double[::1] weights):
        """The weighted sum of the losses."""
        if not y.shape[0] == z.shape[0] == weights.shape[0] > 0:
            raise ValueError("y, z and the weights must have the same length")
        cdef double[:, ::1] derivatives = np.empty((2, y.shape[0]))
        return self.expand(y.shape[0], &y[0], &weights[0], &z[0], &derivatives[0, 0], &derivatives[1, 0])


cdef class SquaredLoss(Loss):
    def __init__(self):
        self.formulas, self.is_quadratic, self.max_curvature, self.work = kernels.squared, True, 1, 2


cdef class LogisticLoss(Loss):
    """For targets of -1 and 1."""

    def __init__(self):
        self.formulas, self.max_slope, self.max_curvature, self.work = kernels.logistic, 1, 0.25, 10

    cdef double best_constant(self, double mean) noexcept nogil:
        mean = min(max(mean, 1e-15 - 1), 1 - 1e-15)
        return log1p(mean) - log1p(-mean)

    cdef double falls_towards(self, double y) noexcept nogil:
        return y


cdef class PiecewiseLoss(Loss):
    """With a margin it is a loss of y z, for targets of -1 and 1; without, of z - y."""

    def __init__(self, double low, double high, double softness=0, double dead_zone=0, margin=None):
        self.formulas, self.has_straight_parts, self.work = kernels.piecewise, True, 4
        self.shape = LossShape(low, high, softness, dead_zone, margin or 0, 0, margin is not None, 0)
        self.softness, self.is_smooth, self.max_slope = softness, softness > 0, max(-low, high)
        self.max_curvature = 1 / softness if softness else INFINITY


cdef class TweedieLoss(Loss):
    """With a log link, for powers from 1 (Poisson) to 2 (Gamma)."""

    def __init__(self, double power):
        self.shape.power, self.work = power, 15
        if power == 1:
            self.formulas = kernels.poisson
        elif power == 2:
            self.formulas = kernels.gamma
        else:
            self.formulas = kernels.tweedie

    cdef double best_constant(self, double mean) noexcept nogil:
        return log(mean)

    cdef double falls_towards(self, double y) noexcept nogil:
        return -1 if y == 0 else 0


cdef class PythonLoss(Loss):
    """The adapter for a user's loss. `expansion(y, z)` returns each row's value, slope and curvature."""

    cdef object expansion

    def __init__(self, expansion):
        self.expansion, self.is_native, self.has_straight_parts = expansion, False, True

    cdef double expand(
        self, int64_t n, const double* y, const double* weights, const double* z, double* slope, double* curvature
    ) except? -1 nogil:
        cdef double total = 0, least
        with gil:
            weight = np.array(<double[:n]><double*>weights)
            terms = self.expansion(np.array(<double[:n]><double*>y), np.array(<double[:n]><double*>z))
            with np.errstate(all="ignore"):
                values, slopes, curvatures = np.where(weight > 0, terms, 0)
                total = weight @ values
                # The curvature of the parabola with these values and slopes, which has the right units.
                least = self.shape.damping * (weight @ slopes ** 2) / max(2 * weight @ abs(values), 1e-300)
                np.multiply(weight, slopes, out=np.asarray(<double[:n]>slope))
                np.multiply(weight, np.maximum(curvatures, least), out=np.asarray(<double[:n]>curvature))
        return total

    cdef double slope_at(self, double y, double z) except? -1 nogil:
        cdef double weight = 1, slope, curvature
        self.expand(1, &y, &weight, &z, &slope, &curvature)
        return slope

    cdef double best_constant(self, double mean) noexcept nogil:
        return 0
