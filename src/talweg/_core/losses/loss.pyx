"""Losses of a target y and a score z. Their formulas are in native/kernels/losses.inc."""

from libc.math cimport log1p

from talweg._core.runtime.native cimport kernels


cdef class Loss:
    cdef double best_constant(self, double mean) noexcept nogil:
        """The one score that suits all rows best, given the mean target."""
        return mean

    cdef double falls_towards(self, double y) noexcept nogil:
        """1 or -1 if the loss falls for ever as the score goes that way, and 0 if it has a minimum."""
        return 0


cdef class SquaredLoss(Loss):
    def __init__(self):
        self.formulas, self.is_quadratic, self.work = kernels.squared, True, 2


cdef class LogisticLoss(Loss):
    """For targets of -1 and 1."""

    def __init__(self):
        self.formulas, self.work = kernels.logistic, 10

    cdef double best_constant(self, double mean) noexcept nogil:
        mean = min(max(mean, 1e-15 - 1), 1 - 1e-15)
        return log1p(mean) - log1p(-mean)

    cdef double falls_towards(self, double y) noexcept nogil:
        return y
