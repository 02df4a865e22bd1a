"""The objective around the current coefficients, on some columns of X: its quadratic model and its duality gap.

The dual point is the risk's slope, scaled into the dual domain. The gap is then a sum of Fenchel-Young terms, one for
each row and each column, and none is negative.
"""

cimport cython
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, fabs, isnan, sqrt

from talweg._core.runtime.native cimport kernels


class BadlyScaled(ArithmeticError):
    """A column must be shifted or rescaled before its sum of squares can be trusted."""


@cython.final
cdef class Model:
    def __init__(self, Risk risk, Matrix matrix, double null_objective, bint trusts_scales):
        self.risk, self.matrix, self.null_objective, self.trusts_scales = risk, matrix, null_objective, trusts_scales
        self.columns, self.coef, self.step, self.gradient = Indices(), Doubles(), Doubles(), Doubles()
        self.forgiven, self.sums, self.squares = Doubles(), Doubles(), Doubles()
        self.fit_to_matrix()

    cdef int fit_to_matrix(self) except -1 nogil:
        """Give new columns a coefficient of zero, and forget the outsiders."""
        cdef int64_t size = self.matrix.n_columns()
        self.coef.pad(size)
        self.sums.pad(size)
        self.squares.pad(size)
        self.step.pad(size)
        self.columns.size = min(self.columns.size, size)
        return self.gradient.resize(size)

    cdef int differentiate(self) except -1 nogil:
        return self.matrix.multiply_transposed(self.risk.slope.data, self.gradient.data)

    cdef double variance(self, int64_t k) except -1 nogil:
        """The curvature of the risk along a coefficient, when the intercept follows it."""
        cdef double square = self.squares.data[k], variance = square
        if self.risk.has_intercept:
            variance -= self.sums.data[k] / self.risk.total_curvature * self.sums.data[k]
        if not self.trusts_scales and (
            not square < 1e200 or variance < 1e-7 * square or square < 1e-200 and self.gradient.data[k] != 0
        ):
            with gil:
                raise BadlyScaled
        return max(variance, 64 * DBL_EPSILON * square)

    cdef double objective(self) noexcept nogil:
        cdef int64_t k
        cdef double total = 0
        for k in range(self.coef.size):
            if self.coef.data[k] != 0:
                total += self.penalty.change(self.column(k), 0, self.coef.data[k])
        return self.risk.value + total

    cdef double penalty_change(self, double length) noexcept nogil:
        cdef int64_t k
        cdef double total = 0
        for k in range(self.coef.size):
            if self.step.data[k] != 0:
                total += self.penalty.change(self.column(k), self.coef.data[k], length * self.step.data[k])
        return total

    cdef double relative(self, double amount) noexcept nogil:
        """As a share of the objective, or of rounding in the null model's if the fit is perfect."""
        return amount / max(self.objective(), DBL_EPSILON * self.null_objective, DBL_MIN)

    cdef void estimate_noise(self) noexcept nogil:
        """The rounding error in the gradient of a column of unit length. It comes from the slope and the scores."""
        cdef double terms = kernels.weighted_square(self.coef.size, self.squares.data, self.coef.data)
        terms += self.risk.total_curvature * self.risk.intercept * self.risk.intercept
        self.noise = 4 * DBL_EPSILON * (sqrt(2 * self.risk.value) + sqrt(terms))

    cdef double gap(self) except -1 nogil:
        """The relative duality gap. It is above 1 or infinite while the dual point is useless."""
        cdef int64_t k
        cdef double violation, allowance, pressure = 1, gap = INFINITY
        self.estimate_noise()
        self.forgiven.assign(self.gradient.size, self.gradient.data)
        for k in range(self.gradient.size):
            # No coefficient can cancel the rounding in its gradient, which would swamp the gap if the column is large.
            if k < self.coef.size:
                violation = self.penalty.violation(self.column(k), self.coef.data[k], self.gradient.data[k])
                allowance = self.noise * sqrt(self.squares.data[k])
                self.forgiven.data[k] = self.gradient.data[k] - min(max(violation, -allowance), allowance)
            if not self.penalty.is_smooth:
                pressure = max(pressure, self.penalty.pressure(self.column(k), self.forgiven.data[k]))
        if not self.penalty.is_smooth:
            gap = self.gap_at(1 / pressure)
        if self.penalty.is_strongly_convex:
            gap = min(gap, self.gap_at(1))
        return self.relative(gap)

    cdef double gap_at(self, double scale) except -1 nogil:
        cdef int64_t k
        cdef double coef, total = 0
        for k in range(self.forgiven.size):
            coef = self.coef.data[k] if k < self.coef.size else 0
            total += self.penalty.gap(self.column(k), coef, scale * self.forgiven.data[k])
        total += self.risk.gap(scale)
        return INFINITY if isnan(total) else fabs(total)


cdef class StepFinder:
    """A way to minimise the quadratic model plus the penalty."""

    cdef int find(self, double reduction) except -1 nogil:
        """Write a step that shrinks the model's optimality residual by `reduction`, and return whether it does.

        Bring `sums` and `squares` up to date for the columns that move.
        """
        return False
