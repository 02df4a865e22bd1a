"""Conjugate gradients (Hestenes and Stiefel 1952) with a diagonal preconditioner: minimise xᵀAx / 2 - bᵀx.

Given a `radius`, x stays within it, in the norm of the preconditioner (Steihaug 1983), and A may be indefinite.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from talweg._core.runtime.native cimport Slice, Split, kernels, poll, run, share


cdef class Operator:
    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        """out = A vector"""
        return 0


cdef class ConjugateGradient:
    def __init__(self, int threads):
        self.residual, self.scales, self.direction, self.product = Doubles(), Doubles(), Doubles(), Doubles()
        self.threads, self.radius = threads, INFINITY

    cdef int solve(self, Operator operator, double* solution, double reduction, int64_t limit) except -1 nogil:
        """Start from x = 0, with b in `residual` and the inverse preconditioner in `scales`.

        Return whether the residual shrank by `reduction` within `limit` iterations. `decrease` is what was gained, and
        `reach` is the norm of x. Curvature that is not positive ends the solve, on the boundary if there is one.
        """
        cdef int64_t size = self.residual.size
        cdef Split split = share(size, size, self.threads)
        cdef double sums[4]
        cdef double progress = kernels.weighted_square(size, self.scales.data, self.residual.data)
        cdef double goal = reduction * reduction * progress
        cdef double xx = 0, xd = 0, dd = progress  # products of x and the direction, in that norm
        cdef double longest = INFINITY
        memset(solution, 0, size * sizeof(double))
        self.direction.zeros(size)
        self.product.reset(size)
        self.solution, self.momentum, self.decrease, self.iterations = solution, 0, 0, 0
        self.reach, self.is_indefinite = 0, False
        while progress > goal and self.iterations < limit:
            self.iterations += 1
            run(turn, <void*>self, split)
            operator.apply(self.direction.data, self.product.data)
            run(measure_curvature, <void*>self, split, sums)
            self.is_indefinite = not sums[0] > 0
            self.length = INFINITY if self.is_indefinite else progress / sums[0]
            if self.radius < INFINITY:
                longest = (sqrt(xd * xd + dd * max(self.radius * self.radius - xx, 0.0)) - xd) / dd
                if self.length >= longest:
                    self.decrease += longest * (progress - longest * sums[0] / 2)
                    self.reach = self.radius
                    kernels.add(size, longest, self.direction.data, solution)
                    break
            if self.is_indefinite:
                break
            self.decrease += self.length * progress / 2
            run(advance, <void*>self, split, sums)
            self.momentum, progress = sums[0] / progress, sums[0]
            xx += self.length * (2 * xd + self.length * dd)
            xd, dd = self.momentum * (xd + self.length * dd), progress + self.momentum * self.momentum * dd
            self.reach = sqrt(xx)
            poll()
        return progress <= goal


cdef void turn(void* job, Slice* slice) noexcept nogil:
    cdef double* direction = (<ConjugateGradient>job).direction.data
    cdef const double* residual = (<ConjugateGradient>job).residual.data
    cdef const double* scales = (<ConjugateGradient>job).scales.data
    cdef double momentum = (<ConjugateGradient>job).momentum
    cdef int64_t j
    for j in range(slice.first, slice.last):
        direction[j] = scales[j] * residual[j] + momentum * direction[j]


cdef void measure_curvature(void* job, Slice* slice) noexcept nogil:
    slice.sums[0] += kernels.dot(
        slice.last - slice.first,
        (<ConjugateGradient>job).direction.data + slice.first,
        (<ConjugateGradient>job).product.data + slice.first,
    )


cdef void advance(void* job, Slice* slice) noexcept nogil:
    cdef int64_t first = slice.first, size = slice.last - first
    cdef double length = (<ConjugateGradient>job).length
    cdef double* residual = (<ConjugateGradient>job).residual.data + first
    cdef double* solution = (<ConjugateGradient>job).solution + first
    kernels.add(size, length, (<ConjugateGradient>job).direction.data + first, solution)
    kernels.add(size, -length, (<ConjugateGradient>job).product.data + first, residual)
    slice.sums[0] += kernels.weighted_square(size, (<ConjugateGradient>job).scales.data + first, residual)
