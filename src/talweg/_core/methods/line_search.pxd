cimport cython
from libc.stdint cimport int64_t

from talweg._core.methods.driver cimport Method
from talweg._core.methods.problem cimport Point
from talweg._core.runtime.buffers cimport Doubles


cdef struct Sample:
    double step, value, slope


@cython.final
cdef class Face:
    cdef const double[::1] lower, upper, l1
    cdef Doubles low, high, gradient, free

    cdef void locate(self, Point point) noexcept nogil
    cdef void hold(self, const double* x, double step, const double* scales) noexcept nogil
    cdef void complete(self, const double* x, double* direction) noexcept nogil
    cdef void clip(self, double* x) noexcept nogil
    cdef double slope(self, Point origin, Point trial, const double* direction) noexcept nogil


cdef class LineSearchMethod(Method):
    cdef Face face
    cdef Doubles direction
    cdef double flatness  # the share of the slope that may be left after a step
    cdef bint is_cheap

    cdef double aim(self) except -1 nogil
    cdef int learn(self) except -1 nogil
    cdef bint forget(self) noexcept nogil

    cdef const double* steepest(self) noexcept nogil
    cdef void measure_residual(self) noexcept nogil
    cdef double first_step(self) noexcept nogil
    cdef bint search(self, double step) except -1 nogil
    cdef bint finds_noise(self, Sample origin, Sample latest) noexcept nogil
    cdef bint place(self, double step) noexcept nogil
    cdef int sample(self, double step, double ceiling, Sample* result) except -1 nogil
    cdef bint settle(self, Sample chosen, bint is_latest) except -1 nogil


cdef double resize_region(double radius, double reach, double ratio) noexcept nogil
cdef double try_step(Method method, const double* move, double promise) except? -1 nogil
