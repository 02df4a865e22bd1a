from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from talweg._core.penalties.penalty cimport ModelPenalty


cdef struct Piece:
    # Where a penalty is a quadratic around a coefficient, from `low` to `high`. At a kink the two are equal.
    double slope, curvature, low, high


cdef struct Term:
    # The penalty on one coefficient w: l1 |w| + l2 w² / 2, for w from `lower` to `upper`.
    double l1, l2, lower, upper


cdef class ElasticNet(ModelPenalty):
    cdef double l1, l2
    cdef const double* l1_factors
    cdef const double* l2_factors
    cdef const double* units
    cdef const double* lower
    cdef const double* upper
    cdef bint is_uniform
    cdef object arrays

    cdef Term varying_term(self, int64_t j) noexcept nogil
    cdef double minimizer(self, int64_t j, double coef, double gradient, double curvature) noexcept nogil
    cdef Piece piece(self, int64_t j, double coef) noexcept nogil

    cdef inline Term term(self, int64_t j) noexcept nogil:
        return Term(self.l1, self.l2, -INFINITY, INFINITY) if self.is_uniform else self.varying_term(j)
