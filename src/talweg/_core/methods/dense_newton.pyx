"""Newton's method on a dense Hessian: plain, with a line search, and in a trust region."""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, isfinite, sin, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from scipy.linalg.cython_lapack cimport dgesv

from talweg._core.algorithms.cholesky cimport Cholesky
from talweg._core.methods.driver cimport DIVERGED, STUCK, Method
from talweg._core.methods.line_search cimport LineSearchMethod, resize_region, try_step
from talweg._core.methods.problem cimport Point, Problem, combine, rescale
from talweg._core.runtime.buffers cimport Doubles, Indices
from talweg._core.runtime.native cimport kernels, poll
from talweg._core.runtime.norm cimport norm


@cython.final
cdef class Quadratic:
    """The model gᵀd + dᵀHd / 2 around a point. If H is positive semidefinite, `newton` is its minimiser.

    Unless it `is_plain`, each variable is measured in units of its own size, so that a ball suits them all.
    """

    cdef Problem problem
    cdef Point point
    cdef Cholesky cholesky
    cdef Doubles hessian, gradient, units, newton, work, flattest
    cdef double widest  # of the entries of x so far
    cdef double length, promise  # of the latest proposal
    cdef int64_t size
    cdef int threads
    cdef bint is_plain, is_current, is_convex

    def __init__(self, Problem problem, Point point, int threads, bint is_plain):
        cdef Doubles vector
        self.problem, self.point, self.size, self.threads = problem, point, problem.size, threads
        self.cholesky, self.is_plain, self.gradient, self.units = Cholesky(), is_plain, Doubles(), Doubles()
        self.hessian, self.newton, self.work, self.flattest = Doubles(), Doubles(), Doubles(), Doubles()
        self.hessian.reset(self.size * self.size)
        for vector in (self.gradient, self.units, self.newton, self.work, self.flattest):
            vector.reset(self.size)

    cdef inline double* row(self, int64_t i) noexcept nogil:
        return self.hessian.data + i * self.size

    cdef int expand(self) except -1 nogil:
        cdef int64_t i, j
        cdef const double* x = self.point.x.data
        cdef double* units = self.units.data
        if self.is_current:
            return 0
        self.fill()
        if not isfinite(kernels.sum(self.hessian.size, self.hessian.data)):
            self.hessian.zeros(self.size * self.size)  # which leaves steepest descent
        self.widest = max(self.widest, kernels.largest(self.size, x))
        for i in range(self.size):
            poll()
            units[i] = 1 if self.is_plain or self.widest < 1e-100 else max(fabs(x[i]), 0.01 * self.widest)
            self.gradient.data[i] = units[i] * self.point.gradient.data[i]
            for j in range(i + 1):
                self.row(i)[j] = self.row(j)[i] = (self.row(i)[j] + self.row(j)[i]) / 2 * units[i] * units[j]
        self.is_current, self.is_convex = True, self.factor(0, 0) or self.factor(0, 1e-10)
        if self.is_convex:
            self.solve(self.newton.data)
            self.is_convex = isfinite(kernels.sum(self.size, self.newton.data))
        return 0

    cdef int fill(self) except -1 nogil:
        """From the objective's Hessian, or else from its products, or else from differences of its gradient."""
        cdef int64_t i
        cdef double step
        cdef const double* x = self.point.x.data
        cdef double floor = 1e-2 * min(kernels.largest(self.size, x), 1.0) or 1
        if self.problem.objective.has_hessian or self.problem.objective.has_hessian_product:
            self.problem.revisit(self.point)
        if self.problem.objective.has_hessian:
            self.problem.nhev += 1
            return self.problem.objective.hessian(x, self.hessian.data)
        if self.problem.objective.has_hessian_product:
            self.problem.objective.fix_hessian(x)
        self.newton.zeros(self.size)
        for i in range(self.size):
            self.newton.data[i] = 1
            if self.problem.objective.has_hessian_product:
                self.problem.nhev += 1
                self.problem.objective.hessian_product(x, self.newton.data, self.row(i))
                poll()
            else:
                step = (x[i] + self.problem.difference_step() * max(fabs(x[i]), floor)) - x[i]
                self.problem.difference(self.point, self.newton.data, step, self.work.data, self.row(i))
            self.newton.data[i] = 0
        return 0

    cdef bint factor(self, double shift, double padding) except -1 nogil:
        """H + shift I, with the diagonal padded by a share of itself. Return whether that is positive definite."""
        cdef int64_t i
        self.cholesky.reset(self.size)
        for i in range(self.size):
            memcpy(self.cholesky.column(i) + i, self.row(i) + i, (self.size - i) * sizeof(double))
            self.cholesky.column(i)[i] += shift + padding * self.row(i)[i]
            if padding and self.point.gradient.data[i] == 0 and kernels.largest(self.size, self.row(i)) == 0:
                self.cholesky.column(i)[i] = 1  # a variable with no effect
        return self.cholesky.factor(self.threads)

    cdef void solve(self, double* out) noexcept nogil:
        rescale(self.size, -1, NULL, self.gradient.data, out)
        self.cholesky.solve(out)

    cdef double distance(self, Method method) except -1 nogil:
        self.expand()
        method.is_at_saddle = not self.is_convex and kernels.largest(self.hessian.size, self.hessian.data) > 0
        rescale(self.size, 1, self.units.data, self.newton.data, self.work.data)
        return kernels.largest(self.size, self.work.data) if self.is_convex else INFINITY

    cdef double first_radius(self) noexcept nogil:
        return norm(self.size, self.newton.data) if self.is_convex else 1

    cdef double leave(self, double radius) noexcept nogil:
        """After a move. Return the radius to go on with, or 0 if it was measured before x had any size."""
        self.is_current = False
        return radius if self.is_plain or self.widest >= 1e-100 else 0

    cdef double decrease(self, const double* move) noexcept nogil:
        cdef int64_t i
        cdef double total = 0
        for i in range(self.size):
            total -= move[i] * (self.gradient.data[i] + kernels.dot(self.size, self.row(i), move) / 2)
        return total

    cdef int propose(self, double radius, double* move) except -1 nogil:
        """Set `length` and `promise`, and the move in the units of x.

        Negative curvature seldom lasts for as far as the radius. So the shift is kept to twice the least that makes H
        definite, unless that leaves next to no move, as it does at a saddle.
        """
        cdef double shift = self.minimize_within(radius, move)
        if not (self.is_plain or self.is_convex or self.factor(shift / 2, 0)) and self.factor(2 * shift, 0):
            self.solve(self.work.data)
            if norm(self.size, self.work.data) > 1e-3 * min(radius, 1.0):
                memcpy(move, self.work.data, self.size * sizeof(double))
        self.length, self.promise = norm(self.size, move), self.decrease(move)
        rescale(self.size, 1, self.units.data, move, move)
        return 0

    cdef double minimize_within(self, double radius, double* move) except -1 nogil:
        """Return the shift for which (H + shift I) move = -g ends near the boundary (Moré and Sorensen 1983)."""
        cdef int64_t i
        cdef const double* gradient = self.gradient.data
        cdef double length, shift, low = 0, pull = norm(self.size, gradient) / radius
        cdef double high = pull + 1.01 * norm(self.hessian.size, self.hessian.data)
        if self.is_convex and norm(self.size, self.newton.data) <= radius:
            memcpy(move, self.newton.data, self.size * sizeof(double))
            return 0
        for i in range(self.size):
            low = max(low, -self.row(i)[i])
        rescale(self.size, -1 / high, NULL, gradient, move)
        shift = 0 if self.is_convex else low + min(pull, high - low) / 2
        for _ in range(100):
            if self.factor(shift, 0):
                self.solve(move)
                length = norm(self.size, move)
                if fabs(length - radius) <= 0.1 * radius:
                    return shift
                low, high = (shift, high) if length > radius else (low, shift)
                if length < radius and self.reach_boundary(radius, shift, move, &low):
                    return shift
                memcpy(self.work.data, move, self.size * sizeof(double))
                self.cholesky.solve(self.work.data)
                shift += length * length / kernels.dot(self.size, move, self.work.data) * (length / radius - 1)
            else:
                low = shift
            if not low < shift < high:
                shift = max(sqrt(low) * sqrt(high), low + 1e-3 * (high - low))
            if not high - low > 1e-15 * high:
                break
        rescale(self.size, min(radius / norm(self.size, move), 1.0), NULL, move, move)
        return high

    cdef bint reach_boundary(self, double radius, double shift, double* move, double* low) noexcept nogil:
        """Lengthen a short move along the flattest direction, if that costs little. This is how a saddle is left."""
        cdef int64_t i
        cdef double curvature = 0
        cdef double* z = self.flattest.data
        for i in range(self.size):
            z[i] = sin(1.0 + i * i)  # any vector that is not special
        for _ in range(4):  # inverse iteration
            memcpy(self.work.data, z, self.size * sizeof(double))
            self.cholesky.solve(z)
            curvature = norm(self.size, z)
            rescale(self.size, 1 / curvature, NULL, z, z)
            curvature = kernels.dot(self.size, z, self.work.data) / curvature
        low[0] = max(low[0], shift - curvature)
        cdef double along = kernels.dot(self.size, move, z), room = radius * radius - norm(self.size, move) ** 2
        cdef double extra = room / (along + copysign(sqrt(along * along + room), along))
        cdef double gain = shift * radius * radius - kernels.dot(self.size, self.gradient.data, move)
        if not (curvature < shift and extra * extra * curvature <= 0.05 * gain):
            return False
        kernels.add(self.size, extra, z, move)
        return True


@cython.final
cdef class PlainNewton(Method):
    """x ← x - H⁻¹g, wherever that leads."""

    cdef Quadratic model
    cdef Indices pivots

    def __init__(self, Problem problem, int threads):
        Method.__init__(self, problem)
        self.model, self.pivots, self.step_size = Quadratic(problem, self.point, threads, True), Indices(), 1
        self.pivots.reset(self.size)

    cdef double distance(self) except -1 nogil:
        cdef double distance = self.model.distance(self)
        self.is_at_saddle = False  # it has no way to leave one
        return distance

    cdef int step(self) except -1 nogil:
        cdef int size = self.size, one = 1, singular = 0
        cdef double* move = self.model.newton.data
        self.model.expand()
        self.model.is_current = False
        if not self.model.is_convex:
            rescale(size, -1, NULL, self.point.gradient.data, move)
            dgesv(&size, &one, self.model.hessian.data, &size, <int*>self.pivots.data, move, &size, &singular)
        if singular:
            return STUCK
        combine(size, self.point.x.data, 1, move, self.trial.x.data)
        return self.accept() if self.problem.evaluate(self.trial) else DIVERGED


@cython.final
cdef class LineNewton(LineSearchMethod):
    """It aims at the model's best point within a few times the last move, since the model may have no minimum."""

    cdef Quadratic model
    cdef double radius

    def __init__(self, Problem problem, int threads):
        LineSearchMethod.__init__(self, problem)
        self.model = Quadratic(problem, self.point, threads, False)

    cdef double distance(self) except -1 nogil:
        return self.model.distance(self)

    cdef double aim(self) except -1 nogil:
        self.model.expand()
        self.model.propose(self.radius or self.model.first_radius(), self.direction.data)
        return 1

    cdef int learn(self) except -1 nogil:
        cdef double length = self.step_size * self.model.length
        self.radius = self.model.leave(max(2 * length, self.radius) if self.step_size >= 1 else 1.5 * length)
        self.is_at_saddle = False
        return 0

    cdef bint forget(self) noexcept nogil:
        cdef bint was_unbounded = not self.radius
        self.radius = self.radius or 1
        return was_unbounded


@cython.final
cdef class RegionNewton(Method):
    """A radius that is given is Euclidean. With none, it first tries the whole Newton step."""

    cdef Quadratic model
    cdef Doubles move
    cdef double radius

    def __init__(self, Problem problem, int threads, double radius):
        Method.__init__(self, problem)
        self.model, self.move, self.radius = Quadratic(problem, self.point, threads, radius > 0), Doubles(), radius
        self.move.reset(self.size)

    cdef double distance(self) except -1 nogil:
        return self.model.distance(self)

    cdef int step(self) except -1 nogil:
        cdef double ratio = 0
        self.model.expand()
        self.step_size = self.radius or self.model.first_radius()
        while ratio == 0:
            self.model.propose(self.step_size, self.move.data)
            ratio = try_step(self, self.move.data, self.model.promise)
            if ratio != ratio:
                return STUCK
            self.step_size = resize_region(self.step_size, self.model.length, ratio)
        self.radius, self.is_at_saddle = self.model.leave(self.step_size), False
        return self.accept()
