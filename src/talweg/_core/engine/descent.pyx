"""Accelerated coordinate descent on the quadratic model plus the penalty, over the active columns.

An iterate is one vector: the step of each active column, then the state. The state is the Hessian's, after one more
number, sums · step, which centres the columns at a cost of O(1) for each update.

A sweep goes in rounds. In each, threads update different columns against private states, and their changes are then
added. That loses little unless those columns are strongly correlated; if a sweep gains much less than its updates
promised, it is done again on fewer threads.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy

from talweg._core.penalties.penalty cimport Part
from talweg._core.penalties.separable cimport ElasticNet, Piece
from talweg._core.runtime.native cimport Slice, Split, kernels, poll, run

# A thread's least share of a round, for each entry of the state that it must copy and merge, and in all.
cdef double MERGE_WORK = 30
cdef double LEAST_SHARE = 30000
# Columns that share rows tend to pull the same way, and the first would take all. So on them each step is shortened.
cdef double CAUTION = 1.25


cdef class Descent:
    def __init__(self, Model model):
        self.model, self.anderson, self.active, self.columns = model, Anderson(), Indices(), Indices()
        self.origin, self.variances, self.brakes = Doubles(), Doubles(), Doubles()
        self.moves, self.laggards = Doubles(), Indices()
        self.iterate, self.other, self.private_states, self.starts = Doubles(), Doubles(), Doubles(), Offsets()

    cdef int begin(self) except -1 nogil:
        """Start from a step of zero, once `active` and its moments are set. Then call `use`."""
        cdef int64_t a
        self.variances.reset(self.active.size)
        self.brakes.reset(self.active.size)
        self.columns.reset(self.active.size)
        self.origin.reset(self.active.size)
        for a in range(self.active.size):
            self.columns.data[a] = self.model.column(self.active.data[a])
            self.origin.data[a] = self.model.coef.data[self.active.data[a]]
            self.variances.data[a] = self.model.variance(self.active.data[a])
            self.brakes.data[a] = self.model.brakes.data[self.active.data[a]] if self.model.braking else 0
            self.variances.data[a] = self.variances.data[a] + self.brakes.data[a]
        self.value = 0
        return self.iterate.zeros(self.active.size)

    cdef int use(self, Hessian hessian) except -1 nogil:
        """Go on with this form of the Hessian."""
        cdef int64_t a, size = self.active.size
        self.hessian, self.state_size = <void*>hessian, 1 + hessian.state_size()
        self.starts.zeros(1)
        for a in range(size):
            self.starts.append(self.starts.data[a] + hessian.work(self.active.data[a]))
        self.work = self.starts.data[size]
        self.parts, self.sweeps, self.repeats = self.model.risk.threads, 0, 0
        self.moves.reset(size)
        self.caution = CAUTION if self.state_size > self.model.risk.n and self.work > 3 * LEAST_SHARE else 1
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
        cdef int64_t _, a, last, size = self.active.size
        cdef double share_of_round = max(MERGE_WORK * self.state_size, LEAST_SHARE)
        cdef int parts = min(self.parts, <int>max(self.work / share_of_round, 1.0))
        cdef int rounds = 1 if parts == 1 else <int>min(self.work / (parts * share_of_round), 16.0)
        cdef double value, moved = 0
        self.other.assign(self.iterate.size, self.iterate.data)
        for _ in range(self.repeats):
            for a in range(self.laggards.size):
                moved += self.update(self.laggards.data[a], self.state())
        self.first = last = 0
        while last < size:
            while last < size and self.starts.data[last] - self.starts.data[self.first] < self.work / rounds:
                last += 1
            moved += self.sweep_round(last, parts)
            self.first = last
        value = self.evaluate(self.iterate.data)
        if parts > 1 and self.value - value < moved / 20:
            self.parts = parts // 2
            self.iterate.swap(self.other)
            self.restart_acceleration()
            return self.sweep()
        self.value = value
        self.sweeps += 1
        if self.sweeps % 8 == 0:
            self.choose_laggards(kernels.sum(size, self.moves.data))
        poll()
        return moved

    cdef int choose_laggards(self, double moved) except -1 nogil:
        """Where little of the work makes most of the moves, as near twins do, later sweeps repeat that part."""
        cdef int64_t a, work, total = 0
        cdef double share = 0
        if self.repeats:
            self.restart_acceleration()
        self.laggards.size = self.repeats = 0
        for a in range(self.active.size):
            work = self.starts.data[a + 1] - self.starts.data[a]
            if self.moves.data[a] * self.work > 4 * moved * work:
                self.laggards.append(a)
                total, share = total + work, share + self.moves.data[a]
        if share > 0.4 * moved and self.laggards.size > 1 and self.work > 3 * LEAST_SHARE:
            self.repeats = <int64_t>(0.3 * self.work / total)
            if self.repeats:
                self.restart_acceleration()
        return 0

    cdef double sweep_round(self, int64_t last, int parts) except -1 nogil:
        cdef const int64_t* starts = self.starts.data + self.first
        cdef Split split = Split(last - self.first, starts, self.starts.data[last] - starts[0], parts)
        cdef double totals[4]
        self.private_states.reset((parts > 1) * parts * self.state_size)
        if parts > 1:
            run(copy_states, <void*>self, Split(parts, NULL, 0, parts))
        run(sweep_parts, <void*>self, split, totals)
        if parts > 1:
            run(merge_parts, <void*>self, Split(self.state_size, NULL, parts * self.state_size, parts))
        return totals[0]

    cdef double* state_of(self, int64_t part) noexcept nogil:
        return self.private_states.data + part * self.state_size if self.private_states.size else self.state()

    cdef double sweep_part(self, double* state, int64_t first, int64_t last) noexcept nogil:
        cdef int64_t a
        for a in range(self.first + first, self.first + last):
            self.moves.data[a] = self.update(a, state)
        return kernels.sum(last - first, self.moves.data + self.first + first)

    cdef double update(self, int64_t a, double* state) noexcept nogil:
        cdef double old = self.coef(a)
        cdef double new = (<ElasticNet>self.model.penalty).minimizer(
            self.columns.data[a], old, self.gradient(a, state), self.variances.data[a] * self.caution
        )
        if new != old:
            self.move(a, new, self.iterate.data, state)
        return self.variances.data[a] * (new - old) * (new - old)

    cdef void merge(self, int64_t first, int64_t last) noexcept nogil:
        """Add every part's change to the state."""
        cdef double* state = self.state()
        cdef const double* one = self.state_of(0)
        cdef const double* two = self.state_of(1)
        cdef int64_t i, part
        for part in range(2, self.private_states.size // self.state_size):
            kernels.add(last - first, -1, state + first, self.state_of(part) + first)
            kernels.add(last - first, 1, self.state_of(part) + first, self.state_of(0) + first)
        for i in range(first, last):
            state[i] = one[i] + (two[i] - state[i])

    cdef int accelerate(self) except -1 nogil:
        """Straight after a sweep, try to extrapolate. No coefficient crosses a kink, and the value never rises."""
        cdef int64_t a, size = self.active.size
        cdef double* residual = self.anderson.next_residual()
        cdef double coef, value, reach = 1
        for a in range(size):
            residual[a] = sqrt(self.variances.data[a]) * (self.iterate.data[a] - self.other.data[a])
        memcpy(self.anderson.next_iterate(), self.iterate.data, self.iterate.size * sizeof(double))
        if not self.anderson.record():
            return 0
        while reach > 0.1:
            self.anderson.extrapolate(reach, self.other.data)
            for a in range(size):
                if self.other.data[a] != self.iterate.data[a]:
                    coef = self.origin.data[a] + self.other.data[a]
                    if self.confine(a, coef) != coef:
                        self.move(a, self.confine(a, coef), self.other.data, self.other.data + size)
            value = self.evaluate(self.other.data)
            if value < self.value:
                self.value = value
                self.iterate.swap(self.other)
                break
            reach /= 3
            poll()
        return 0

    cdef int jump(self, const double* coef) except -1 nogil:
        """Move to these coefficients of the active columns, if they are better. Return whether they are."""
        cdef int64_t a
        cdef double value
        self.other.assign(self.iterate.size, self.iterate.data)
        for a in range(self.active.size):
            if coef[a] != self.coef(a):
                self.move(a, coef[a], self.other.data, self.other.data + self.active.size)
        value = self.evaluate(self.other.data)
        if not value < self.value:
            return False
        self.value = value
        self.iterate.swap(self.other)
        self.restart_acceleration()
        return True

    cdef double curvature(self, const double* state) noexcept nogil:
        """Of the risk, along the step that has this state."""
        return (<Hessian>self.hessian).square(state + 1) - state[0] / self.model.total_curvature * state[0]

    cdef double gradient(self, int64_t a, const double* state) noexcept nogil:
        cdef int64_t k = self.active.data[a]
        cdef double centring = self.model.sums.data[k] * (state[0] / self.model.total_curvature)
        cdef double change = (<Hessian>self.hessian).product(k, state + 1) - centring
        return self.model.gradient.data[k] + (change + self.brakes.data[a] * self.iterate.data[a])

    cdef void move(self, int64_t a, double coef, double* steps, double* state) noexcept nogil:
        cdef int64_t k = self.active.data[a]
        cdef double step = coef - self.origin.data[a], change = step - steps[a]
        steps[a] = step
        (<Hessian>self.hessian).move(k, change, state + 1)
        if self.model.risk.has_intercept:
            state[0] += change * self.model.sums.data[k]

    cdef double confine(self, int64_t a, double coef) noexcept nogil:
        """The nearest value that the current one reaches without crossing a kink."""
        cdef Piece piece = (<ElasticNet>self.model.penalty).piece(self.columns.data[a], self.coef(a))
        return min(max(coef, piece.low), piece.high)

    cdef double evaluate(self, const double* iterate) except? -1 nogil:
        cdef double value = self.curvature(iterate + self.active.size) / 2
        cdef int64_t a
        for a in range(self.active.size):
            value += (self.model.gradient.data[self.active.data[a]] + self.brakes.data[a] * iterate[a] / 2) * iterate[a]
        return value + self.model.penalty.total_change(
            Part(self.active.size, self.columns.data), self.origin.data, iterate, 1
        )


cdef void copy_states(void* job, Slice* slice) noexcept nogil:
    memcpy((<Descent>job).state_of(slice.part), (<Descent>job).state(), (<Descent>job).state_size * sizeof(double))


cdef void sweep_parts(void* job, Slice* slice) noexcept nogil:
    slice.sums[0] += (<Descent>job).sweep_part((<Descent>job).state_of(slice.part), slice.first, slice.last)


cdef void merge_parts(void* job, Slice* slice) noexcept nogil:
    (<Descent>job).merge(slice.first, slice.last)
