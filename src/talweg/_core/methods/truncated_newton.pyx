"""Truncated Newton: conjugate gradients on the quadratic model, stopped early. It needs only Hessian products."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from talweg._core.algorithms.conjugate_gradient cimport ConjugateGradient, Operator
from talweg._core.methods.driver cimport STUCK, Method
from talweg._core.methods.line_search cimport LineSearchMethod, resize_region, try_step
from talweg._core.methods.problem cimport Point, Problem, rescale
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels
from talweg._core.runtime.norm cimport norm


@cython.final
cdef class Curvature(Operator):
    """The Hessian at a point, from the objective's own products or from differences of its gradient."""

    cdef Problem problem
    cdef Point point
    cdef ConjugateGradient solver
    cdef Doubles work
    cdef int64_t limit
    cdef double first_residual, extent
    cdef bint is_current

    def __init__(self, Problem problem, Point point, int64_t limit):
        cdef int64_t i
        self.problem, self.point, self.limit, self.work = problem, point, limit, Doubles()
        self.solver = ConjugateGradient(problem.objective.threads)
        self.work.reset(problem.size)
        self.solver.residual.reset(problem.size)
        self.solver.scales.reset(problem.size)
        for i in range(problem.size):
            self.solver.scales.data[i] = problem.scales[i] if problem.scales else 1

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        if self.problem.objective.has_hessian_product:
            self.problem.nhev += 1
            return self.problem.objective.hessian_product(self.point.x.data, vector, out)
        cdef double step = self.problem.difference_step() * self.extent / norm(self.problem.size, vector)
        return self.problem.difference(self.point, vector, step, self.work.data, out)

    cdef int solve(self, Method method, double radius, double* move) except -1 nogil:
        """More closely as the gradient falls, which makes convergence superlinear (Dembo and Steihaug 1983)."""
        if self.problem.objective.has_hessian_product:
            if not (self.is_current and self.problem.objective.is_stateless):
                self.problem.revisit(self.point)
                self.problem.objective.fix_hessian(self.point.x.data)
        self.is_current, self.extent = True, method.natural_length()
        self.first_residual = max(self.first_residual, method.residual)
        rescale(self.problem.size, -1, NULL, self.point.gradient.data, self.solver.residual.data)
        self.solver.radius = radius
        cdef double reduction = min(0.1, sqrt(method.residual / self.first_residual))
        return self.solver.solve(self, move, max(reduction, 1e-4), self.limit)

    cdef double reach_of(self, double length) noexcept nogil:
        """Of a preconditioned gradient step of that length, in the solver's norm."""
        cdef int64_t size = self.problem.size
        rescale(size, 1, self.solver.scales.data, self.point.gradient.data, self.work.data)
        return length * sqrt(kernels.dot(size, self.work.data, self.point.gradient.data)) / norm(size, self.work.data)


@cython.final
cdef class LineTruncated(LineSearchMethod):
    """Negative curvature is followed for as far again as the last step went."""

    cdef Curvature curvature
    cdef double reach
    cdef bint is_wary

    def __init__(self, Problem problem, int64_t limit):
        LineSearchMethod.__init__(self, problem)
        self.curvature = Curvature(problem, self.point, limit)

    cdef double aim(self) except -1 nogil:
        if not self.is_wary:
            self.curvature.solve(self, INFINITY, self.direction.data)
            if self.curvature.solver.decrease > 0:
                if self.curvature.solver.is_indefinite:
                    self.follow_curvature()
                return 1
        self.is_wary = True
        rescale(self.size, -1, self.problem.scales, self.point.gradient.data, self.direction.data)
        return self.reach / norm(self.size, self.direction.data) if self.reach else self.first_step()

    cdef void follow_curvature(self) noexcept nogil:
        cdef const double* downhill = self.curvature.solver.direction.data
        cdef double length = max(self.reach, norm(self.size, self.direction.data))
        kernels.add(self.size, length / norm(self.size, downhill), downhill, self.direction.data)

    cdef int learn(self) except -1 nogil:
        self.reach = self.step_size * norm(self.size, self.direction.data)
        self.curvature.is_current = self.is_wary = False
        return 0

    cdef bint forget(self) noexcept nogil:
        self.is_wary = not self.is_wary
        return self.is_wary


@cython.final
cdef class RegionTruncated(Method):
    cdef Curvature curvature
    cdef Doubles move

    def __init__(self, Problem problem, int64_t limit, double radius):
        Method.__init__(self, problem)
        self.curvature, self.move, self.step_size = Curvature(problem, self.point, limit), Doubles(), radius
        self.move.reset(self.size)

    cdef int step(self) except -1 nogil:
        cdef double ratio = 0
        self.step_size = self.step_size or self.curvature.reach_of(self.natural_length())
        while ratio == 0:
            self.curvature.solve(self, self.step_size, self.move.data)
            ratio = try_step(self, self.move.data, self.curvature.solver.decrease)
            if ratio != ratio:
                return STUCK
            self.step_size = resize_region(self.step_size, self.curvature.solver.reach, ratio)
        self.curvature.is_current = False
        return self.accept()
