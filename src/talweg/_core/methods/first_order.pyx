"""Methods whose step is x ← prox(y - η gradient(y)), where y is x or lies ahead of it."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t

from talweg._core.methods.driver cimport DIVERGED, MOVED, STUCK, Method
from talweg._core.methods.problem cimport Point, Problem, combine, noise, rescale
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels
from talweg._core.runtime.norm cimport norm

cpdef enum Rule:
    FIXED, BACKTRACKING, ADAPTIVE, SHRINKING


cdef class ProximalMethod(Method):
    """`step` is the fixed step or the first to try, and is found if it is 0. Backtracking multiplies it by `factor`.

    The problem's scales, if it has any, multiply each variable's step and divide the squares of a move.
    """

    cdef Rule rule
    cdef double given_step, factor
    cdef Doubles move, push, work  # `move` leads from y to the trial point, and `push` is that over the scales

    def __init__(self, Problem problem, Rule rule, double step, double factor):
        Method.__init__(self, problem)
        self.rule, self.given_step, self.factor, self.move, self.work = rule, step, factor, Doubles(), Doubles()
        self.move.reset(self.size)
        self.work.reset(self.size)
        self.push = Doubles() if problem.scales else self.move
        self.push.reset(self.size)

    cdef int start(self) except -1 nogil:
        Method.start(self)
        rescale(self.size, 1, self.problem.scales, self.point.gradient.data, self.work.data)
        self.step_size = self.given_step or 0.1 * self.natural_length() / (norm(self.size, self.work.data) or 1)
        if self.problem.is_composite:
            self.propose(self.point)
            self.residual = self.mapping_length()
        return 0

    cdef double propose(self, Point origin) except -1 nogil:
        """Put the next point in `trial`, and return the square of the move."""
        self.problem.descend_scaled(origin, self.step_size, self.trial.x.data)
        combine(self.size, self.trial.x.data, -1, origin.x.data, self.move.data)
        self.unscale(self.move.data, self.push.data)
        cdef double square = kernels.dot(self.size, self.move.data, self.push.data)
        return square if square >= 0 else INFINITY

    cdef const double* unscale(self, const double* vector, double* out) noexcept nogil:
        """The vector over the scales, which is itself if there are none."""
        cdef int64_t i
        if not self.problem.scales:
            return vector
        for i in range(self.size):
            out[i] = vector[i] / self.problem.scales[i]
        return out

    cdef double rounding(self) noexcept nogil:
        """The part of a residual that a short step cannot show. Overwrites `work`."""
        cdef double extent = kernels.largest(self.size, self.unscale(self.point.x.data, self.work.data))
        return DBL_EPSILON * extent / self.step_size + 1e-300

    cdef double mapping_length(self) noexcept nogil:
        return norm(self.size, self.push.data) / self.step_size + self.rounding()

    cdef double gradient_change(self, Point origin) noexcept nogil:
        """Leave it in `work`, and return its product with the move."""
        combine(self.size, self.trial.gradient.data, -1, origin.gradient.data, self.work.data)
        return kernels.dot(self.size, self.work.data, self.move.data)

    cdef int take_step(self, Point origin, double slack, bint may_grow) except -1 nogil:
        """Backtrack until f is above its tangent by at most slack |move|² / η.

        With a slack of ½ and no prox, that is f(x - ηg) ≤ f(x) - (η/2) |g|².
        """
        cdef double square, allowed, excess, last_square = 0
        cdef bint has_gradient
        cdef int growths = 0 if may_grow else 20
        while self.step_size > 1e-300:
            square = self.propose(origin)
            if square == 0:
                if self.problem.is_composite:  # a fixed point, unless rounding hides the move
                    self.residual = min(self.residual, self.mapping_length())
                return STUCK
            allowed, excess, has_gradient = slack * square / self.step_size, INFINITY, False
            if square < INFINITY and self.problem.measure(self.trial):
                excess = self.trial.smooth - origin.smooth
                excess -= kernels.dot(self.size, origin.gradient.data, self.move.data)
                if self.rule == FIXED:
                    excess = 0
                elif max(allowed, fabs(excess)) < noise(origin.smooth):
                    has_gradient = self.problem.differentiate(self.trial)
                    excess = self.gradient_change(origin) / 2 if has_gradient else INFINITY
                elif slack > 0.5 and self.trial.value > origin.value + noise(origin.value):
                    excess = max(excess, 2 * allowed)
            if excess < 0.1 * allowed and growths < 20 and square > 2 * last_square:
                self.step_size, last_square, growths = 4 * self.step_size, square, growths + 1
                continue
            if excess <= allowed < INFINITY:
                if has_gradient or not self.has_gradient or self.problem.differentiate(self.trial):
                    return MOVED
            if self.rule == FIXED:
                return DIVERGED
            if square < INFINITY:
                self.pass_over(self.trial)
            growths = 20
            if self.rule == ADAPTIVE and allowed < excess < INFINITY:
                self.step_size *= min(max(0.4 * allowed / slack / excess, 0.01), 0.7)
            else:
                self.step_size *= self.factor
            if norm(self.size, self.move.data) < DBL_EPSILON * norm(self.size, origin.x.data) and excess > allowed:
                break
        return STUCK


@cython.final
cdef class ProximalGradient(ProximalMethod):
    """Gradient descent, if there is no prox. The adaptive rule first tries a step of Barzilai and Borwein (1988)."""

    cdef double next_step

    cdef int step(self) except -1 nogil:
        if self.rule == BACKTRACKING:
            self.step_size = self.given_step
        elif self.next_step:
            self.step_size = self.next_step
        cdef int outcome = self.take_step(self.point, 0.95 if self.rule == ADAPTIVE else 0.5, False)
        if outcome != MOVED:
            return outcome
        cdef double change, bend = self.gradient_change(self.point)
        if self.rule == ADAPTIVE:
            if self.problem.scales:
                change = kernels.weighted_square(self.size, self.problem.scales, self.work.data)
            else:
                change = norm(self.size, self.work.data) ** 2
            self.next_step = min(bend / change if bend > 0 else 4 * self.step_size, 1e300)
        self.accept()
        if self.problem.is_composite:  # this is a subgradient of the whole objective at the new point
            kernels.add(self.size, -1 / self.step_size, self.push.data, self.work.data)
            self.residual = norm(self.size, self.work.data)
            self.residual += self.rounding()
        return MOVED


@cython.final
cdef class Accelerated(ProximalMethod):
    """y = x + (k - 2) / (k + 1) (x - the x before). A restart (O'Donoghue and Candès 2015) sets k back to 1."""

    cdef Point ahead
    cdef Doubles velocity
    cdef bint restarts, stays_inside, has_started
    cdef int64_t k

    def __init__(self, Problem problem, Rule rule, double step, double factor, bint restarts, bint stays_inside):
        ProximalMethod.__init__(self, problem, rule, step, factor)
        self.ahead, self.velocity = Point(self.size), Doubles()
        self.restarts, self.stays_inside = restarts, stays_inside
        self.velocity.zeros(self.size)
        self.has_gradient = False

    cdef bint look_ahead(self) except -1 nogil:
        self.k += 1
        if not self.has_started:
            self.ahead.copy(self.point)
            return True
        cdef double momentum = max(self.k - 2.0, 0.0) / (self.k + 1)
        combine(self.size, self.point.x.data, momentum, self.velocity.data, self.ahead.x.data)
        if self.stays_inside and momentum and self.problem.constraint is not None:
            self.problem.project_scaled(self.ahead.x.data)
        return self.problem.evaluate(self.ahead)

    cdef int step(self) except -1 nogil:
        cdef int outcome = STUCK
        cdef bint is_searching = self.rule == ADAPTIVE and not self.has_started
        if self.rule == ADAPTIVE and self.restarts:
            self.step_size *= 1.1
        cdef double ascent, step_size = self.step_size
        if self.look_ahead():
            outcome = self.take_step(self.ahead, 0.5, is_searching)
        if outcome == STUCK and self.k > 2:  # y may be to blame, so try from x
            self.k, self.step_size = 0, step_size
            return self.step()
        if outcome != MOVED:
            return outcome
        combine(self.size, self.trial.x.data, -1, self.point.x.data, self.velocity.data)
        if self.problem.is_composite:
            ascent = -kernels.dot(self.size, self.push.data, self.velocity.data)
        else:
            ascent = kernels.dot(self.size, self.ahead.gradient.data, self.velocity.data)
        if self.restarts and ascent > 0:
            self.k = 1
        self.point.swap(self.trial)
        self.has_started = True
        if self.problem.is_composite:
            self.residual = self.mapping_length()
        else:
            self.residual = norm(self.size, self.ahead.gradient.data)
        return MOVED


@cython.final
cdef class Subgradient(ProximalMethod):
    """Steps are not tested, since a subgradient need not point downhill.

    The adaptive rule runs in rounds with moves of one length. It doubles the length after a round that went straight,
    and halves it, going back to the best point, after a round that found nothing better.
    """

    cdef Point anchor, best
    cdef double length
    cdef int64_t k, round_end, round_size

    cdef int start(self) except -1 nogil:
        ProximalMethod.start(self)
        self.length, self.round_size, self.round_end, self.wanders = 0.1 * self.natural_length(), 20, 20, True
        with gil:
            self.anchor, self.best = Point(0), Point(0)
        self.anchor.copy(self.point)
        return self.best.copy(self.point)

    cdef int step(self) except -1 nogil:
        self.k += 1
        if self.rule == SHRINKING:
            self.step_size = self.given_step / sqrt(<double>self.k)
        while True:
            if self.rule == ADAPTIVE:
                if self.k >= self.round_end:
                    self.end_round()
                self.step_size = self.length / (norm(self.size, self.point.gradient.data) or 1)
            if self.propose(self.point) == 0 or (self.rule == ADAPTIVE and self.is_spent()):
                return STUCK
            if self.problem.evaluate(self.trial):
                break
            if self.rule != ADAPTIVE:
                return DIVERGED
            self.length /= 2
        self.accept()
        if self.problem.is_composite:
            self.residual = self.mapping_length()
        if self.rule == ADAPTIVE and self.point.value < self.best.value:
            self.best.copy(self.point)
        return MOVED

    cdef bint is_spent(self) noexcept nogil:
        return self.length <= DBL_EPSILON * kernels.largest(self.size, self.point.x.data) + 1e-300

    cdef int end_round(self) except -1 nogil:
        combine(self.size, self.best.x.data, -1, self.anchor.x.data, self.work.data)
        cdef double headway = norm(self.size, self.work.data)
        # Hopping to and fro across the minimum may gain a little in every round.
        if headway < 1e-3 * self.length or not self.best.value < self.anchor.value - noise(self.anchor.value):
            self.length, self.round_size = self.length / 2, self.round_size + 5
            self.point.copy(self.best)
        elif headway > self.round_size * self.length / 2:
            self.length *= 2
        self.round_end = self.k + self.round_size
        return self.anchor.copy(self.best)
