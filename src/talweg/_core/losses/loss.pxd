from talweg._core.runtime.native cimport LossKernels


cdef class Loss:
    cdef LossKernels formulas
    cdef bint is_quadratic
    cdef double work  # for one row

    cdef double best_constant(self, double mean) noexcept nogil
    cdef double falls_towards(self, double y) noexcept nogil
