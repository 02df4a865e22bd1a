"""The multinomial Hessian for coordinate descent, exact in the coupling of classes and with the intercepts eliminated.

The state is the change V of each class's scores; each row's mean change under its probabilities; and, for the
intercepts, the change c of their slope and the step that would cancel it.
"""

cimport cython

from talweg._core.engine.hessian cimport UPDATE_WORK
from talweg._core.engine.model cimport Model
from talweg._core.matrix.gram cimport Gram
from talweg._core.runtime.native cimport kernels, kernels_for, poll


@cython.final
cdef class CoupledHessian(ColumnHessian):
    def __init__(self, Model model, StackedColumns columns):
        ColumnHessian.__init__(self, model, columns)
        self.stacked, self.risk, self.n, self.width = columns, model.risk, model.risk.n, model.risk.width
        self.diagonal, self.crossings, self.variances = Doubles(), Doubles(), Doubles()
        self.state, self.line, self.classes = Doubles(), Doubles(), Indices()

    cdef int prepare(self, Indices active) except -1 nogil:
        cdef int64_t a, i, k
        self.classes.reset(active.size)
        for a in range(active.size):
            self.classes.data[a] = self.stacked.class_of.data[active.data[a]]
        active.sort_by(self.classes.data, self.width)  # a class's rows then stay in cache
        self.diagonal.reset(self.risk.weighted.size)
        for i in range(self.diagonal.size):
            self.diagonal.data[i] = self.risk.weighted.data[i] * max(1 - self.risk.probabilities.data[i], 1e-16)
        self.crossings.reset(2 * self.width * self.model.size)
        self.variances.reset(self.model.size)
        ColumnHessian.prepare(self, active)
        for a in range(active.size):  # the columns come out centred
            k = active.data[a]
            self.model.squares.data[k] = self.model.checked(k, self.variances.data[k], self.model.squares.data[k])
            self.model.sums.data[k] = 0
        return 0

    cdef void measure(self, int64_t k) noexcept nogil:
        """Also the column's entries of the Hessian with the intercepts, and the intercepts' response to it."""
        cdef int64_t m, line = self.stacked.line_of.data[k], own = self.stacked.class_of.data[k]
        cdef double* crossing = self.crossings.data + 2 * self.width * k
        cdef double* response = crossing + self.width
        self.columns.moments(line, self.diagonal.data + own * self.n, crossing + own, self.model.squares.data + k)
        for m in range(self.width):
            if not self.risk.has_intercept:
                crossing[m] = 0
            elif m != own:
                crossing[m] = -self.columns.dot(
                    line, self.risk.weighted.data + own * self.n, self.risk.probabilities.data + m * self.n
                )
            response[m] = crossing[m]
        if self.risk.has_intercept:
            self.risk.intercept_hessian.solve(response)
        self.variances.data[k] = self.model.squares.data[k] - kernels.dot(self.width, crossing, response)

    cdef int64_t state_size(self) noexcept nogil:
        return (self.width + 1) * self.n + 2 * self.width

    cdef int64_t work(self, int64_t k) noexcept nogil:
        return UPDATE_WORK + self.width + 5 * self.columns.size_of(self.stacked.line_of.data[k])

    cdef double product(self, int64_t k, const double* state) noexcept nogil:
        cdef int64_t line = self.stacked.line_of.data[k], start = self.stacked.class_of.data[k] * self.n
        cdef const double* weights = self.risk.weighted.data + start
        cdef const double* means = state + self.width * self.n
        return (
            self.columns.dot(line, weights, state + start)
            - self.columns.dot(line, weights, means)
            - kernels.dot(self.width, self.crossings.data + 2 * self.width * k, means + self.n + self.width)
        )

    cdef void move(self, int64_t k, double change, double* state) noexcept nogil:
        cdef int64_t line = self.stacked.line_of.data[k], start = self.stacked.class_of.data[k] * self.n
        cdef double* means = state + self.width * self.n
        self.columns.add(line, change, state + start)
        kernels_for(&self.columns.lines).add_weighted(
            &self.columns.lines, line, change, self.risk.probabilities.data + start, means
        )
        kernels.add(2 * self.width, change, self.crossings.data + 2 * self.width * k, means + self.n)

    cdef double square(self, const double* state) noexcept nogil:
        cdef const double* means = state + self.width * self.n
        return (
            kernels.weighted_square(self.width * self.n, self.risk.weighted.data, state)
            - kernels.weighted_square(self.n, &self.risk.weights[0], means)
            - kernels.dot(self.width, means + self.n, means + self.n + self.width)
        )

    cdef double gram_work(self, Gram gram, Indices active) except -1 nogil:
        cdef int64_t a
        cdef double work = 0
        for a in range(active.size):
            work += self.work(active.data[a]) * (active.size - a) / 2.0 + self.state_size() / 4.0
        return work

    cdef int fill(self, Gram gram, Indices active, int64_t limit) except -1 nogil:
        """Each line is the product of the Hessian with one coordinate."""
        cdef int64_t a, b
        if active.size * active.size // 2 > limit:
            return False
        gram.clear()
        gram.enrol(active.size, active.data)
        self.line.reset(active.size)
        for a in range(active.size):
            self.state.zeros(self.state_size())
            self.move(active.data[a], 1, self.state.data)
            for b in range(a):
                self.line.data[b] = self.product(active.data[b], self.state.data)
            gram.append_line(self.line.data)
            poll()
        return True
