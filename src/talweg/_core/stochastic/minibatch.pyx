"""Stochastic steps on any objective, each of which moves all of x; and the method that hands passes to the driver."""

import numpy as np

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t

from talweg._core.methods.driver cimport DIVERGED, MOVED, Method
from talweg._core.methods.problem cimport Problem, combine, to_array
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels, poll
from talweg._core.runtime.norm cimport norm


cdef class Update:
    """Turns a batch's gradient into a direction, and a step size into one for each variable. The base keeps both."""

    cdef int64_t size
    cdef double[::1] first, second  # what it remembers of the gradients, and of their squares

    cdef int reset(self, int64_t size) except -1:
        self.size = size
        return 0

    cdef void apply(self, int64_t batch, double* gradient, double* steps) noexcept nogil:
        pass


@cython.final
cdef class Momentum(Update):
    """v ← μ v + g, and a step along v, or along g + μ v in Nesterov's form.

    The direction is scaled to the size of a gradient and the step up to match, so that a prox gets its due weight.
    """

    cdef double momentum
    cdef bint looks_ahead

    def __init__(self, double momentum, bint looks_ahead):
        self.momentum, self.looks_ahead = momentum, looks_ahead

    cdef int reset(self, int64_t size) except -1:
        self.size, self.first = size, np.zeros(size)
        return 0

    cdef void apply(self, int64_t batch, double* gradient, double* steps) noexcept nogil:
        cdef double* velocity = &self.first[0]
        cdef double mu = self.momentum, gain = 1 / (1 - mu)
        cdef double own = (1 - mu) * self.looks_ahead, past = (1 - mu) * (mu if self.looks_ahead else 1)
        cdef int64_t j
        for j in range(self.size):
            velocity[j] = mu * velocity[j] + gradient[j]
            gradient[j] = own * gradient[j] + past * velocity[j]
            steps[j] *= gain


@cython.final
cdef class AdaGrad(Update):
    """Duchi, Hazan and Singer (2011): divide each step by the root of the sum of that variable's squared gradients."""

    cdef int reset(self, int64_t size) except -1:
        self.size, self.second = size, np.zeros(size)
        return 0

    cdef void apply(self, int64_t batch, double* gradient, double* steps) noexcept nogil:
        cdef double* squares = &self.second[0]
        cdef int64_t j
        for j in range(self.size):
            squares[j] += gradient[j] * gradient[j]
            steps[j] /= sqrt(squares[j]) + 1e-100


@cython.final
cdef class Adam(Update):
    """Kingma and Ba (2015): running means of the gradient and of its square, corrected for their start at zero."""

    cdef double beta1, beta2, epsilon, mass1, mass2

    def __init__(self, double beta1, double beta2, double epsilon):
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    cdef int reset(self, int64_t size) except -1:
        self.size, self.first, self.second, self.mass1, self.mass2 = size, np.zeros(size), np.zeros(size), 0, 0
        return 0

    cdef void apply(self, int64_t batch, double* gradient, double* steps) noexcept nogil:
        self.mass1, self.mass2 = self.beta1 * self.mass1 + 1, self.beta2 * self.mass2 + 1
        cdef double* mean = &self.first[0]
        cdef double* square = &self.second[0]
        cdef double share1 = 1 / self.mass1, share2 = 1 / self.mass2, epsilon = self.epsilon
        cdef int64_t j
        for j in range(self.size):
            mean[j] += share1 * (gradient[j] - mean[j])
            mean[j] = mean[j] if fabs(mean[j]) > 1e-290 else 0  # an idle variable's would turn subnormal, and slow
            square[j] += share2 * (gradient[j] * gradient[j] - square[j])
            gradient[j] = mean[j]
            steps[j] /= sqrt(square[j]) + epsilon


@cython.final
cdef class SagaTable(Update):
    """SAGA over fixed batches: correct each gradient by that batch's last one. `shares` of the rows sum to 1."""

    cdef const double[::1] shares
    cdef double[:, ::1] table

    def __init__(self, const double[::1] shares not None):
        self.shares = shares

    cdef int reset(self, int64_t size) except -1:
        self.size, self.first, self.table = size, np.zeros(size), np.zeros((self.shares.shape[0], size))
        return 0

    cdef void apply(self, int64_t batch, double* gradient, double* steps) noexcept nogil:
        cdef double* mean = &self.first[0]
        cdef double* last = &self.table[batch % self.shares.shape[0], 0]
        cdef double change, share = self.shares[batch % self.shares.shape[0]], count = self.shares.shape[0]
        cdef int64_t j
        for j in range(self.size):
            change, last[j] = share * (gradient[j] - last[j]), gradient[j]
            gradient[j] = mean[j] + count * change
            mean[j] += change


@cython.final
cdef class Minibatches:
    """x ← prox(x - steps direction).

    `select(rows)` tells a user's function which rows to use, and is None for a built-in objective. `scales` multiply
    the variables' steps. If those differ, the problem's terms come as `separable`: the rows l1, l2, lower and upper.
    """

    cdef Problem problem
    cdef Update update
    cdef object select
    cdef bint has_own_rows
    cdef const double[::1] scales
    cdef const double[:, ::1] separable
    cdef Doubles iterate, direction, steps, sums
    cdef int64_t batch_size, samples
    cdef public bint averages

    def __init__(
        self, Problem problem not None, Update update not None, select, int64_t batch_size, const double[::1] scales,
        const double[:, ::1] separable,
    ):
        problem.objective.check_size(scales.shape[0])
        if separable is not None and (separable.shape[0], separable.shape[1]) != (4, problem.size):
            raise ValueError("The terms do not match the variables")
        self.problem, self.update, self.select, self.has_own_rows = problem, update, select, problem.objective.n_rows
        self.batch_size, self.scales, self.separable = max(batch_size, 1), scales, separable
        self.iterate, self.direction, self.steps, self.sums = Doubles(), Doubles(), Doubles(), Doubles()
        self.direction.reset(problem.size)
        self.steps.reset(problem.size)

    def reset(self, const double[::1] x):
        self.problem.objective.check_size(x.shape[0])
        self.iterate.assign(x.shape[0], &x[0])
        self.sums.zeros(x.shape[0])
        self.samples = 0
        self.update.reset(x.shape[0])

    def point(self):
        """The average, once there is one."""
        return to_array(self.sums) / self.samples if self.samples else to_array(self.iterate)

    def run(self, const int64_t[::1] order, const int64_t[::1] batches, const double[::1] steps):
        """A step on each of these batches of `order`, until the iterate is no longer finite."""
        cdef int64_t t, first
        if batches.shape[0] != steps.shape[0] or np.min(batches) < 0 or np.max(batches) * self.batch_size >= len(order):
            raise ValueError("The batches do not match the steps or the rows")
        if self.has_own_rows and not 0 <= np.min(order) <= np.max(order) < self.problem.objective.n_rows:
            raise ValueError("The rows do not match the objective")
        self.problem.current = NULL
        with nogil:
            for t in range(steps.shape[0]):
                first = batches[t] * self.batch_size
                self.differentiate(&order[first], min(self.batch_size, order.shape[0] - first))
                if not self.move(batches[t], steps[t]):
                    break
                poll()

    cdef int differentiate(self, const int64_t* rows, int64_t count) except -1 nogil:
        if self.has_own_rows:
            self.problem.objective.batch(self.iterate.data, count, rows, self.direction.data)
            return 0
        if self.select is not None:
            with gil:
                self.select(np.array(<int64_t[:count]><int64_t*>rows))
        return self.problem.objective.gradient_at(self.iterate.data, self.direction.data)

    cdef bint move(self, int64_t batch, double step) except -1 nogil:
        cdef int64_t j, size = self.problem.size
        cdef double* x = self.iterate.data
        cdef double* steps = self.steps.data
        cdef const double* scales = &self.scales[0]
        cdef const double* direction = self.direction.data
        for j in range(size):
            steps[j] = step * scales[j]
        self.update.apply(batch, self.direction.data, steps)
        for j in range(size):
            x[j] -= steps[j] * direction[j]
        if not fabs(kernels.sum(size, x)) < INFINITY:
            self.samples = 0
            return False
        if self.separable is not None:
            separable_prox(size, &self.separable[0, 0], steps, x)
        else:
            if self.problem.penalty is not None:
                self.problem.penalty.prox(size, steps[0], x)
            self.problem.project(x)
        if self.averages:
            kernels.add(size, 1, x, self.sums.data)
            self.samples += 1
        return True


cdef void separable_prox(int64_t size, const double* terms, const double* steps, double* x) noexcept nogil:
    cdef double shrunk, threshold
    cdef int64_t j
    for j in range(size):
        threshold = steps[j] * terms[j]
        shrunk = (x[j] - min(max(x[j], -threshold), threshold)) / (1 + steps[j] * terms[size + j])
        x[j] = min(max(shrunk, terms[2 * size + j]), terms[3 * size + j])


@cython.final
cdef class Passes(Method):
    """One step of the driver is one pass of a walk (see talweg._stochastic.walks), and then a look at all the rows."""

    cdef object walk
    cdef Doubles work
    cdef double probe  # the step at which the penalty and the constraint are weighed against the gradient

    def __init__(self, Problem problem, walk):
        Method.__init__(self, problem)
        self.walk, self.wanders, self.work = walk, walk.wanders, Doubles()
        self.work.reset(self.size * problem.is_composite)

    cdef int start(self) except -1 nogil:
        Method.start(self)
        self.probe = 1e-3 * self.natural_length() / (self.residual or 1)
        self.measure_residual()
        with gil:
            self.walk.start(to_array(self.point.x), self.point.value, to_array(self.point.gradient), self.value_at)
        return 0

    def value_at(self, const double[::1] x):
        """With the penalty; infinite if it is not finite."""
        return self.trial.value if self.place(x) and self.problem.measure(self.trial) else INFINITY

    cdef bint place(self, const double[::1] x) except -1:
        self.problem.objective.check_size(x.shape[0])
        if not fabs(kernels.sum(self.size, &x[0])) < INFINITY:
            return False
        self.trial.x.assign(self.size, &x[0])
        self.problem.project(self.trial.x.data)  # an average may have left the set by rounding
        return True

    cdef int step(self) except -1 nogil:
        cdef bint is_finite
        with gil:
            while True:
                is_finite = self.place(self.walk.advance())
                with nogil:
                    is_finite = is_finite and self.problem.evaluate(self.trial)
                if not self.walk.retreats(self.trial.value if is_finite else INFINITY):
                    break
            self.step_size = self.walk.step
        if not is_finite:
            return DIVERGED
        self.accept()
        self.measure_residual()
        return MOVED

    cdef double distance(self) except -1 nogil:
        with gil:
            return self.walk.distance(to_array(self.point.x), to_array(self.point.gradient))

    cdef int measure_residual(self) except -1 nogil:
        """The length of the gradient mapping, and what rounding may hide of it."""
        if not self.problem.is_composite:
            return 0
        self.problem.descend(self.point, self.probe, self.work.data)
        combine(self.size, self.work.data, -1, self.point.x.data, self.work.data)
        cdef double rounding = DBL_EPSILON * kernels.largest(self.size, self.point.x.data)
        self.residual = (norm(self.size, self.work.data) + rounding) / self.probe
        return 0
