"""The objective around the current coefficients, on some columns of X: its quadratic model and its duality gap.

The dual point is the risk's slope, scaled into the dual domain. The gap is then a sum of Fenchel-Young terms, one for
each row and each column, and none is negative.
"""

cimport cython
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, fabs, isnan, sqrt

from talweg._core.runtime.native cimport kernels, poll

cdef double CANCELLING = 1e6  # the squares of the terms of the scores over those of the scores, at which they cancel


class BadlyScaled(ArithmeticError):
    """A column must be shifted or rescaled before its sum of squares can be trusted."""


@cython.final
cdef class Model:
    def __init__(self, Risk risk, Matrix matrix, bint trusts_scales):
        self.risk, self.matrix, self.trusts_scales = risk, matrix, trusts_scales
        self.columns, self.coef, self.step, self.gradient = Indices(), Doubles(), Doubles(), Doubles()
        self.sums, self.squares, self.forgiven, self.scratch = Doubles(), Doubles(), Doubles(), Doubles()
        self.held_curvature, self.brakes, self.lenience = Doubles(), Doubles(), 1
        self.follow_curvature()
        self.fit_to_matrix()

    cdef int fit_to_matrix(self) except -1 nogil:
        """Give new columns a coefficient of zero, and forget the outsiders."""
        self.size = self.matrix.n_columns()
        self.coef.pad(self.size)
        self.sums.pad(self.size)
        self.squares.pad(self.size)
        self.step.pad(self.size)
        self.columns.size = min(self.columns.size, self.size)
        return self.gradient.resize(self.size)

    cdef void follow_curvature(self) noexcept nogil:
        self.curvature, self.total_curvature = self.risk.curvature.data, self.risk.total_curvature

    cdef int hold_curvature(self) except -1 nogil:
        if self.curvature == self.risk.curvature.data:
            self.held_curvature.assign(self.risk.n, self.curvature)
            self.curvature = self.held_curvature.data
        return 0

    cdef double curvature_drift(self) noexcept nogil:
        """How far the risk's curvature is from the one that is held, as a share of it."""
        if self.curvature == self.risk.curvature.data:
            return INFINITY
        return kernels.distance(self.risk.n, self.curvature, self.risk.curvature.data) / self.risk.total_curvature

    cdef int differentiate(self) except -1 nogil:
        return self.matrix.multiply_transposed(self.risk.slope.data, self.gradient.data)

    cdef double variance(self, int64_t k) except -1 nogil:
        """The curvature of the risk along a coefficient, when the intercept follows it."""
        return self.checked(k, self.centred_square(k), self.squares.data[k])

    cdef double centred_square(self, int64_t k) noexcept nogil:
        cdef double total = self.sums.data[k] if self.risk.has_intercept else 0
        return self.squares.data[k] - total / self.total_curvature * total

    cdef double checked(self, int64_t k, double variance, double square) except -1 nogil:
        """A variance that came from this sum of squares, kept above its rounding."""
        cdef double least = 1e-7 if self.has_dual() else 1e-2  # with no gap, nothing else would show an inexact step
        if not self.trusts_scales and (
            not square < 1e200 or variance < least * square or square < 1e-200 and self.gradient.data[k] != 0
        ):
            with gil:
                raise BadlyScaled
        return max(variance, 64 * DBL_EPSILON * square)

    cdef double objective(self) except? -1 nogil:
        return self.risk.value + self.penalty.total_change(self.members(), NULL, self.coef.data, 1)

    cdef double penalty_change(self, double length) except? -1 nogil:
        return self.penalty.total_change(self.members(), self.coef.data, self.step.data, length)

    cdef double relative(self, double amount) except? -1 nogil:
        """As a share of the objective or, if the fit is perfect, of what rounding leaves of the null model's."""
        cdef double floor = DBL_EPSILON if self.risk.loss.is_smooth else sqrt(DBL_EPSILON)
        floor = max(floor * fabs(self.risk.null_value), self.risk.least_value)
        return amount / max(fabs(self.objective()), floor, DBL_MIN)

    cdef void estimate_noise(self) noexcept nogil:
        """The rounding error in the gradient of a column of unit length. It comes from the slope and the scores."""
        cdef double terms = kernels.weighted_square(self.size, self.squares.data, self.coef.data)
        cdef double slope = sqrt(2 * fabs(self.risk.value)), plain = CANCELLING * 2 * fabs(self.risk.null_value)
        terms += self.risk.fixed_squares()
        if terms > plain:
            plain += CANCELLING * self.risk.score_squares()
        self.noise = 4 * DBL_EPSILON * (slope + sqrt(terms))
        self.plain_noise = 4 * DBL_EPSILON * (slope + sqrt(min(terms, plain)))

    cdef double gap(self) except -1 nogil:
        """The relative duality gap. It is above 1 or infinite while the dual point is useless.

        Free columns make the dual point feasible only once their gradient is zero. Until then they add an estimate.
        """
        cdef double pressure = 1, gap = INFINITY, unsettled = self.forgive_rounding()
        if not self.penalty.is_smooth:
            self.penalty.pressures(self.with_outsiders(), self.coef.data, self.forgiven.data, self.scratch.data)
            pressure = max(kernels.largest(self.coef.size, self.scratch.data), 1.0)
        if pressure < INFINITY and not (self.penalty.is_smooth and self.penalty.is_strongly_convex):
            gap = self.gap_at(1 / pressure)
        if self.penalty.is_strongly_convex:
            gap = min(gap, self.gap_at(1))
        return self.relative(gap + unsettled)

    cdef double forgive_rounding(self) except -1 nogil:
        """No coefficient can cancel the rounding in its gradient, which would swamp the gap if the column is large.

        Where large terms cancel, as with near twins, that rounding can hide a real slope along their difference, so it
        is forgiven only once it is vetted.

        Write the gradient without it, and return the squared decrement of the free columns.
        """
        cdef int64_t k
        cdef double violation, allowance, unsettled = 0
        self.estimate_noise()
        cdef double noise = self.noise if self.is_vetted else self.plain_noise
        self.forgiven.reset(self.coef.size)
        self.scratch.pad(self.coef.size)  # which maps its pages, and heeds Ctrl-C
        self.penalty.violations(self.with_outsiders(), self.coef.data, self.gradient.data, self.scratch.data)
        for k in range(self.coef.size):
            if k % 65536 == 65535:
                poll()
            violation = self.scratch.data[k]
            allowance = noise * sqrt(self.squares.data[k]) if k < self.size else 0
            if self.penalty.has_free_columns and fabs(violation) > allowance and self.penalty.is_free(self.column(k)):
                if allowance == 0:
                    unsettled = INFINITY
                else:
                    unsettled += violation / max(self.centred_square(k), 1e-14 * self.squares.data[k]) * violation
                allowance = INFINITY
            elif not (self.penalty.has_free_columns and self.penalty.is_free(self.column(k))):
                allowance *= self.lenience
            self.forgiven.data[k] = self.gradient.data[k] - min(max(violation, -allowance), allowance)
        # Their diagonal overstates the curvature of columns that cancel.
        return unsettled * CANCELLING * (self.noise / noise) ** 2 if self.noise > noise else unsettled

    cdef double gap_at(self, double scale) except -1 nogil:
        cdef double total = self.penalty.total_gap(self.with_outsiders(), self.coef.data, self.forgiven.data, scale)
        total += (1 - scale) ** 2 * self.risk.value if self.is_condensed else self.risk.gap(scale)
        return INFINITY if isnan(total) else fabs(total)


cdef class StepFinder:
    """A way to minimise the quadratic model plus the penalty."""

    cdef int find(self, double reduction) except -1 nogil:
        """Write a step that shrinks the model's optimality residual by `reduction`, and return whether it does.

        Bring `sums` and `squares` up to date for the columns that move.
        """
        return False
