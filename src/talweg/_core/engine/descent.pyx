"""Accelerated coordinate descent on the quadratic model plus the penalty, over the active columns.

An iterate is one vector: the step of each active column, then the state. The state is the Hessian's, after one more
number, sums · step, which centres the columns at a cost of O(1) for each update.

Threads sweep alternate columns against private states, and their steps are added. That loses little when columns are
weakly correlated. When the sum gains much less than its parts did, fewer threads are used.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from talweg._core.penalties.penalty cimport Piece
from talweg._core.runtime.native cimport Slice, Split, poll, run, share


@cython.final
cdef class Descent:
    def __init__(self, Model model):
        self.model, self.anderson, self.active, self.variances = model, Anderson(), Indices(), Doubles()
        self.iterate, self.other, self.private_states = Doubles(), Doubles(), Doubles()

    cdef int begin(self) except -1 nogil:
        """Start from a step of zero, once `active` and its moments are set. Then call `use`."""
        cdef int64_t a
        self.variances.reset(self.active.size)
        for a in range(self.active.size):
            self.variances.data[a] = self.model.variance(self.active.data[a])
        self.value = 0
        return self.iterate.zeros(self.active.size)

    cdef int use(self, Hessian hessian, double work) except -1 nogil:
        """Go on with this form of the Hessian, with which a sweep costs `work`."""
        cdef int64_t a, size = self.active.size
        self.hessian, self.work, self.state_size = <void*>hessian, work, 1 + hessian.state_size()
        self.parts = share(size, work / 8, <int>min(self.model.risk.threads, work / (8 * self.state_size))).parts
        self.other.assign(size, self.iterate.data)
        self.iterate.zeros(size + self.state_size)
        for a in range(size):
            if self.other.data[a] != 0:
                self.move(a, self.coef(a) + self.other.data[a], self.iterate.data, self.state())
        self.other.reset(self.iterate.size)
        return self.restart_acceleration()

    cdef int restart_acceleration(self) except -1 nogil:
        cdef int depth = <int>min(max(self.work / (2 * self.state_size), 4.0), 10.0)  # cheap beside a sweep
        return self.anderson.restart(depth, self.iterate.size, self.active.size, self.model.risk.threads)

    cdef double sweep(self) except -1 nogil:
        """Minimise along each active column in turn. Return the sum of squared moves, weighted by curvature."""
        cdef int64_t size = self.active.size, each = (size + self.parts - 1) // self.parts
        cdef double totals[4]
        cdef double value
        self.iterate.swap(self.other)
        memcpy(self.iterate.data, self.other.data, size * sizeof(double))
        self.private_states.reset((self.parts - 1) * self.state_size)
        run(sweep_parts, <void*>self, Split(each * self.parts, NULL, self.work, self.parts), totals)
        if self.parts > 1:
            run(merge_parts, <void*>self, share(self.state_size, self.parts * self.state_size, self.parts))
        value = self.evaluate(self.iterate.data)
        if self.parts > 1 and self.value - value < totals[0] / 20:
            self.parts //= 2
            self.iterate.swap(self.other)
            self.restart_acceleration()
            return self.sweep()
        self.value = value
        poll()
        return totals[0]

    cdef double sweep_part(self, int part, int64_t first, int64_t last) noexcept nogil:
        cdef int64_t a, turn, size = self.active.size, start = part * ((size + self.parts - 1) // self.parts)
        cdef double* state = self.private_states.data + (part - 1) * self.state_size if part else self.state()
        cdef double old, new, moved = 0
        if first == start:
            memcpy(state, self.other.data + size, self.state_size * sizeof(double))
        for turn in range(first - start, last - start):
            a = turn * self.parts + part
            if a < size:
                old = self.coef(a)
                new = self.model.penalty.minimizer(
                    self.model.column(self.active.data[a]), old, self.gradient(a, state), self.variances.data[a]
                )
                if new != old:
                    self.move(a, new, self.iterate.data, state)
                    moved += self.variances.data[a] * (new - old) * (new - old)
        return moved

    cdef void merge_parts(self, int64_t first, int64_t last) noexcept nogil:
        cdef double* state = self.state()
        cdef const double* origin = self.other.data + self.active.size
        cdef const double* private
        cdef int64_t i, part
        for part in range(self.parts - 1):
            private = self.private_states.data + part * self.state_size
            for i in range(first, last):
                state[i] += private[i] - origin[i]

    cdef int accelerate(self) except -1 nogil:
        """Straight after a sweep, try to extrapolate. No coefficient crosses a kink, and the value never rises."""
        cdef int64_t a, k, size = self.active.size
        cdef double* residual = self.anderson.next_residual()
        cdef double coef, value, reach = 1
        cdef Piece piece
        for a in range(size):
            residual[a] = sqrt(self.variances.data[a]) * (self.iterate.data[a] - self.other.data[a])
        memcpy(self.anderson.next_iterate(), self.iterate.data, self.iterate.size * sizeof(double))
        if not self.anderson.record():
            return 0
        while reach > 0.1:
            self.anderson.extrapolate(reach, self.other.data)
            for a in range(size):
                if self.other.data[a] != self.iterate.data[a]:
                    k = self.active.data[a]
                    piece = self.model.penalty.piece(self.model.column(k), self.coef(a))
                    coef = self.model.coef.data[k] + self.other.data[a]
                    if not piece.low <= coef <= piece.high:
                        self.move(a, min(max(coef, piece.low), piece.high), self.other.data, self.other.data + size)
            value = self.evaluate(self.other.data)
            if value < self.value:
                self.value = value
                self.iterate.swap(self.other)
                break
            reach /= 3
            poll()
        return 0

    cdef int jump(self, const double* coef) except -1 nogil:
        """Move to these coefficients of the active columns, if they are better."""
        cdef int64_t a
        cdef double value
        self.other.assign(self.iterate.size, self.iterate.data)
        for a in range(self.active.size):
            if coef[a] != self.coef(a):
                self.move(a, coef[a], self.other.data, self.other.data + self.active.size)
        value = self.evaluate(self.other.data)
        if value < self.value:
            self.value = value
            self.iterate.swap(self.other)
            self.restart_acceleration()
        return 0

    cdef double gradient(self, int64_t a, const double* state) noexcept nogil:
        cdef int64_t k = self.active.data[a]
        cdef double centring = self.model.sums.data[k] * (state[0] / self.model.risk.total_curvature)
        return self.model.gradient.data[k] + ((<Hessian>self.hessian).product(k, state + 1) - centring)

    cdef void move(self, int64_t a, double coef, double* steps, double* state) noexcept nogil:
        cdef int64_t k = self.active.data[a]
        cdef double step = coef - self.model.coef.data[k], change = step - steps[a]
        steps[a] = step
        (<Hessian>self.hessian).move(k, change, state + 1)
        if self.model.risk.has_intercept:
            state[0] += change * self.model.sums.data[k]

    cdef double evaluate(self, const double* iterate) noexcept nogil:
        cdef const double* state = iterate + self.active.size
        cdef double value = (<Hessian>self.hessian).square(state + 1) / 2
        cdef int64_t a, k
        value -= state[0] / self.model.risk.total_curvature * state[0] / 2
        for a in range(self.active.size):
            if iterate[a] != 0:
                k = self.active.data[a]
                value += self.model.gradient.data[k] * iterate[a] + self.model.penalty.change(
                    self.model.column(k), self.model.coef.data[k], iterate[a]
                )
        return value


cdef void sweep_parts(void* descent, Slice* slice) noexcept nogil:
    slice.sums[0] += (<Descent>descent).sweep_part(slice.part, slice.first, slice.last)


cdef void merge_parts(void* descent, Slice* slice) noexcept nogil:
    (<Descent>descent).merge_parts(slice.first, slice.last)
