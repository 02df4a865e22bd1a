cimport cython
from libc.stdint cimport int64_t

from talweg._core.matrix.matrix cimport Matrix
from talweg._core.objectives.risk cimport Risk
from talweg._core.penalties.penalty cimport ModelPenalty, Part
from talweg._core.runtime.buffers cimport Doubles, Indices


@cython.final
cdef class Model:
    cdef Risk risk
    cdef Matrix matrix
    cdef ModelPenalty penalty
    cdef bint trusts_scales
    cdef bint moves_free_only
    cdef double lenience  # the share of the rounding in a penalised column's gradient that the gap forgives
    cdef bint is_condensed  # see Condenser
    cdef double noise, plain_noise  # the second leaves out what comes from terms that cancel
    cdef bint is_vetted  # a closer look has found nothing behind the rest of the noise

    # The curvature of each row that the quadratic model uses: the risk's own, or a copy of an earlier one.
    cdef const double* curvature
    cdef double total_curvature
    cdef Doubles held_curvature
    cdef bint is_lagging  # the last step gained too little to go on with such a copy

    # Far out on the straight side of a loss there is slope but no curvature. After a step that went too far, each
    # coefficient gets a brake: the curvature that it would have if each row's were `braking` times its slope.
    cdef double braking
    cdef Doubles brakes

    # An entry for each of the matrix's `size` columns. The first three may go on with outsiders: columns of X that
    # the matrix lacks, whose coefficients are zero.
    cdef int64_t size
    cdef Indices columns  # their numbers in X; never filled if the matrix is X
    cdef Doubles coef, gradient
    cdef Doubles step
    cdef Doubles sums, squares  # weighted by that curvature
    cdef Doubles forgiven, scratch

    cdef int fit_to_matrix(self) except -1 nogil
    cdef void follow_curvature(self) noexcept nogil
    cdef int hold_curvature(self) except -1 nogil
    cdef double curvature_drift(self) noexcept nogil
    cdef int differentiate(self) except -1 nogil
    cdef double variance(self, int64_t k) except -1 nogil
    cdef double centred_square(self, int64_t k) noexcept nogil
    cdef double checked(self, int64_t k, double variance, double square) except -1 nogil
    cdef double objective(self) except? -1 nogil
    cdef double penalty_change(self, double length) except? -1 nogil
    cdef double relative(self, double amount) except? -1 nogil
    cdef void estimate_noise(self) noexcept nogil
    cdef double gap(self) except -1 nogil
    cdef double forgive_rounding(self) except -1 nogil
    cdef double gap_at(self, double scale) except -1 nogil

    cdef inline int64_t column(self, int64_t k) noexcept nogil:
        return self.columns.data[k] if self.columns.data else k

    cdef inline Part members(self) noexcept nogil:
        return Part(self.size, self.columns.data)

    cdef inline Part with_outsiders(self) noexcept nogil:
        return Part(self.coef.size, self.columns.data)

    cdef inline bint has_dual(self) noexcept nogil:
        return self.penalty.has_dual and self.risk.loss.is_native


cdef class StepFinder:
    cdef Model model
    cdef bint has_given_up

    cdef int find(self, double reduction) except -1 nogil


cdef inline double memory_limit(Matrix matrix) noexcept nogil:
    """The most entries that a Gram matrix or a factor may have."""
    return max(2.0 * matrix.entries(), 2.0 ** 24)
