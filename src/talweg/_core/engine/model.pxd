cimport cython
from libc.stdint cimport int64_t

from talweg._core.matrix.matrix cimport Matrix
from talweg._core.objectives.risk cimport Risk
from talweg._core.penalties.penalty cimport SeparablePenalty
from talweg._core.runtime.buffers cimport Doubles, Indices


@cython.final
cdef class Model:
    cdef Risk risk
    cdef Matrix matrix
    cdef SeparablePenalty penalty
    cdef bint trusts_scales
    cdef double null_objective, noise

    # An entry for each column of the matrix. `columns` and `gradient` may go on with outsiders: columns of X that
    # the matrix lacks, whose coefficients are zero.
    cdef Indices columns  # their numbers in X; never filled if the matrix is X
    cdef Doubles coef, step, gradient, forgiven
    cdef Doubles sums, squares  # weighted by the risk's curvature

    cdef int fit_to_matrix(self) except -1 nogil
    cdef int differentiate(self) except -1 nogil
    cdef double variance(self, int64_t k) except -1 nogil
    cdef double objective(self) noexcept nogil
    cdef double penalty_change(self, double length) noexcept nogil
    cdef double relative(self, double amount) noexcept nogil
    cdef void estimate_noise(self) noexcept nogil
    cdef double gap(self) except -1 nogil
    cdef double gap_at(self, double scale) except -1 nogil

    cdef inline int64_t column(self, int64_t k) noexcept nogil:
        return self.columns.data[k] if self.columns.data else k


cdef class StepFinder:
    cdef Model model
    cdef bint has_given_up

    cdef int find(self, double reduction) except -1 nogil


cdef inline double memory_limit(Matrix matrix) noexcept nogil:
    """The most entries that a Gram matrix or a factor may have."""
    return max(2.0 * matrix.entries(), 2.0 ** 24)
