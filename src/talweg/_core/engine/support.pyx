"""An exact solve of the quadratic model on the support, for when coordinate descent crawls.

With the signs held, the penalty is quadratic and the minimiser is one linear solve away. A coefficient that reaches a
kink on the way stays there and leaves the system. A trace of damping lets dependent columns through: the step then
runs along their null space until one of them drops out.
"""

cimport cython
from libc.math cimport INFINITY

from talweg._core.engine.model cimport memory_limit
from talweg._core.penalties.penalty cimport BlockPenalty, Part
from talweg._core.penalties.separable cimport ElasticNet, Piece
from talweg._core.runtime.native cimport blas_work, kernels, poll

cdef int BLOCK_STEPS = 8  # of Newton's method in one solve


cdef class SupportSolver:
    def __init__(self, Descent descent, Gram gram):
        self.model, self.descent, self.gram, self.cholesky = descent.model, descent, gram, Cholesky()
        self.free, self.coef, self.residual = Indices(), Doubles(), Doubles()
        self.step, self.line = Doubles(), Doubles()

    cdef double prepare(self) except -1 nogil:
        """Find the active columns that are not at a kink. Return the work of solving for them."""
        cdef int64_t a
        self.coef.reset(self.descent.active.size)
        self.free.size = 0
        for a in range(self.descent.active.size):
            self.coef.data[a] = self.descent.coef(a)
            if self.is_free(a):
                self.free.append(a)
        cdef double size = self.free.size
        if size * size > memory_limit(self.model.matrix):
            return INFINITY
        return blas_work(size * size * size / 5) + size * (4 * size + self.gram.size() / 2)

    cdef int solve(self) except -1 nogil:
        """After `prepare`, with the Gram matrix covering the active columns."""
        cdef int64_t i, a, drops_left = 32 + self.free.size // 8
        if not self.factor():
            return 0
        for i in range(self.free.size):
            a = self.free.data[i]
            self.residual.data[i] = -self.descent.gradient(a, self.descent.state()) - piece_of(self, a).slope
        while not self.advance() and self.free.size and drops_left:
            drops_left -= 1
            poll()
        return self.descent.jump(self.coef.data)

    cdef bint is_free(self, int64_t a) noexcept nogil:
        cdef Piece piece = piece_of(self, a)
        return piece.low < piece.high and self.descent.variances.data[a] + piece.curvature > 0

    cdef int factor(self) except -1 nogil:
        """With as little damping as will do. Return whether any did."""
        cdef double damping = 1e-14
        self.residual.reset(self.free.size)
        self.step.reset(self.free.size)
        while self.free.size and damping < 1e-4:
            self.write_hessian(damping)
            self.add_penalty()
            if self.cholesky.factor(self.model.risk.threads):
                return True
            damping *= 1000
        return False

    cdef int write_hessian(self, double damping) except -1 nogil:
        cdef int64_t i, j, k, other, place
        cdef double mean
        cdef const double* sums = self.model.sums.data
        self.cholesky.reset(self.free.size)
        for i in range(self.free.size):
            k = self.descent.active.data[self.free.data[i]]
            place, mean = self.gram.place(k), sums[k] / self.model.total_curvature * self.model.risk.has_intercept
            self.line.zeros(place)
            self.gram.add(place, 1, self.line.data)
            for j in range(self.free.size):
                other = self.descent.active.data[self.free.data[j]]
                if self.gram.place(other) < place:
                    self.cholesky.column(min(i, j))[max(i, j)] = (
                        self.line.data[self.gram.place(other)] - mean * sums[other]
                    )
            self.cholesky.column(i)[i] = (
                self.descent.variances.data[self.free.data[i]] + damping * self.model.squares.data[k]
            )
            poll()
        return 0

    cdef void add_penalty(self) noexcept nogil:
        cdef int64_t i
        for i in range(self.free.size):
            self.cholesky.column(i)[i] += piece_of(self, self.free.data[i]).curvature

    cdef int advance(self) except -1 nogil:
        """Head for the minimiser. Return whether it was reached; if not, drop the coefficient that was in the way."""
        cdef int64_t i, blocker = -1
        cdef double kink = 0, edge, length = 1
        cdef double* coef = self.coef.data
        cdef double* step = self.step.data
        cdef double* residual = self.residual.data
        cdef Piece piece
        for i in range(self.free.size):
            step[i] = residual[i]
        self.cholesky.solve(step)
        for i in range(self.free.size):
            piece = piece_of(self, self.free.data[i])
            edge = piece.high if step[i] > 0 else piece.low
            if step[i] != 0 and (edge - coef[self.free.data[i]]) / step[i] < length:
                blocker, kink, length = i, edge, max((edge - coef[self.free.data[i]]) / step[i], 0.0)
        for i in range(self.free.size):
            coef[self.free.data[i]] += length * step[i]
            residual[i] *= 1 - length
        if blocker < 0:
            return True
        coef[self.free.data[blocker]] = kink
        self.cholesky.remove(blocker)
        self.free.resize(self.free.size - 1)
        for i in range(blocker, self.free.size):
            self.free.data[i], self.residual.data[i] = self.free.data[i + 1], self.residual.data[i + 1]
        return False


@cython.final
cdef class BlockSupportSolver(SupportSolver):
    """A group's norm is not quadratic, so this takes Newton steps, each with a factorisation."""

    def __init__(self, Descent descent, Gram gram):
        SupportSolver.__init__(self, descent, gram)
        self.columns, self.start, self.trial = Indices(), Doubles(), Doubles()

    cdef double prepare(self) except -1 nogil:
        return SupportSolver.prepare(self) * BLOCK_STEPS / 2 if self.model.penalty.has_dual else INFINITY

    cdef int solve(self) except -1 nogil:
        cdef int64_t i, _
        for _ in range(BLOCK_STEPS):
            self.columns.reset(self.free.size)
            self.start.reset(self.free.size)
            for i in range(self.free.size):
                self.columns.data[i] = self.descent.columns.data[self.free.data[i]]
                self.start.data[i] = self.coef.data[self.free.data[i]]
            if not self.factor():
                break
            for i in range(self.free.size):
                self.residual.data[i] = self.descent.gradient(self.free.data[i], self.descent.state())
            self.model.penalty.violations(part_of(self), self.start.data, self.residual.data, self.step.data)
            kernels.shrink(self.free.size, 0, -1, self.step.data)
            self.cholesky.solve(self.step.data)
            if not self.search_line():
                break
            self.prepare()
        return 0

    cdef bint is_free(self, int64_t a) noexcept nogil:
        return self.coef.data[a] != 0

    cdef void add_penalty(self) noexcept nogil:
        (<BlockPenalty>self.model.penalty).add_hessian(
            part_of(self), self.start.data, self.cholesky.column(0), self.cholesky.stride
        )

    cdef int search_line(self) except -1 nogil:
        """Try the whole step, then as far as the first kink, and then less. Return whether any was a gain."""
        cdef int64_t i, _
        cdef double length = 1
        cdef double reach = (<BlockPenalty>self.model.penalty).reach(part_of(self), self.start.data, self.step.data)
        for _ in range(6):
            self.trial.assign(self.free.size, self.start.data)
            (<BlockPenalty>self.model.penalty).advance(part_of(self), self.trial.data, self.step.data, length)
            for i in range(self.free.size):
                self.coef.data[self.free.data[i]] = self.trial.data[i]
            if self.descent.jump(self.coef.data):
                return True
            length = reach if reach < length else length / 4
        return False


cdef inline Part part_of(BlockSupportSolver solver) noexcept nogil:
    return Part(solver.columns.size, solver.columns.data)


cdef inline Piece piece_of(SupportSolver solver, int64_t a) noexcept nogil:
    """The piece that held an active coefficient when the solve began."""
    return (<ElasticNet>solver.model.penalty).piece(solver.descent.columns.data[a], solver.descent.coef(a))
