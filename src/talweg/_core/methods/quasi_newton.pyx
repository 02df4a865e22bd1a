"""BFGS and L-BFGS: an inverse Hessian H, updated so that H y = s for the last move s and change in gradient y."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from talweg._core.methods.line_search cimport Face, LineSearchMethod
from talweg._core.methods.problem cimport Problem, combine, noise, rescale, to_array
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport Slice, Split, allocate, kernels, poll, release, run, share

cdef enum:
    BLOCK = 2048  # entries of each vector that stay in the cache between the parts of a sweep

ctypedef void (*BlockWork)(QuasiNewton method, int64_t first, int64_t size, double* sums) noexcept nogil


cdef class QuasiNewton(LineSearchMethod):
    cdef double gamma  # H starts from gamma times `scales`
    cdef double sy, sg, ss  # products of the newest s with y, the gradient, and itself over the scales
    cdef double* s
    cdef double* y
    cdef const double* free
    cdef Doubles scales
    cdef int64_t count  # of the pairs that H has learnt from
    cdef BlockWork work
    cdef Doubles sums
    cdef int64_t stride  # between the threads' sums

    def __init__(self, Problem problem, Face face=None):
        LineSearchMethod.__init__(self, problem, face)
        self.scales, self.sums, self.free = Doubles(), Doubles(), NULL if face is None else face.free.data
        self.scales.reset(self.size)
        self.forget()

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        """out = -H vector"""
        raise NotImplementedError

    cdef double aim(self) except -1 nogil:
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
        return 1

    cdef bint forget(self) noexcept nogil:
        cdef int64_t i
        cdef bint knew = self.count > 0
        self.count = 0
        for i in range(self.size):
            self.scales.data[i] = self.problem.scales[i] if self.problem.scales else 1
        return knew

    cdef double* sweep(self, BlockWork work, int64_t vectors) except NULL nogil:
        """Run over the variables a block at a time, on threads. Return the work's sums, at most two for each vector."""
        cdef int64_t part
        cdef Split split = share(self.size, self.size * vectors / 16.0, self.problem.objective.threads)
        self.work, self.stride = work, 2 * vectors + 8
        self.sums.zeros(split.parts * self.stride)
        run(sweep_slice, <void*>self, split)
        for part in range(1, split.parts):
            kernels.add(self.stride, 1, self.sums.data + part * self.stride, self.sums.data)
        return self.sums.data

    cdef bint take_pair(self, double* s, double* y) except -1 nogil:
        """Fill in the pair. Return whether it shows the positive curvature that H needs, and if so set `gamma`."""
        self.s, self.y = s, y
        cdef double* sums = self.sweep(subtract_points, 7)
        self.sy, self.ss, self.sg = sums[0], sums[1], sums[5]
        # The held variables should not set the scale, unless most of the move was theirs.
        cdef double gamma = self.sy / sums[4 if sums[3] > self.sy / 2 else 2]
        if not (0 < gamma < INFINITY and self.sy > 1e-300):
            return False
        self.gamma = gamma
        return True

    cdef double judge_pair(self) noexcept nogil:
        """H y = s gives the mean curvature over the move. Return that over the curvature at its end (Biggs 1971).

        The latter is that of the cubic through both values and slopes, so on a quadratic the ratio is 1.
        """
        cdef double cubic = 2 * (self.trial.smooth - self.point.smooth + self.sg) - self.sy
        if not fabs(cubic) > 1e3 * noise(self.point.smooth):
            return 1
        return 1 / min(max(1 + 3 * cubic / self.sy, 1 / 3.0), 3.0)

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


cdef void sweep_slice(void* method, Slice* slice) noexcept nogil:
    cdef int64_t first = slice.first
    cdef double* sums = (<QuasiNewton>method).sums.data + slice.part * (<QuasiNewton>method).stride
    while first < slice.last:
        (<QuasiNewton>method).work(<QuasiNewton>method, first, min(slice.last - first, <int64_t>BLOCK), sums)
        first += BLOCK


cdef void subtract_points(QuasiNewton method, int64_t first, int64_t size, double* sums) noexcept nogil:
    cdef int64_t i
    cdef double block[BLOCK]
    cdef double* s = method.s + first
    cdef double* y = method.y + first
    cdef const double* scales = method.scales.data + first
    combine(size, method.point.x.data + first, -1, method.trial.x.data + first, s)
    combine(size, method.point.gradient.data + first, -1, method.trial.gradient.data + first, y)
    for i in range(size):
        block[i] = s[i] / scales[i]
    sums[0] += kernels.dot(size, s, y)
    sums[1] += kernels.dot(size, s, block)
    sums[2] += kernels.weighted_square(size, scales, y)
    sums[5] += kernels.dot(size, s, method.point.gradient.data + first)
    if method.free:
        rescale(size, 1, method.free + first, y, block)
        sums[3] += kernels.dot(size, s, block)
        sums[4] += kernels.weighted_square(size, scales, block)


@cython.final
cdef class BFGS(QuasiNewton):
    """H in full."""

    cdef Doubles inverse, pair, product
    cdef double correction  # the multiple of s sᵀ that `judge_pair` added to the last update

    def __init__(self, Problem problem):
        QuasiNewton.__init__(self, problem)
        self.inverse, self.pair, self.product = Doubles(), Doubles(), Doubles()
        self.pair.reset(2 * self.size)
        self.product.reset(self.size)

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        cdef int64_t i
        for i in range(self.size):
            out[i] = -kernels.dot(self.size, self.inverse.data + i * self.size, vector)
        return 0

    cdef int learn(self) except -1 nogil:
        cdef int64_t i, size = self.size
        cdef double* row
        cdef double* s = self.pair.data
        cdef double* product = self.product.data
        self.correction = 0
        if not self.take_pair(s, s + size):
            return 0
        if not self.count:
            self.inverse.zeros(size * size)
            for i in range(size):
                self.inverse.data[i * size + i] = self.gamma * self.scales.data[i]
        self.count += 1
        self.apply(self.y, product)
        # BFGS is slow to correct an H that is too small, so such an H is scaled up first (Al-Baali 1998).
        cdef double yhy = -kernels.dot(size, self.y, product), growth = min(max(self.sy / yhy, 1.0), 1e3)
        rescale(size, growth / self.sy, NULL, product, product)
        cdef double trust = self.judge_pair()
        self.correction = (trust - 1) / self.sy
        kernels.add(size, (trust + growth * yhy / self.sy) / self.sy / 2, s, product)
        for i in range(size):  # H ← growth H + s productᵀ + product sᵀ
            row = self.inverse.data + i * size
            if growth > 1:
                rescale(size, growth, NULL, row, row)
            kernels.add(size, s[i], product, row)
            kernels.add(size, product[i], s, row)
            if i % 256 == 255:
                poll()
        return 0

    def inverse_hessian(self):
        """After the plain update by the last pair, so that it meets the secant equation. None before the first."""
        cdef int64_t i
        if not self.inverse.size:
            return None
        inverse = to_array(self.inverse).reshape(self.size, self.size)
        cdef double[:, ::1] rows = inverse
        for i in range(self.size):
            kernels.add(self.size, -self.correction * self.s[i], self.s, &rows[i, 0])
        return inverse


cdef struct Link:
    # out ← free (out + factor addend), summing out · probe
    double factor
    const double* addend
    const double* probe


@cython.final
cdef class LBFGS(QuasiNewton):
    """H from the last few pairs and a diagonal, by the two-loop recursion (Nocedal 1980).

    Memory sets the pace, so the loops run on inner products, which three sweeps take for all the pairs at once. On a
    face those products would change with the free variables, so there each pair has sweeps of its own.
    """

    cdef Doubles pairs, products  # sᵀy for each pair and each pair that is as new or newer
    cdef Doubles weights, trust  # for each pair: its multiple in the recursion, and what `judge_pair` made of it
    cdef const double** moves  # each s, newest first
    cdef const double** changes  # each y
    cdef int64_t memory, newest
    cdef const double* vector
    cdef double* out
    cdef Link link

    def __init__(self, Problem problem, Face face, int64_t memory):
        QuasiNewton.__init__(self, problem, face)
        self.memory, self.pairs, self.products, self.weights = memory, Doubles(), Doubles(), Doubles()
        self.pairs.reset(2 * memory * self.size)
        self.products.reset(memory * memory)
        self.weights.reset(memory)
        self.trust = Doubles()
        self.trust.reset(memory)
        self.moves = <const double**>allocate(2 * memory * sizeof(double*))
        self.changes = self.moves + memory

    def __dealloc__(self):
        release(self.moves)

    cdef inline int64_t slot(self, int64_t age) noexcept nogil:
        cdef int64_t slot = self.newest - age
        return slot + self.memory if slot < 0 else slot

    cdef inline double* pair(self, int64_t age) noexcept nogil:
        return self.pairs.data + 2 * self.slot(age) * self.size

    cdef inline double* product(self, int64_t s_age, int64_t y_age) noexcept nogil:
        return self.products.data + self.slot(s_age) * self.memory + self.slot(y_age)

    cdef inline double settled(self, int64_t age) noexcept nogil:
        return self.weights.data[age] * self.trust.data[self.slot(age)]

    cdef int learn(self) except -1 nogil:
        cdef int64_t age, oldest = self.memory - 1
        if not self.count:
            self.newest = oldest
        self.count = min(self.count, oldest)  # that pair is about to be overwritten
        if self.take_pair(self.pair(oldest), self.pair(oldest) + self.size):
            self.newest, self.count = self.slot(oldest), self.count + 1
            for age in range(self.count):
                self.moves[age], self.changes[age] = self.pair(age), self.pair(age) + self.size
            self.product(0, 0)[0] = self.sy
            self.trust.data[self.newest] = self.judge_pair()
            self.gamma = self.sy / max(self.sweep(update_scales, 7)[0], 1e-3 * self.sy)
            if self.memory >= self.size:  # then the pairs mend an H that is too large sooner than one that is too small
                self.gamma *= 1.5
        return 0

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        cdef int64_t age, other
        cdef double total
        cdef double* weights = self.weights.data
        self.vector, self.out = vector, out
        if self.free:
            return self.apply_on_face()
        cdef double* sums = self.sweep(probe_moves, self.count)
        for age in range(self.count):
            self.product(age, 0)[0], total = sums[self.count + age], -sums[age]
            for other in range(age):
                total -= weights[other] * self.product(age, other)[0]
            weights[age] = total / self.product(age, age)[0]
        sums = self.sweep(apply_diagonal, self.count)
        for age in range(self.count - 1, -1, -1):
            total = sums[age]
            for other in range(age + 1, self.count):
                total += weights[other] * self.product(other, age)[0]
            weights[age] = self.settled(age) - total / self.product(age, age)[0]
        self.sweep(add_moves, self.count)
        return 0

    cdef int apply_on_face(self) except -1 nogil:
        cdef int64_t age
        rescale(self.size, -1, NULL, self.vector, self.out)
        self.link.factor = 0
        for age in range(self.count):
            self.weights.data[age] = self.follow(self.moves[age], age)
            self.link.factor, self.link.addend = -self.weights.data[age], self.changes[age]
        self.follow(self.out, 0)
        rescale(self.size, self.gamma, self.scales.data, self.out, self.out)
        self.link.factor = 0
        for age in range(self.count - 1, -1, -1):
            self.link.factor = self.settled(age) - self.follow(self.changes[age], age)
            self.link.addend = self.moves[age]
        self.follow(self.out, 0)
        return 0

    cdef double follow(self, const double* probe, int64_t age) except? -1 nogil:
        self.link.probe = probe
        return self.sweep(follow_link, 4)[0] / self.product(age, age)[0]


cdef void update_scales(QuasiNewton method, int64_t first, int64_t size, double* sums) noexcept nogil:
    """As BFGS would update the diagonal of a diagonal Hessian (Gilbert and Lemaréchal 1989)."""
    cdef int64_t i
    cdef double block[BLOCK]
    cdef const double* s = method.s + first
    cdef const double* y = method.y + first
    cdef double* scales = method.scales.data + first
    cdef double stiffness, kept, by_gamma = 1 / method.gamma, by_ss = 1 / method.ss, by_sy = 1 / method.sy
    if method.free:
        rescale(size, 1, method.free + first, y, block)
        y = block
    for i in range(size):
        stiffness = 1 / scales[i]
        kept = 1 + 1e-8 - stiffness * s[i] * by_ss * s[i]
        scales[i] = 1 / (stiffness * by_gamma * kept + y[i] * by_sy * y[i])
    sums[0] += kernels.weighted_square(size, scales, y)


cdef void probe_moves(QuasiNewton method, int64_t first, int64_t size, double* sums) noexcept nogil:
    """Sum each s times the vector, and then each s times the newest y."""
    cdef const double** moves = (<LBFGS>method).moves
    kernels.dot_several(size, method.count, moves, first, (<LBFGS>method).vector + first, sums)
    kernels.dot_several(size, method.count, moves, first, (<LBFGS>method).changes[0] + first, sums + method.count)


cdef void apply_diagonal(QuasiNewton method, int64_t first, int64_t size, double* sums) noexcept nogil:
    """out = -gamma scales (vector + Σ weight y). Sum each y times that."""
    cdef double* out = (<LBFGS>method).out + first
    memcpy(out, (<LBFGS>method).vector + first, size * sizeof(double))
    kernels.add_several(size, method.count, (<LBFGS>method).changes, first, (<LBFGS>method).weights.data, out)
    rescale(size, -method.gamma, method.scales.data + first, out, out)
    kernels.dot_several(size, method.count, (<LBFGS>method).changes, first, out, sums)


cdef void add_moves(QuasiNewton method, int64_t first, int64_t size, double* sums) noexcept nogil:
    cdef double* out = (<LBFGS>method).out + first
    kernels.add_several(size, method.count, (<LBFGS>method).moves, first, (<LBFGS>method).weights.data, out)


cdef void follow_link(QuasiNewton method, int64_t first, int64_t size, double* sums) noexcept nogil:
    cdef Link link = (<LBFGS>method).link
    cdef double* out = (<LBFGS>method).out + first
    if link.factor:
        kernels.add(size, link.factor, link.addend + first, out)
    rescale(size, 1, method.free + first, out, out)
    sums[0] += kernels.dot(size, link.probe + first, out)
