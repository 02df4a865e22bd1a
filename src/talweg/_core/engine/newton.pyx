"""Proximal Newton (Lee, Sun and Saunders 2014): minimise the local model, then search along its step.

For the squared loss the model is exact, and each step refines the last from a fresh residual. The model's gradient is
current on entry and on return.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from talweg._core.runtime.native cimport kernels, poll

cdef int IDLE_STEPS = 4  # that improve neither objective nor gap, before rounding is blamed
cdef int POLISHING_STEPS = 8  # that a goal beyond the tolerance may take
cdef int ESCAPING_STEPS = 6
cdef double LEVEL = 0.1  # the last step's share of all that was gained
cdef double LAG = 0.25  # what a step may leave of the gap, if its Hessian is to be kept
cdef double SHARP = 1e-3  # the reduction that makes a step's decrement a reliable one
cdef double SETTLED = 1e-22  # the decrement at which a gradient counts as zero


@cython.final
cdef class Newton:
    def __init__(self, StepFinder finder, Condenser condenser=None):
        self.condenser = condenser
        self.model, self.risk, self.finder, self.trial = finder.model, finder.model.risk, finder, Doubles()

    cdef int minimize(self, double goal, bint roughly=False) except -1 nogil:
        """Step until the relative gap is at most `goal`, or roughly until the gains level off. Return a Status."""
        cdef int status
        if self.model.has_dual():
            status = self.close_gap(goal, roughly)
            if self.model.penalty.has_free_columns and self.settle_free_columns() == NO_MINIMUM:
                return NO_MINIMUM
            return status
        if roughly:
            return self.shrink_decrement(1e-3, 1e-3, True)
        if self.model.penalty.strength == 0 and not self.risk.loss.has_straight_parts:
            return self.shrink_decrement(min(goal, 1e-6), min(self.tolerance, 1e-6))  # it is only a local estimate
        # These steps may converge only linearly, and then their decrement understates what is left.
        return self.shrink_decrement(max(goal * min(goal, 1e-3), SETTLED), max(goal * 1e-3, SETTLED))

    cdef int close_gap(self, double goal, bint roughly) except -1 nogil:
        cdef int idle = 0, polishing = 0
        cdef double objective, best_objective = INFINITY, best_gap = INFINITY, start = self.model.objective()
        # This gap is the square of the error, so one more step is owed to reach rounding in the coefficients.
        cdef bint owes_step = goal < self.tolerance and goal < 1e-12 and self.model.penalty.is_strongly_convex
        while True:
            self.gap, objective = self.model.gap(), self.model.objective()
            self.model.is_lagging = self.gap > LAG * best_gap
            # While products go through all of X, it costs nothing to look for more columns after every step.
            if roughly and best_objective < INFINITY and (
                self.model.matrix.is_deferred or best_objective - objective < LEVEL * (start - objective)
            ):
                return CONVERGED
            idle = 0 if self.gap < 0.9 * best_gap or objective < (1 - 1e-13) * best_objective else idle + 1
            best_gap, best_objective = min(best_gap, self.gap), min(best_objective, objective)
            polishing += self.gap <= self.tolerance
            if self.gap <= goal and not owes_step and (self.steps >= self.least_steps or self.gap < 1e-7):
                return CONVERGED
            if polishing > POLISHING_STEPS:
                return CONVERGED
            if self.steps >= self.max_steps:
                return OUT_OF_STEPS
            owes_step &= self.gap > goal
            if self.model.penalty.is_smooth:
                self.finder.find(self.forcing(sqrt(self.gap), sqrt(goal), 0 if self.risk.loss.is_quadratic else 0.3))
            else:
                self.finder.find(self.forcing(self.gap, goal, 0.3 if roughly else 0.05))
            if self.finder.has_given_up:
                return GAVE_UP
            if idle > IDLE_STEPS or not self.take_step():
                return STALLED

    cdef int settle_free_columns(self) except -1 nogil:
        """Zero their gradient, as the dual point requires. These steps are cheap, and are not counted."""
        cdef int64_t steps = self.steps, max_steps = self.max_steps
        self.model.moves_free_only, self.max_steps = True, steps + 100
        cdef int status = self.shrink_decrement(SETTLED, SETTLED)
        self.model.moves_free_only, self.steps, self.max_steps = False, steps, max_steps
        return status

    cdef int shrink_decrement(self, double goal, double tolerance, bint roughly=False) except -1 nogil:
        """With no dual bound, the squared Newton decrement stands in for the gap.

        A Newton step that moves no score far along an endless slope of its loss also proves that a minimum exists. If
        the steps keep escaping while the decrement vanishes, there is none.
        """
        cdef int escaping = 0, polishing = 0, idle = 0
        cdef double reduction, decrement, least = INFINITY, unfinished = 0
        cdef bint is_sharp, has_moved, may_escape = self.model.penalty.is_bounded or self.model.moves_free_only
        self.gap = 1
        while self.steps < self.max_steps:
            self.model.estimate_noise()
            reduction = self.forcing(sqrt(self.gap), 0, 0.3) if self.gap > max(goal, tolerance, 1e-6) else SHARP
            is_sharp = self.finder.find(reduction) and reduction <= SHARP and not self.model.braking
            if self.finder.has_given_up:
                return GAVE_UP
            decrement = max(-self.promise(), 0.0)
            self.gap = self.model.relative(decrement)
            # A model that could not be solved gives only a part of its decrement, so its recent gains are added.
            if reduction <= SHARP:
                unfinished = 0 if is_sharp or self.model.penalty.is_separable else unfinished + self.gap
            has_moved = self.take_step()
            if may_escape and has_moved and self.risk.escape() > 0.5:
                escaping = escaping + 1 if decrement <= 1e-6 * self.risk.null_value else 0
                if escaping >= ESCAPING_STEPS or decrement <= 1e-14 * self.risk.value:
                    return NO_MINIMUM
                continue
            if self.risk.loss.is_native and self.model.relative(self.model.objective()) <= min(goal, self.gap):
                self.gap = self.model.relative(self.model.objective())  # a perfect fit, as no loss is negative
                return CONVERGED
            polishing += self.gap <= tolerance and is_sharp
            if self.gap <= goal and (is_sharp or roughly) or polishing > POLISHING_STEPS:
                return CONVERGED
            idle = 0 if decrement < 0.99 * least or self.gap > 1e-13 else idle + 1
            least = min(least, decrement)
            if reduction <= SHARP and (not has_moved or idle > IDLE_STEPS or decrement <= self.model.noise ** 2):
                self.gap = max(self.gap, unfinished)
                return STALLED
            if not has_moved:
                self.gap = 0  # look again, sharply
        return OUT_OF_STEPS

    cdef double forcing(self, double error, double goal, double trust) noexcept nogil:
        """How far to solve the model: enough to reach the goal, but no further than the model can be trusted."""
        return min(max(0.5 * goal / error if error > 0 else 1, min(error, trust), 1e-6), 0.3)

    cdef double promise(self) except? -1 nogil:
        """The change of the objective along the step, to first order in the risk."""
        cdef double slope = kernels.dot(self.model.size, self.model.gradient.data, self.model.step.data)
        return slope - self.risk.intercept_gain + self.model.penalty_change(1)

    cdef int take_step(self) except -1 nogil:
        """Return whether there was progress, or there is hope of it with the brakes on."""
        cdef double promise = self.promise(), before = self.model.braking
        self.steps += 1
        cdef bint has_moved = self.search_line(min(promise, 0.0), 60)
        if self.risk.loss.is_quadratic or self.risk.loss.has_straight_parts or self.condenser is None:
            return has_moved
        if self.length < 0.1 and not self.model.relative(-promise) < 1e-9:
            self.model.braking = min(max(8 * before, 0.1), 100.0)
        elif self.length == 1 or not has_moved:
            self.model.braking = before / 4 if before > 1e-3 and has_moved else 0
        return has_moved or self.model.braking > before

    cdef int search_line(self, double promise, int halvings) except -1 nogil:
        """Halve the model's step until it keeps part of its promise, and take it. Return whether that happened."""
        cdef double length = 1, old_value = self.risk.value, rounding = 4 * self.model.noise * sqrt(fabs(old_value))
        cdef int _
        rounding += min(self.risk.n, 1024) * DBL_EPSILON / 4 * fabs(old_value)  # of the sum: equal rows round alike
        if self.model.is_condensed:
            return self.condenser.take_step(False)
        self.length = 0
        self.begin_step()
        for _ in range(halvings + 1):
            self.risk.move(length)
            if self.risk.value - old_value + self.model.penalty_change(length) <= 1e-3 * length * promise + rounding:
                self.length = length
                return self.end_step(length)
            length /= 2
            poll()
        self.risk.retreat()
        return False

    cdef int jump(self, bint must) except -1 nogil:
        """Take the model's step whole, with the best intercept, if that is a gain or if it must be taken."""
        cdef double old_value = self.risk.value
        if self.model.is_condensed:
            return self.condenser.take_step(must)
        self.begin_step()
        self.risk.move(1)
        if not self.risk.loss.is_quadratic:
            self.risk.fit_intercept()
        if must or self.risk.value - old_value + self.model.penalty_change(1) <= 0:
            return self.end_step(1)
        self.risk.retreat()
        self.model.differentiate()
        return False

    cdef int begin_step(self) except -1 nogil:
        """The scores are computed afresh from the coefficients, so that no error builds up under the certificate."""
        self.trial.assign(self.model.size, self.model.coef.data)
        kernels.add(self.model.size, 1, self.model.step.data, self.trial.data)
        self.model.penalty.confine(self.model.members(), self.trial.data)
        self.risk.remember()
        self.model.matrix.multiply(self.trial.data, self.risk.product.data)
        return self.risk.aim()

    cdef int end_step(self, double length) except -1 nogil:
        kernels.add(self.model.size, length, self.model.step.data, self.model.coef.data)
        self.model.penalty.confine(self.model.members(), self.model.coef.data)
        self.model.differentiate()
        return True
