"""Anderson acceleration (Anderson 1965) of a fixed-point iteration, over a sliding window.

It proposes the affine combination of the last iterates whose residuals, combined alike, are shortest. An iterate
may carry anything that is linear in the variables, such as a product with a matrix.
"""

cimport cython
from scipy.linalg.cython_lapack cimport dposv

from talweg._core.runtime.native cimport Slice, kernels, run, share


cdef struct Blend:
    const double* iterates
    const double* weights
    int64_t size
    int count, latest
    double reach
    double* out


cdef void blend(void* job, Slice* slice) noexcept nogil:
    # In differences from the latest iterate, so that an entry on which they all agree stays exact.
    cdef Blend* b = <Blend*>job
    cdef const double* latest = b.iterates + b.latest * b.size
    cdef const double* other
    cdef double* out = b.out
    cdef double weight
    cdef int64_t i, first = slice.first, last
    cdef int k
    while first < slice.last:
        last = min(first + 1024, slice.last)
        for i in range(first, last):
            out[i] = latest[i]
        for k in range(b.count):
            other, weight = b.iterates + k * b.size, b.reach * b.weights[k]
            if k != b.latest:
                for i in range(first, last):
                    out[i] += weight * (other[i] - latest[i])
        first = last


@cython.final
cdef class Anderson:
    def __init__(self):
        self.iterates, self.residuals = Doubles(), Doubles()

    cdef int restart(self, int depth, int64_t size, int64_t residual_size, int threads) except -1 nogil:
        self.depth, self.count, self.threads = min(depth, <int>MAX_DEPTH), 0, threads
        self.size, self.residual_size = size, residual_size
        self.iterates.reset(self.depth * size)
        return self.residuals.reset(self.depth * residual_size)

    cdef double* next_iterate(self) noexcept nogil:
        return self.iterates.data + self.count % self.depth * self.size

    cdef double* next_residual(self) noexcept nogil:
        return self.residuals.data + self.count % self.depth * self.residual_size

    cdef bint record(self) noexcept nogil:
        """Take in what was written to `next_iterate` and `next_residual`. Return whether there is a proposal."""
        cdef int i, k, info, one = 1, stride = MAX_DEPTH
        cdef int latest = self.count % self.depth, kept = min(self.count + 1, self.depth)
        cdef double system[MAX_DEPTH][MAX_DEPTH]
        cdef double total = 0
        for k in range(kept):
            self.products[k][latest] = self.products[latest][k] = kernels.dot(
                self.residual_size, self.next_residual(), self.residuals.data + k * self.residual_size
            )
        self.count += 1
        if kept < 2:
            return False
        for k in range(kept):
            for i in range(kept):
                system[k][i] = self.products[k][i]
            system[k][k] *= 1 + 1e-12
            self.weights[k] = self.products[latest][latest]
        dposv("U", &kept, &one, &system[0][0], &stride, self.weights, &stride, &info)
        total = kernels.sum(kept, self.weights)
        for k in range(kept):
            self.weights[k] /= total
        return info == 0 and total > 0

    cdef int extrapolate(self, double reach, double* out) except -1 nogil:
        """Write the point that lies `reach` of the way from the latest iterate to the proposal."""
        cdef int kept = min(self.count, self.depth)
        cdef Blend job = Blend(
            self.iterates.data, &self.weights[0], self.size, kept, (self.count - 1) % self.depth, reach, out
        )
        return run(blend, &job, share(self.size, kept * self.size / 2.0, self.threads))
