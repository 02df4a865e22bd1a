"""The loop that runs every method: stopping rules, history, callbacks and the best point.

Convergence is judged without units. The residual must have fallen to `tol` times its first value, and the distance
that it implies, at the curvature that the run has measured, must be under `tol` times the size of x.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isfinite

from talweg._core.methods cimport evidence
from talweg._core.methods.evidence cimport Gauge
from talweg._core.methods.problem cimport farthest, noise, to_array
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels, poll
from talweg._core.runtime.norm cimport norm


cdef extern from "<time.h>" nogil:
    cdef struct timespec:
        long long tv_sec
        long tv_nsec
    enum:
        TIME_UTC
    int timespec_get(timespec* time, int base)


cdef double now() noexcept nogil:
    cdef timespec time
    timespec_get(&time, TIME_UTC)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef class Method:
    """Moves `point`. A step fills in `trial` and swaps the two, so that `trial` is then the point before."""

    def __init__(self, Problem problem not None):
        self.problem, self.size, self.has_gradient = problem, problem.size, True
        self.point, self.trial, self.passed_over = Point(self.size), Point(self.size), Point(0)

    cdef int start(self) except -1 nogil:
        """Set `residual` for the first point, which has been evaluated."""
        self.residual = norm(self.size, self.point.gradient.data)
        return 0

    cdef int step(self) except -1 nogil:
        """Return the outcome. After a move, `residual` and `step_size` are up to date."""
        raise NotImplementedError

    cdef double distance(self) except -1 nogil:
        """To the minimiser, in the largest entry, if the method has a Hessian to tell by. May set `is_at_saddle`."""
        return INFINITY

    cdef double blur(self) noexcept nogil:
        return max(noise(self.point.value), self.grain)

    cdef int pass_over(self, Point point) except -1 nogil:
        if -INFINITY < point.value < min(self.point.value, self.passed_over.value):
            self.passed_over.value = point.value
            self.passed_over.x.assign(self.size, point.x.data)
        return 0

    cdef int accept(self) noexcept nogil:
        self.point.swap(self.trial)
        self.residual = norm(self.size, self.point.gradient.data)
        return MOVED

    cdef double natural_length(self) noexcept nogil:
        """Of a first move, when nothing is known about the curvature."""
        cdef double length = norm(self.size, self.point.x.data)
        return length if length > 1e-8 else 1


cdef enum Status:
    RUNNING, CONVERGED, XTOL, GTOL, FTOL, MIN_STEP, MAX_ITER, MAX_SECONDS, CALLBACK, STALLED, BLEW_UP, UNBOUNDED

STATUS_NAMES = (
    "running", "converged", "xtol", "gtol", "ftol", "min_step", "max_iter", "max_seconds", "callback", "stalled",
    "diverged", "unbounded",
)
HISTORY_FIELDS = ("fun", "residual", "step", "nfev", "seconds")


@cython.final
cdef class Driver:
    """A rule that is negative never fires. `observer(driver)` runs after each step, and stops the run with True."""

    cdef Method method
    cdef Problem problem
    cdef Point point, best
    cdef Gauge gauge
    cdef Doubles records
    cdef object observer
    cdef double tol, xtol, gtol, ftol, min_step, max_seconds, start_time
    cdef double first_residual, first_extent, extent, widest, least_value, least_residual, best_residual
    cdef double move, change  # of the last step: in the largest entry of x, and in the value
    cdef int64_t max_iter, last_progress, idle_steps, blind_steps, descents
    cdef readonly int64_t nit
    cdef readonly double optimality

    def __init__(
        self, Method method not None, observer, double tol, int64_t max_iter, double max_seconds, double xtol,
        double gtol, double ftol, double min_step,
    ):
        self.method, self.problem, self.point, self.observer = method, method.problem, method.point, observer
        self.tol, self.max_iter, self.max_seconds = tol, max_iter, max_seconds
        self.xtol, self.gtol, self.ftol, self.min_step = xtol, gtol, ftol, min_step
        self.best, self.gauge, self.records = Point(0), Gauge(), Doubles()

    def run(self, const double[::1] start not None):
        """Return the name of the status."""
        cdef int status
        self.problem.objective.check_size(start.shape[0])
        self.start_time = now()
        self.point.x.assign(start.shape[0], &start[0])
        self.problem.project(self.point.x.data)
        with nogil:
            status = self.problem.evaluate(self.point)
        if not status:
            culprit = "gradient" if isfinite(self.point.value) else "objective"
            found = f"{self.point.value}" if culprit == "objective" else "NaN or infinite"
            raise ValueError(f"The {culprit} is {found} at x0; start from a point where it is finite")
        with nogil:
            status = self.begin()
            while status == RUNNING:
                status = self.advance()
            self.finish(status)
            if status == STALLED:
                self.take_passed_over()
        return STATUS_NAMES[status]

    cdef int begin(self) except -1 nogil:
        self.method.first_value = self.point.value
        self.method.start()
        self.first_residual = self.least_residual = self.method.residual
        self.least_value = self.point.value
        self.first_extent = kernels.largest(self.problem.size, self.point.x.data)
        self.record()
        return self.judge()

    cdef int advance(self) except -1 nogil:
        cdef double residual = self.method.residual
        cdef bint is_stale
        cdef int status, outcome = self.method.step()
        if outcome != MOVED:
            return BLEW_UP if outcome == DIVERGED else self.judge_standstill()
        self.nit += 1
        self.move = farthest(self.problem.size, self.point.x.data, self.method.trial.x.data)
        self.change = fabs(self.point.value - self.method.trial.value)
        if self.method.trial.value < min(self.point.value, self.best.value):
            self.best.copy(self.method.trial)
            self.best_residual = residual
        self.note_progress()
        self.record()
        poll()
        if self.observer is not None:
            with gil:
                if self.observer(self):
                    return CALLBACK
        status = self.judge()
        if status == RUNNING and not self.method.wanders:
            is_stale = self.nit - self.last_progress > 30 + self.last_progress // 2
            if is_stale or self.idle_steps >= 3 or self.blind_steps >= 10:
                return self.judge_standstill()
        return status

    cdef void note_progress(self) noexcept nogil:
        cdef bint has_fallen = self.point.value < self.least_value - noise(self.least_value)
        if has_fallen:
            self.least_value = self.point.value
        if has_fallen or self.method.residual < 0.999 * self.least_residual:
            self.last_progress, self.least_residual = self.nit, min(self.least_residual, self.method.residual)
        cdef double before = self.method.trial.value
        self.descents = self.descents + 1 if self.point.value < before - noise(before) else 0
        if self.descents >= 10:  # as after momentum has carried x through a point that was low by luck
            self.last_progress = self.nit
        self.idle_steps = self.idle_steps + 1 if self.move <= 1e-14 * self.extent and not has_fallen else 0
        self.blind_steps = self.blind_steps + 1 if self.method.residual < self.problem.objective.gradient_error else 0

    cdef int record(self) except -1 nogil:
        self.extent = kernels.largest(self.problem.size, self.point.x.data)
        self.widest = max(self.widest, self.extent)
        self.records.append(self.point.value)
        self.records.append(self.method.residual)
        self.records.append(self.method.step_size if self.nit else NAN)
        self.records.append(self.problem.nfev)
        return self.records.append(now() - self.start_time)

    cdef double relative(self, double distance) noexcept nogil:
        """A minimiser at zero has no digits to get right, so there x itself must be small beside where it has been."""
        if distance == 0:
            return 0
        return min(distance / self.extent if self.extent else INFINITY, max(distance, self.extent) / self.unit())

    cdef double unit(self) noexcept nogil:
        return min(self.widest, 1.0) if self.widest else 1

    cdef double doubt(self) noexcept nogil:
        """On the floor of a narrow valley the steps measure only its walls, but the slope is large for the value.

        So it is on the way to a minimum of zero, but there the tangent soon reaches zero.
        """
        cdef double residual = self.method.residual, value = fabs(self.point.value)
        if residual == 0:
            return 0
        cdef double steepness = 1e-4 * residual * self.extent / value if value else INFINITY
        return min(steepness, self.relative(value / residual)) if self.gauge.is_vanishing() else steepness

    cdef int judge(self) except -1 nogil:
        cdef double residual = self.method.residual, distance = self.gauge.update(self.point.value, residual, self.move)
        cdef double fall = residual / self.first_residual if self.first_residual else residual
        if residual == 0:
            distance = 0
        cdef double doubt = self.doubt(), error = min(max(self.relative(distance), doubt), 1.0)
        if fall <= self.tol:
            error = min(error, self.relative(2 * self.method.distance()))
        self.optimality = max(fall, error)
        cdef bint is_done = self.optimality <= self.tol
        if not is_done and max(fall, doubt) <= self.tol and residual <= 1e-10 * self.gauge.lowest(1):
            is_done = self.passes_probe(self.tol)  # as when a quadratic is solved exactly
        if is_done and not self.method.is_at_saddle:
            # Of a tiny x, only the stiffest entry may have moved yet.
            if self.extent >= 0.1 or self.gauge.is_vanishing() or not self.falls_along_an_axis():
                if not self.hides_a_fall():
                    return CONVERGED
            self.optimality = 1
        if self.extent > 1e60 * max(self.first_extent, 1.0) or self.point.value < -1e250:
            return UNBOUNDED if self.point.value <= self.least_value else BLEW_UP
        if self.gauge.lowest(2) < 1e-60 * self.first_residual and self.move > 1e-4 * self.extent:
            if self.extent == self.widest:  # the gradient has died away, yet x marches on
                return UNBOUNDED
        return self.apply_rules()

    cdef int apply_rules(self) noexcept nogil:
        if self.method.residual <= self.gtol:
            return GTOL
        if self.nit and self.move <= self.xtol:
            return XTOL
        if self.nit and self.change <= self.ftol:
            return FTOL
        if self.nit and self.method.step_size < self.min_step:
            return MIN_STEP
        if self.nit >= self.max_iter:
            return MAX_ITER
        return MAX_SECONDS if 0 <= self.max_seconds <= now() - self.start_time else RUNNING

    cdef int judge_standstill(self) except -1 nogil:
        """The method can go no further. That is convergence only if rounding is to blame."""
        cdef double rise = self.point.value - self.method.first_value  # a wrong gradient creeps up within the noise
        if self.method.residual > self.first_residual and rise > 1e3 * noise(self.method.first_value):
            if self.move > 1e-6 * self.extent:
                return BLEW_UP
        self.finish(STALLED)
        cdef bint began_here = self.gauge.path() <= 1e-2 * self.scale()
        cdef bint has_fallen = self.method.residual <= 1e-3 * self.first_residual
        cdef bint is_lost_in_error = self.method.residual <= 3 * self.problem.objective.gradient_error
        if not (began_here or has_fallen or is_lost_in_error):
            return STALLED
        if (not (began_here or is_lost_in_error) and self.is_on_a_slope()) or self.hides_a_fall():
            return STALLED
        if self.passes_probe(max(self.tol, 1e-10) if has_fallen else 1e-7) or is_lost_in_error:
            return CONVERGED
        return STALLED

    cdef bint is_on_a_slope(self) except -1 nogil:
        """Whether the gradient is large beside a value that is not zero to rounding. The probe sees only walls."""
        cdef int64_t i
        cdef double pull = 0, value = fabs(self.point.value)
        if value <= 1e-13 * fabs(self.method.first_value):
            return False
        if self.falls_along_an_axis():
            return True
        if self.problem.is_composite:
            return False
        for i in range(self.problem.size):
            pull += fabs(self.point.gradient.data[i] * self.point.x.data[i])
        return 1e-5 * pull < value < 10 * pull and self.relative(self.method.distance()) > self.tol

    cdef bint falls_along_an_axis(self) except -1 nogil:
        if not self.method.has_gradient:
            self.problem.evaluate(self.point)
        return evidence.falls_along_an_axis(self.problem, self.point, self.method.trial)

    cdef bint hides_a_fall(self) except -1 nogil:
        """Whether variables in unlike units have made the point look better than `tol`."""
        cdef double tol = max(self.tol, 1e-10)
        if self.extent <= tol * self.unit():
            return False
        if not self.method.has_gradient:
            self.problem.evaluate(self.point)
        if self.problem.scales:
            return evidence.falls_in_scaled_units(self.problem, self.point, self.method.trial, tol)
        return evidence.falls_beyond(self.problem, self.point, self.method.trial, 100 * max(tol, 1e-6) * self.extent)

    cdef double scale(self) noexcept nogil:
        return self.extent if self.extent > 1e-6 * self.unit() else self.unit()

    cdef bint passes_probe(self, double tolerance) except -1 nogil:
        cdef double push = max(kernels.largest(self.problem.size, self.point.gradient.data), self.method.residual)
        cdef double error = 0, scale = self.scale()
        if push:
            self.best.copy(self.point)  # borrowed for the far point
            error = evidence.probe(self.problem, self.point, self.method.trial, self.best, push, 1e-6 * scale) / scale
            self.best.value = INFINITY
        if error <= tolerance:
            self.optimality = min(error, self.optimality)
        return error <= tolerance

    cdef int finish(self, int status) except -1 nogil:
        """Unless a stopping rule vouches for the last point, go back to the best."""
        if status >= MAX_ITER and self.best.value < self.point.value - self.method.blur():
            self.point.copy(self.best)
            self.method.residual = self.best_residual
            self.extent = kernels.largest(self.problem.size, self.point.x.data)
            self.optimality = max(self.optimality, self.best_residual / self.first_residual)
        if not self.method.has_gradient:
            self.problem.evaluate(self.point)
        return 0

    cdef int take_passed_over(self) except -1 nogil:
        if self.method.passed_over.value < self.point.value - self.method.blur():
            self.method.trial.x.swap(self.method.passed_over.x)
            if self.problem.evaluate(self.method.trial):
                self.method.accept()
        return 0

    @property
    def x(self):
        return to_array(self.point.x)

    @property
    def gradient(self):
        return to_array(self.point.gradient)

    @property
    def value(self):
        return self.point.value

    @property
    def residual(self):
        return self.method.residual

    @property
    def history(self):
        """Flat, with the entries of `HISTORY_FIELDS` for each point in turn."""
        return to_array(self.records)
