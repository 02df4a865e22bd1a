"""Proximal Newton (Lee, Sun and Saunders 2014): minimise the local model, then search along its step.

For the squared loss the model is exact, and each step refines the last from a fresh residual. The model's gradient is
current on entry and on return.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from talweg._core.runtime.native cimport kernels, poll

cdef int IDLE_STEPS = 4  # that improve neither objective nor gap, before rounding is blamed
cdef int POLISHING_STEPS = 8  # that a goal beyond the tolerance may take
cdef int ESCAPING_STEPS = 6
cdef double LEVEL = 0.1  # the last step's share of all that was gained
cdef double SHARP = 1e-3  # the reduction that makes a step's decrement a reliable one


@cython.final
cdef class Newton:
    def __init__(self, StepFinder finder):
        self.model, self.risk, self.finder = finder.model, finder.model.risk, finder
        self.trial, self.old_product = Doubles(), Doubles()

    cdef int minimize(self, double goal, bint roughly=False) except -1 nogil:
        """Step until the relative gap is at most `goal`, or roughly until the gains level off. Return a Status."""
        cdef int idle = 0, polishing = 0
        cdef double objective, best_objective = INFINITY, best_gap = INFINITY, start = self.model.objective()
        # This gap is the square of the error, so one more step is owed to reach rounding in the coefficients.
        cdef bint owes_step = goal < self.tolerance and goal < 1e-12 and self.model.penalty.is_strongly_convex
        if self.model.penalty.strength == 0:
            return self.minimize_unpenalised(goal)
        while True:
            self.gap, objective = self.model.gap(), self.model.objective()
            if roughly and best_objective - objective < LEVEL * (start - objective):
                return CONVERGED
            idle = 0 if self.gap < 0.9 * best_gap or objective < (1 - 1e-13) * best_objective else idle + 1
            best_gap, best_objective = min(best_gap, self.gap), min(best_objective, objective)
            polishing += self.gap <= self.tolerance
            if self.gap <= goal and not owes_step or polishing > POLISHING_STEPS:
                return CONVERGED
            if self.steps >= self.max_steps:
                return OUT_OF_STEPS
            owes_step &= self.gap > goal
            self.finder.find(self.forcing(goal, roughly))
            if self.finder.has_given_up:
                return GAVE_UP
            if idle > IDLE_STEPS or not self.take_step():
                return STALLED

    cdef int minimize_unpenalised(self, double goal) except -1 nogil:
        """With no dual bound, the squared Newton decrement stands in for the gap.

        A Newton step that moves no score far along an endless slope of its loss also proves that a minimum exists. If
        the steps keep escaping while the decrement vanishes, there is none.
        """
        cdef int escaping = 0, polishing = 0
        cdef double reduction, decrement
        cdef bint is_sharp, has_moved
        self.gap = 1
        while self.steps < self.max_steps:
            self.model.estimate_noise()
            reduction = SHARP if self.gap <= max(goal, self.tolerance) else self.forcing(goal, False)
            is_sharp = self.finder.find(reduction) and reduction <= SHARP
            if self.finder.has_given_up:
                return GAVE_UP
            decrement = max(-self.promise(), 0.0)
            self.gap = self.model.relative(decrement)
            has_moved = self.take_step()
            if has_moved and self.risk.escape(self.old_product.data, self.old_intercept) > 0.5:
                escaping = escaping + 1 if decrement <= min(self.tolerance, 1e-6) * self.model.null_objective else 0
                if escaping >= ESCAPING_STEPS or decrement <= 1e-14 * self.risk.value:
                    return NO_MINIMUM
                continue
            polishing += self.gap <= self.tolerance and is_sharp
            if self.gap <= goal and is_sharp or polishing > POLISHING_STEPS or self.model.relative(self.risk.value) <= goal:
                return CONVERGED
            if not has_moved and reduction <= SHARP or decrement <= self.model.noise * self.model.noise and is_sharp:
                return STALLED
            if not has_moved:
                self.gap = 0  # look again, sharply
        return OUT_OF_STEPS

    cdef double forcing(self, double goal, bint roughly) noexcept nogil:
        """How far to solve the model: enough to reach the goal, but no further than the model can be trusted."""
        cdef double error = self.gap, trust
        if self.model.penalty.is_smooth:
            error, goal = sqrt(error), sqrt(goal)
        trust = 0 if self.model.penalty.is_smooth and self.risk.loss.is_quadratic else min(error, 0.3 if roughly or self.model.penalty.is_smooth else 0.05)
        return min(max(0.5 * goal / error, trust, 1e-6), 0.3)

    cdef double promise(self) noexcept nogil:
        """The change of the objective along the step, to first order in the risk."""
        return (
            kernels.dot(self.model.coef.size, self.model.gradient.data, self.model.step.data)
            - self.risk.total_curvature * self.risk.intercept_step * self.risk.intercept_step
            + self.model.penalty_change(1)
        )

    cdef int take_step(self) except -1 nogil:
        cdef double shift = kernels.dot(self.model.coef.size, self.model.sums.data, self.model.step.data)
        cdef double intercept_step = self.risk.intercept_step - shift / self.risk.total_curvature
        self.steps += 1
        return self.search_line(intercept_step if self.risk.has_intercept else 0, min(self.promise(), 0.0), 60)

    cdef int search_line(self, double intercept_step, double promise, int halvings) except -1 nogil:
        """Halve the model's step until it keeps part of its promise, and take it. Return whether that happened.

        The scores are computed afresh from the coefficients, so that no error builds up under the certificate.
        """
        cdef int64_t i, size = self.model.coef.size
        cdef double length = 1, old_value = self.risk.value, rounding = 4 * self.model.noise * sqrt(old_value)
        self.trial.assign(size, self.model.coef.data)
        kernels.add(size, 1, self.model.step.data, self.trial.data)
        self.old_intercept = self.risk.intercept
        self.old_product.reset(self.risk.n)
        self.old_product.swap(self.risk.product)
        self.model.matrix.multiply(self.trial.data, self.risk.product.data)
        while True:
            self.risk.intercept = self.old_intercept + length * intercept_step
            self.risk.expand()
            if self.risk.value - old_value + self.model.penalty_change(length) <= 1e-3 * length * promise + rounding:
                kernels.add(size, length, self.model.step.data, self.model.coef.data)
                self.model.differentiate()
                return True
            if halvings == 0:
                break
            halvings, length = halvings - 1, length / 2
            for i in range(self.risk.n):
                self.risk.product.data[i] = (self.risk.product.data[i] + self.old_product.data[i]) / 2
            poll()
        self.risk.intercept = self.old_intercept
        self.risk.product.swap(self.old_product)
        self.risk.expand()
        return False
