"""The two ways to make a step safe: a search along a line for the Wolfe conditions, and a trust region."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite, sqrt
from libc.string cimport memcmp

from talweg._core.methods.driver cimport STUCK
from talweg._core.methods.problem cimport Problem, combine, noise
from talweg._core.runtime.native cimport kernels
from talweg._core.runtime.norm cimport norm

cdef double SUFFICIENT = 1e-4  # the share of the promised decrease that a step must deliver
cdef int MAX_TRIALS = 60


@cython.final
cdef class Face:
    """The box around a point within which the bounds and an l1 penalty leave the objective smooth.

    Steps are clipped to it, as in projected Newton methods (Bertsekas 1982) and OWL-QN (Andrew and Gao 2007).
    `gradient` is the shortest subgradient, and `free` is 1 for the variables that the next direction may choose.
    """

    def __init__(self, const double[::1] lower not None, const double[::1] upper not None, const double[::1] l1):
        cdef Doubles vector
        self.lower, self.upper, self.l1 = lower, upper, l1
        self.low, self.high, self.gradient, self.free = Doubles(), Doubles(), Doubles(), Doubles()
        for vector in (self.low, self.high, self.gradient, self.free):
            vector.reset(lower.shape[0])

    cdef void locate(self, Point point) noexcept nogil:
        cdef int64_t i
        cdef double x, slope, low, high, side
        for i in range(self.low.size):
            x, slope, low, high = point.x.data[i], point.gradient.data[i], self.lower[i], self.upper[i]
            if self.l1[i] > 0:
                side = x if x != 0 else -slope if fabs(slope) > self.l1[i] else 0
                slope = slope + copysign(self.l1[i], side) if side != 0 else 0
                low, high = max(low, 0.0) if side >= 0 else low, min(high, 0.0) if side <= 0 else high
            self.low.data[i], self.high.data[i] = low, high
            if low < x < high:  # one that was sent to a wall and stopped short has a curvature to be learnt
                self.free.data[i] = 1
            self.gradient.data[i] = 0 if (x <= low and slope > 0) or (x >= high and slope < 0) else slope

    cdef void hold(self, const double* x, double step, const double* scales) noexcept nogil:
        """Hold the variables that a gradient step would leave on a wall."""
        cdef int64_t i
        cdef double target
        for i in range(self.low.size):
            target = x[i] - step * (scales[i] if scales else 1) * self.gradient.data[i]
            self.free.data[i] = self.low.data[i] < target < self.high.data[i]

    cdef void complete(self, const double* x, double* direction) noexcept nogil:
        """Send the held variables to their walls, and keep those that are on a wall from pushing through it."""
        cdef int64_t i
        cdef double slope, low, high
        for i in range(self.low.size):
            slope, low, high = self.gradient.data[i], self.low.data[i], self.high.data[i]
            if not self.free.data[i]:
                direction[i] = 0 if slope == 0 else (1 + 4 * DBL_EPSILON) * ((low if slope > 0 else high) - x[i])
            if (x[i] <= low and direction[i] < 0) or (x[i] >= high and direction[i] > 0) or not isfinite(direction[i]):
                direction[i] = 0

    cdef void clip(self, double* x) noexcept nogil:
        cdef int64_t i
        for i in range(self.low.size):
            x[i] = min(max(x[i], self.low.data[i]), self.high.data[i])

    cdef double slope(self, Point origin, Point trial, const double* direction) noexcept nogil:
        """Along the clipped path, just beyond the trial point."""
        cdef int64_t i
        cdef double total = 0
        for i in range(self.low.size):
            if self.low.data[i] < trial.x.data[i] < self.high.data[i]:
                total += direction[i] * (self.gradient.data[i] + (trial.gradient.data[i] - origin.gradient.data[i]))
        return total


cdef class LineSearchMethod(Method):
    """A subclass supplies the direction, through `aim`, `learn` and `forget`."""

    def __init__(self, Problem problem, Face face=None):
        Method.__init__(self, problem)
        self.face, self.direction = face, Doubles()
        self.direction.reset(self.size)
        self.is_cheap = problem.objective.has_line and face is None
        self.flatness = 0.1 if self.is_cheap else 0.9

    cdef double aim(self) except -1 nogil:
        """Set `direction`, and return the first step to try along it."""
        raise NotImplementedError

    cdef int learn(self) except -1 nogil:
        """From the move that led from `trial` to `point`."""
        return 0

    cdef bint forget(self) noexcept nogil:
        """After a search has failed. Return whether `aim` now has another direction to offer."""
        return False

    cdef int start(self) except -1 nogil:
        self.measure_residual()
        return 0

    cdef int step(self) except -1 nogil:
        while not self.search(self.aim()):
            if not self.forget():
                return STUCK
        cdef int outcome = self.accept()
        if self.face is not None:
            self.measure_residual()
        self.learn()
        return outcome

    cdef const double* steepest(self) noexcept nogil:
        return self.point.gradient.data if self.face is None else self.face.gradient.data

    cdef void measure_residual(self) noexcept nogil:
        if self.face is not None:
            self.face.locate(self.point)
        self.residual = norm(self.size, self.steepest())

    cdef double first_step(self) noexcept nogil:
        """For a direction whose length means nothing."""
        return min(self.natural_length(), 1.0) / norm(self.size, self.direction.data)

    cdef bint search(self, double step) except -1 nogil:
        """Leave a better point in `trial`, if there is one.

        Where rounding hides the change in value, the slope decides alone (Hager and Zhang 2005).
        """
        cdef Sample origin = Sample(0, self.point.value, kernels.dot(self.size, self.steepest(), self.direction.data))
        cdef Sample latest, before = origin, low = origin, best = origin, high = Sample(INFINITY, NAN, NAN)
        cdef double ceiling, blur = self.blur(), first_step = step, flat = -self.flatness * origin.slope
        cdef bint is_blurred, is_low
        if not (-INFINITY < origin.slope <= 0 and 0 < step < INFINITY):
            return False
        if self.is_cheap:
            self.problem.revisit(self.point)
            self.problem.objective.begin_line(self.point.x.data, self.direction.data)
        for _ in range(MAX_TRIALS):
            if not self.is_cheap and not self.place(step):
                if high.step < INFINITY:
                    break
                step *= 100
                continue
            ceiling = min(origin.value + SUFFICIENT * step * origin.slope, low.value)
            self.sample(step, max(ceiling, origin.value + blur), &latest)
            if self.finds_noise(origin, latest):
                return self.search(first_step)
            is_blurred = fabs(latest.value - origin.value) <= blur
            is_low = isfinite(latest.slope) and (is_blurred or latest.value <= ceiling)
            if isfinite(latest.slope) and latest.value < best.value - blur:
                best = latest
            if is_low and latest.slope >= -flat:
                if latest.slope <= flat or not (is_blurred or self.is_cheap):
                    return self.settle(latest, True)
            if is_low and latest.slope < 0:
                before, low = low, latest
            else:
                high = latest
            step = interpolate(low, high, blur) if high.step < INFINITY else extrapolate(before, low)
            if not low.step * (1 + 1e-9) < step < high.step or step * self.residual > 1e300:
                break
        return best.step > 0 and self.settle(best, False)

    cdef bint finds_noise(self, Sample origin, Sample latest) noexcept nogil:
        """A small rise that the slopes cannot explain comes from cancellation or single precision. Allow for it."""
        cdef int64_t i
        cdef double unseen = 0, rise = latest.value - origin.value
        if not (rise > self.blur() and rise > 10 * latest.step * (fabs(origin.slope) + fabs(latest.slope))):
            return False
        if rise > 1e-6 * fabs(origin.value) + 1e-14 * fabs(self.first_value):
            return False
        for i in range(self.size if self.face is not None else 0):  # the slope there leaves out what was clipped
            unseen += fabs(self.trial.gradient.data[i] * (self.trial.x.data[i] - self.point.x.data[i]))
        if rise <= unseen:
            return False
        self.grain = 4 * rise
        return True

    cdef bint place(self, double step) noexcept nogil:
        """Return whether the step is long enough to change x."""
        combine(self.size, self.point.x.data, step, self.direction.data, self.trial.x.data)
        if self.face is not None:
            self.face.clip(self.trial.x.data)
        return memcmp(self.point.x.data, self.trial.x.data, self.size * sizeof(double)) != 0

    cdef int sample(self, double step, double ceiling, Sample* result) except -1 nogil:
        """The slope is NaN if anything is not finite, or if it is dear and the value is above the ceiling."""
        cdef bint has_slope
        result[0] = Sample(step, NAN, NAN)
        if self.is_cheap:
            self.problem.nfev += 1
            result.value = self.problem.objective.along_line(step, &result.slope)
            if not isfinite(result.value):
                result.slope = NAN
            return 0
        if self.problem.objective.gradient_error:
            has_slope = self.problem.measure(self.trial) and self.trial.value <= ceiling
            has_slope = has_slope and self.problem.differentiate(self.trial)
        else:
            has_slope = self.problem.evaluate(self.trial)
        result.value = self.trial.value
        if has_slope and self.face is not None:
            result.slope = self.face.slope(self.point, self.trial, self.direction.data)
        elif has_slope:
            result.slope = kernels.dot(self.size, self.trial.gradient.data, self.direction.data)
        return 0

    cdef bint settle(self, Sample chosen, bint is_latest) except -1 nogil:
        self.step_size = chosen.step
        if is_latest and not self.is_cheap:
            return True
        if not self.place(chosen.step):
            return False
        if not is_latest or fabs(chosen.value) < 1e-4 * fabs(self.point.value):  # cancellation has blurred that value
            return self.problem.evaluate(self.trial)
        self.problem.objective.end_line(chosen.step, self.trial.x.data)
        self.problem.current, self.trial.value, self.trial.smooth = self.trial.x.data, chosen.value, chosen.value
        return self.problem.differentiate(self.trial)


cdef double cubic_minimum(Sample a, Sample b) noexcept nogil:
    """As a share of the way from a to b. NaN if there is none."""
    cdef double mixed = a.slope + b.slope - 3 * (b.value - a.value) / (b.step - a.step)
    cdef double scale = max(fabs(mixed), fabs(a.slope), fabs(b.slope))
    cdef double root = scale * sqrt((mixed / scale) ** 2 - (a.slope / scale) * (b.slope / scale))
    return (root - a.slope + mixed) / (b.slope - a.slope + 2 * root)


cdef double interpolate(Sample low, Sample high, double blur) noexcept nogil:
    cdef double width = high.step - low.step, rise = high.value - low.value
    cdef double share = cubic_minimum(low, high), parabola = -low.slope * width / (2 * (rise - low.slope * width))
    if not isfinite(high.value):
        share = 0.25 if low.step == 0 else 0.5
    elif fabs(rise) <= blur:
        share = low.slope / (low.slope - high.slope) if high.slope > 0 else 0.5
    elif not share > 0:
        share = parabola
    elif rise > 0 and share > parabola:  # a cubic is too hopeful about a steep wall (Moré and Thuente 1994)
        share = (share + parabola) / 2
    if not share >= 0:
        share = 0.5
    if low.step > 0 and high.step > 100 * low.step and share < 0.1:
        return sqrt(low.step) * sqrt(high.step)
    return low.step + width * min(max(share, 0.1 if low.step else 1e-3), 0.9)


cdef double extrapolate(Sample before, Sample low) noexcept nogil:
    """To where the slope would reach zero, within reason."""
    cdef double gain = low.slope - before.slope
    cdef double growth = 1 - (1 - before.step / low.step) * low.slope / gain if gain > 0 else INFINITY
    return low.step * min(max(growth, 1.1), 1e3 if fabs(gain) < -1e-3 * low.slope else 30.0)


cdef double try_step(Method method, const double* move, double promise) except? -1 nogil:
    """Put x + move in `trial`, and return the share of the promised decrease that it delivers.

    That is 0 for a point that must not be taken, and NaN if x did not change.
    """
    combine(method.size, method.point.x.data, 1, move, method.trial.x.data)
    if not promise > 0 or memcmp(method.point.x.data, method.trial.x.data, method.size * sizeof(double)) == 0:
        return NAN
    if not method.problem.measure(method.trial):
        return 0
    cdef double gain = method.point.value - method.trial.value
    cdef bint is_blurred = max(promise, fabs(gain)) <= noise(method.point.value)
    if not ((is_blurred or gain > SUFFICIENT * promise) and method.problem.differentiate(method.trial)):
        return method.pass_over(method.trial)
    if is_blurred:
        gain = -kernels.dot(method.size, method.point.gradient.data, move) / 2
        gain -= kernels.dot(method.size, method.trial.gradient.data, move) / 2
    return max(gain / promise, 0.0)


cdef double resize_region(double radius, double reach, double ratio) noexcept nogil:
    """The next radius, after a step of length `reach` that delivered this share of its promise."""
    if ratio < 0.1:
        return reach / 4
    return max(radius, 2 * reach) if ratio > 0.75 else radius
