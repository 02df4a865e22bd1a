"""Conjugate gradients (Hestenes and Stiefel 1952) with a diagonal preconditioner: minimise xᵀAx / 2 - bᵀx."""

from libc.string cimport memset

from talweg._core.runtime.native cimport Slice, Split, kernels, poll, run, share


cdef class Operator:
    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        """out = A vector"""
        return 0


cdef class ConjugateGradient:
    def __init__(self, int threads):
        self.residual, self.scales, self.direction, self.product = Doubles(), Doubles(), Doubles(), Doubles()
        self.threads = threads

    cdef int solve(self, Operator operator, double* solution, double reduction, int64_t limit) except -1 nogil:
        """Start from x = 0, with b in `residual` and the inverse preconditioner in `scales`.

        Return whether the residual shrank by `reduction` within `limit` iterations. `decrease` is what was gained.
        """
        cdef int64_t size = self.residual.size
        cdef Split split = share(size, size, self.threads)
        cdef double sums[4]
        cdef double progress = kernels.weighted_square(size, self.scales.data, self.residual.data)
        cdef double goal = reduction * reduction * progress
        memset(solution, 0, size * sizeof(double))
        self.direction.zeros(size)
        self.product.reset(size)
        self.solution, self.momentum, self.decrease, self.iterations = solution, 0, 0, 0
        while progress > goal and self.iterations < limit:
            self.iterations += 1
            run(turn, <void*>self, split)
            operator.apply(self.direction.data, self.product.data)
            run(measure_curvature, <void*>self, split, sums)
            if not sums[0] > 0:
                break
            self.length = progress / sums[0]
            self.decrease += self.length * progress / 2
            run(advance, <void*>self, split, sums)
            self.momentum, progress = sums[0] / progress, sums[0]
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
    kernels.add(size, length, (<ConjugateGradient>job).direction.data + first, (<ConjugateGradient>job).solution + first)
    kernels.add(size, -length, (<ConjugateGradient>job).product.data + first, residual)
    slice.sums[0] += kernels.weighted_square(size, (<ConjugateGradient>job).scales.data + first, residual)
