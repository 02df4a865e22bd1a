from libc.stdint cimport int64_t

from talweg._core.runtime.native cimport LossKernels, LossShape


cdef class Loss:
    cdef LossKernels formulas
    cdef LossShape shape
    cdef readonly bint is_native  # if not, `expand` needs the GIL and may raise, and there are no `formulas`
    cdef readonly bint is_quadratic, is_smooth
    cdef readonly bint has_straight_parts  # where `shape.damping` stands in for the curvature
    cdef readonly double max_slope, max_curvature
    cdef double softness  # its own, since smoothing changes the shape's
    cdef double work  # for one row

    cdef double expand(
        self, int64_t n, const double* y, const double* weights, const double* z, double* slope, double* curvature
    ) except? -1 nogil
    cdef double slope_at(self, double y, double z) except? -1 nogil
    cdef double best_constant(self, double mean) noexcept nogil
    cdef double falls_towards(self, double y) noexcept nogil
