"""The loop that runs every method: stopping rules, history, callbacks and the best point.

Convergence is judged without units. The residual must have fallen to `tol` times its first value, and the distance
that it implies, at the curvature that the run has measured, must be under `tol` times the size of x.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, isfinite

from talweg._core.methods.problem cimport farthest, noise, norm, to_array
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport kernels, poll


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
        self.point, self.trial = Point(self.size), Point(self.size)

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
cdef class Gauge:
    """Estimates the distance left from how far x went while the least residual so far last fell tenfold.

    At least two steps must lie in that stretch: one alone may have met only the stiff part of the problem.
    """

    cdef Doubles lows, paths  # at each step: the least residual, and the length of the path
    cdef int64_t mark

    def __init__(self):
        self.lows, self.paths = Doubles(), Doubles()

    cdef double lowest(self, int64_t steps_ago=0) noexcept nogil:
        return self.lows.data[max(self.lows.size - 1 - steps_ago, 0)]

    cdef double path(self) noexcept nogil:
        return self.paths.data[self.paths.size - 1]

    cdef double update(self, double residual, double move) except -1 nogil:
        cdef int64_t k = self.lows.size
        self.lows.append(min(self.lowest(), residual) if k else residual)
        self.paths.append(self.path() + move if k else 0)
        while self.mark + 1 <= k - 2 and self.lows.data[self.mark + 1] >= 10 * self.lowest():
            self.mark += 1
        if k < 2 or self.lows.data[self.mark] < 10 * self.lowest():
            return INFINITY
        return (self.path() - self.paths.data[self.mark]) * (residual / self.lowest() if residual else 1) / 10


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
    cdef double first_residual, first_extent, extent, widest, least_value, best_residual, move
    cdef int64_t max_iter, last_progress, idle_steps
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
        return STATUS_NAMES[status]

    cdef int begin(self) except -1 nogil:
        self.method.start()
        self.first_residual, self.least_value = self.method.residual, self.point.value
        self.first_extent = kernels.largest(self.problem.size, self.point.x.data)
        self.record()
        return self.judge()

    cdef int advance(self) except -1 nogil:
        cdef double residual = self.method.residual
        cdef int status, outcome = self.method.step()
        if outcome != MOVED:
            return BLEW_UP if outcome == DIVERGED else self.judge_standstill()
        self.nit += 1
        self.move = farthest(self.problem.size, self.point.x.data, self.method.trial.x.data)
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
            if self.idle_steps >= 3 or self.nit - self.last_progress > 30 + self.last_progress // 2:
                return self.judge_standstill()
        return status

    cdef void note_progress(self) noexcept nogil:
        cdef bint has_fallen = self.point.value < self.least_value - noise(self.least_value)
        if has_fallen:
            self.least_value = self.point.value
        if has_fallen or self.method.residual < self.gauge.lowest():
            self.last_progress = self.nit
        self.idle_steps = self.idle_steps + 1 if self.move <= 1e-14 * self.extent and not has_fallen else 0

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

    cdef int judge(self) except -1 nogil:
        cdef double residual = self.method.residual, distance = self.gauge.update(residual, self.move)
        cdef double fall = residual / self.first_residual if self.first_residual else residual
        if residual == 0:
            distance = 0
        if fall <= self.tol:
            distance = min(distance, self.method.distance())
        self.optimality = max(fall, min(self.relative(distance), 1.0))
        if self.optimality <= self.tol and not self.method.is_at_saddle:
            return CONVERGED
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
        if self.nit and fabs(self.point.value - self.method.trial.value) <= self.ftol:
            return FTOL
        if self.nit and self.method.step_size < self.min_step:
            return MIN_STEP
        if self.nit >= self.max_iter:
            return MAX_ITER
        return MAX_SECONDS if 0 <= self.max_seconds <= now() - self.start_time else RUNNING

    cdef int judge_standstill(self) except -1 nogil:
        """The method can go no further. That is convergence only if rounding is to blame."""
        self.finish(STALLED)
        cdef double scale = self.extent if self.extent > self.tol * self.unit() else self.unit()
        cdef bint began_here = self.gauge.path() <= 1e-2 * scale
        cdef bint has_fallen = self.method.residual <= 1e-3 * self.first_residual
        cdef bint is_lost_in_error = self.method.residual <= 3 * self.problem.objective.gradient_error
        if not (began_here or has_fallen or is_lost_in_error):
            return STALLED
        cdef double error = self.probe(1e-6 * scale) / scale
        if error <= (max(self.tol, 1e-10) if has_fallen else 1e-7) or is_lost_in_error:
            self.optimality = min(error, self.optimality)
            return CONVERGED
        return STALLED

    cdef double probe(self, double reach) except -1 nogil:
        """How far a gradient step would go, at the curvature between two points downhill.

        Both lie beyond any kink at x, whose jump in the gradient would pass for curvature.
        """
        cdef int64_t size = self.problem.size
        cdef double* x = self.point.x.data
        cdef double push = max(kernels.largest(size, self.point.gradient.data), self.method.residual)
        if push == 0:
            return 0
        cdef double move, step = reach / push
        self.problem.descend(self.point, step, self.method.trial.x.data)
        move = farthest(size, x, self.method.trial.x.data)
        if move <= 1e-8 * reach:  # the penalty or the constraint cancels the gradient
            return move
        step *= reach / move
        self.best.copy(self.point)  # borrowed for the far point
        self.best.value = INFINITY
        self.problem.descend(self.point, step, self.method.trial.x.data)
        self.problem.descend(self.point, 30 * step, self.best.x.data)
        move = farthest(size, self.best.x.data, self.method.trial.x.data)
        if move <= DBL_EPSILON * reach:  # both have run into the same corner
            return farthest(size, x, self.best.x.data)
        cdef bint is_finite = self.problem.evaluate(self.method.trial) and self.problem.evaluate(self.best)
        self.best.value = INFINITY
        step = move / farthest(size, self.best.gradient.data, self.method.trial.gradient.data)
        if not (is_finite and step < INFINITY):
            return INFINITY
        self.problem.descend(self.point, step, self.best.x.data)
        return farthest(size, x, self.best.x.data)

    cdef int finish(self, int status) except -1 nogil:
        """Unless a stopping rule vouches for the last point, go back to the best."""
        if status >= MAX_ITER and self.best.value < self.point.value - noise(self.point.value):
            self.point.copy(self.best)
            self.method.residual = self.best_residual
            self.extent = kernels.largest(self.problem.size, self.point.x.data)
            self.optimality = max(self.optimality, self.best_residual / self.first_residual)
        if not self.method.has_gradient:
            self.problem.evaluate(self.point)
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
    def smooth_value(self):
        return self.point.smooth

    @property
    def residual(self):
        return self.method.residual

    @property
    def history(self):
        """Flat, with the entries of `HISTORY_FIELDS` for each point in turn."""
        return to_array(self.records)
