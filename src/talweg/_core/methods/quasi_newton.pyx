"""BFGS and L-BFGS: an inverse Hessian H, updated so that H y = s for the last move s and change in gradient y."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from talweg._core.methods.line_search cimport Face, LineSearchMethod
from talweg._core.methods.problem cimport Problem, combine, rescale, to_array
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport Slice, kernels, run, share

import os
cdef double T1 = float(os.environ.get("T1", 0)), T2 = float(os.environ.get("T2", 0)), T3 = float(os.environ.get("T3", 0))

cdef enum:
    BLOCK = 1024  # entries that stay in the nearest cache between the parts of a sweep


cdef class QuasiNewton(LineSearchMethod):
    cdef double gamma  # H starts from gamma times `scales`
    cdef double sy
    cdef Doubles scales
    cdef int64_t count  # of the pairs that H has learnt from

    def __init__(self, Problem problem, Face face=None):
        LineSearchMethod.__init__(self, problem, face)
        self.scales = Doubles()
        if problem.scales:
            self.scales.assign(self.size, problem.scales)

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        """out = -H vector"""
        raise NotImplementedError

    cdef double aim(self) except -1 nogil:
        cdef double step = 1
        if not self.count:
            rescale(self.size, -1, self.scales.data, self.steepest(), self.direction.data)
            if self.residual == 0:
                return 0
            self.gamma = self.first_step()
        if self.face is not None:
            self.face.hold(self.point.x.data, self.gamma, self.scales.data)
        if self.count:
            self.apply(self.steepest(), self.direction.data)
        else:
            rescale(self.size, self.gamma, NULL, self.direction.data, self.direction.data)
        if self.face is not None:
            self.face.complete(self.point.x.data, self.direction.data)
        return step

    cdef bint forget(self) noexcept nogil:
        cdef bint knew = self.count > 0
        self.count = 0
        return knew

    cdef bint take_pair(self, double* s, double* y) noexcept nogil:
        """Set s, y, `sy` and `gamma`. Return whether the pair shows the positive curvature that H needs."""
        combine(self.size, self.point.x.data, -1, self.trial.x.data, s)
        combine(self.size, self.point.gradient.data, -1, self.trial.gradient.data, y)
        self.sy = kernels.dot(self.size, s, y)
        cdef const double* seen = y
        if self.face is not None:  # the direction has served, and the held variables should not set the scale
            rescale(self.size, 1, self.face.free.data, y, self.direction.data)
            if kernels.dot(self.size, s, self.direction.data) > self.sy / 2:
                seen = self.direction.data
        cdef double gamma = self.sy / (
            kernels.weighted_square(self.size, self.scales.data, seen) if self.scales.data
            else kernels.dot(self.size, seen, seen)
        )
        if not (0 < gamma < INFINITY and self.sy > 1e-300):
            return False
        self.gamma = gamma
        return True

    def inverse_times(self, const double[::1] vector not None):
        """H vector"""
        cdef Doubles out = Doubles()
        self.problem.objective.check_size(vector.shape[0])
        out.reset(self.size)
        if self.count:
            self.apply(&vector[0], out.data)
        else:
            rescale(self.size, -1, NULL, &vector[0], out.data)
        return -to_array(out)


@cython.final
cdef class BFGS(QuasiNewton):
    """H in full."""

    cdef Doubles inverse, s, y, product

    def __init__(self, Problem problem):
        QuasiNewton.__init__(self, problem)
        self.inverse, self.s, self.y, self.product = Doubles(), Doubles(), Doubles(), Doubles()
        self.s.reset(self.size)
        self.y.reset(self.size)
        self.product.reset(self.size)

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        cdef int64_t i
        for i in range(self.size):
            out[i] = -kernels.dot(self.size, self.inverse.data + i * self.size, vector)
        return 0

    cdef int learn(self) except -1 nogil:
        cdef int64_t i, size = self.size
        cdef double* row
        cdef double* s = self.s.data
        cdef double* product = self.product.data
        if not self.take_pair(s, self.y.data):
            return 0
        if not self.count:
            self.inverse.zeros(size * size)
            for i in range(size):
                self.inverse.data[i * size + i] = self.gamma * (self.scales.data[i] if self.scales.data else 1) * (T2 or 1)
        self.count += 1
        self.apply(self.y.data, product)
        # BFGS is slow to correct an H that is too small, so such an H is scaled up first (Al-Baali 1998).
        cdef double yhy = -kernels.dot(size, self.y.data, product), growth = min(max(self.sy / yhy, 1.0), T1 or 1e3)
        rescale(size, growth / self.sy, NULL, product, product)
        kernels.add(size, (1 + growth * yhy / self.sy) / self.sy / 2, s, product)
        for i in range(size):  # H ← growth H + s productᵀ + product sᵀ
            row = self.inverse.data + i * size
            if growth > 1:
                rescale(size, growth, NULL, row, row)
            kernels.add(size, s[i], product, row)
            kernels.add(size, product[i], s, row)
        return 0

    def inverse_hessian(self):
        """None before the first update."""
        return to_array(self.inverse).reshape(self.size, self.size) if self.inverse.size else None


cdef struct Sweep:
    # out ← gamma scales free (source + factor addend), summing out · probe. Any of the vectors after `out` may be NULL.
    double* out
    const double* source
    const double* addend
    const double* scales
    const double* free
    const double* probe
    double factor, gamma


cdef void sweep_slice(void* job, Slice* slice) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>job
    cdef int64_t size, first = slice.first
    cdef double* out
    while first < slice.last:
        size, out = min(slice.last - first, <int64_t>BLOCK), sweep.out + first
        if sweep.source:
            rescale(size, -1, NULL, sweep.source + first, out)
        if sweep.addend:
            kernels.add(size, sweep.factor, sweep.addend + first, out)
        if sweep.gamma:
            rescale(size, sweep.gamma, sweep.scales + first if sweep.scales else NULL, out, out)
        if sweep.free:
            rescale(size, 1, sweep.free + first, out, out)
        if sweep.probe:
            slice.sums[0] += kernels.dot(size, sweep.probe + first, out)
        first += size


@cython.final
cdef class LBFGS(QuasiNewton):
    """H from the last few pairs, by the two-loop recursion (Nocedal 1980). Each sweep of it reads x's length twice."""

    cdef Doubles pairs, products, weights
    cdef int64_t memory, newest

    def __init__(self, Problem problem, Face face, int64_t memory):
        QuasiNewton.__init__(self, problem, face)
        self.memory, self.pairs, self.products, self.weights = memory, Doubles(), Doubles(), Doubles()
        self.pairs.reset(2 * memory * self.size)
        self.products.reset(memory)
        self.weights.reset(memory)

    cdef inline int64_t slot(self, int64_t age) noexcept nogil:
        return (self.newest - age + self.memory) % self.memory

    cdef inline double* s(self, int64_t age) noexcept nogil:
        return self.pairs.data + 2 * self.slot(age) * self.size

    cdef inline double* y(self, int64_t age) noexcept nogil:
        return self.s(age) + self.size

    cdef int learn(self) except -1 nogil:
        if not self.count:
            self.newest = self.memory - 1
        self.count = min(self.count, self.memory - 1)  # the oldest pair is about to be overwritten
        if self.take_pair(self.s(-1), self.y(-1)):
            self.newest, self.count = self.slot(-1), self.count + 1
            self.products.data[self.newest] = self.sy
            if T3:
                self.learn_scales()
        return 0

    cdef int learn_scales(self) except -1 nogil:
        """Update the diagonal as BFGS would update the Hessian's (Gilbert and Lemaréchal 1989)."""
        cdef int64_t i
        cdef double stiffness, total = 0
        cdef const double* s = self.s(0)
        cdef const double* y = self.y(0)
        if not self.scales.data:
            self.scales.reset(self.size)
            for i in range(self.size):
                self.scales.data[i] = 1
        cdef double* scales = self.scales.data
        for i in range(self.size):
            scales[i] *= self.gamma
            total += s[i] * s[i] / scales[i]
        for i in range(self.size):
            stiffness = 1 / scales[i]
            scales[i] = 1 / (stiffness * max(1 - stiffness * s[i] * s[i] / total, 1e-8) + y[i] * y[i] / self.sy)
        self.gamma = 1 if T3 == 1 else self.sy / kernels.weighted_square(self.size, scales, y)
        return 0

    cdef double sweep(self, Sweep* sweep, int64_t age) except? -1 nogil:
        """Return the sum, over the sᵀy of the pair of that age."""
        cdef double sums[4]
        run(sweep_slice, sweep, share(self.size, self.size, self.problem.objective.threads), sums)
        sweep.source, sweep.gamma = NULL, 0
        return sums[0] / self.products.data[self.slot(age)]

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        cdef int64_t age
        cdef const double* free = NULL if self.face is None else self.face.free.data
        cdef Sweep sweep = Sweep(out, vector, NULL, self.scales.data, free, NULL, 0, 0)
        for age in range(self.count):
            sweep.probe = self.s(age)
            self.weights.data[age] = self.sweep(&sweep, age)
            sweep.addend, sweep.factor = self.y(age), -self.weights.data[age]
        sweep.gamma = self.gamma
        for age in range(self.count - 1, -1, -1):
            sweep.probe = self.y(age)
            sweep.factor = self.weights.data[age] - self.sweep(&sweep, age)
            sweep.addend = self.s(age)
        sweep.probe = NULL
        self.sweep(&sweep, 0)
        return 0
