"""What tells the driver how far a point is from a minimiser: the path that led there, and trial steps from it.

Each trial starts from a point that has its gradient, and overwrites the other points that it is given.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from talweg._core.methods.problem cimport farthest
from talweg._core.runtime.native cimport kernels


@cython.final
cdef class Gauge:
    """Estimates the distance left from how far x went while the least residual so far last fell tenfold.

    A short stretch may have met only the stiff part of the problem. So it must hold at least two steps, a fall beyond
    tenfold counts only by its square root, and a second stretch, over a fall of 10⁴, has a say too.
    """

    def __init__(self):
        self.lows, self.paths, self.values = Doubles(), Doubles(), Doubles()

    cdef double lowest(self, int64_t steps_ago) noexcept nogil:
        return self.lows.data[max(self.lows.size - 1 - steps_ago, 0)]

    cdef double path(self) noexcept nogil:
        return self.paths.data[self.paths.size - 1]

    cdef bint is_vanishing(self) noexcept nogil:
        """Whether the objective is on its way to zero, beside which no gradient is small."""
        return fabs(self.values.data[self.values.size - 1]) <= fabs(self.values.data[self.mark]) / 10

    cdef double update(self, double value, double residual, double move) except -1 nogil:
        cdef int64_t k = self.lows.size
        self.lows.append(min(self.lowest(0), residual) if k else residual)
        self.values.append(value)
        self.paths.append(self.path() + move if k else 0)
        self.mark, self.far_mark = self.advance(self.mark, 10), self.advance(self.far_mark, 1e4)
        if k < 2 or self.lows.data[self.mark] < 10 * self.lowest(0):
            return INFINITY
        if residual == 0:
            return 0
        cdef double near = self.stretch(self.mark) * sqrt(self.lows.data[self.mark] / self.lowest(0) / 10)
        return residual * max(near, self.stretch(self.far_mark))

    cdef int64_t advance(self, int64_t mark, double fall) noexcept nogil:
        while mark + 3 < self.lows.size and self.lows.data[mark + 1] >= fall * self.lowest(0):
            mark += 1
        return mark

    cdef double stretch(self, int64_t mark) noexcept nogil:
        """The distance since then, for each unit of the residual then."""
        return (self.path() - self.paths.data[mark]) / self.lows.data[mark]


cdef int64_t steepest_below(Point point, double ceiling) noexcept nogil:
    """The variable whose slope is the steepest that is under the ceiling, or -1."""
    cdef int64_t i, steepest = -1
    cdef double slope = 0
    for i in range(point.x.size):
        if slope < fabs(point.gradient.data[i]) < ceiling:
            slope, steepest = fabs(point.gradient.data[i]), i
    return steepest


cdef bint falls_along(Problem problem, Point point, Point trial, int64_t i, double gain) except -1 nogil:
    """Whether a move of one variable delivers half of the gain that its slope promises."""
    trial.x.assign(problem.size, point.x.data)
    trial.x.data[i] = point.x.data[i] - gain / point.gradient.data[i]
    problem.project(trial.x.data)
    return trial.x.data[i] != point.x.data[i] and problem.measure(trial) and trial.value < point.value - gain / 2


cdef bint falls_along_an_axis(Problem problem, Point point, Point trial) except -1 nogil:
    """Try the few steepest variables one at a time, since a very stiff one blocks any step that they share."""
    cdef int64_t i
    cdef double slope = INFINITY, gain = 1e-4 * fabs(point.value), extent = kernels.largest(problem.size, point.x.data)
    for _ in range(4):
        i = steepest_below(point, slope)
        slope = fabs(point.gradient.data[i]) if i >= 0 else 0
        if not gain < 1e-2 * max(extent, 1.0) * slope:
            break
        if gain > 1e-10 * extent * slope and falls_along(problem, point, trial, i, gain):
            return True
    return False


cdef bint falls_beyond(Problem problem, Point point, Point trial, double reach) except -1 nogil:
    """Whether the value follows its tangent for `reach` along an axis: a stiff variable has then hidden a soft one.

    Only slopes that are neither tiny beside the value nor about to use it up are tried, which at a minimum is few.
    """
    cdef double slope = fabs(point.value) / reach, floor = 1e-8 * slope
    cdef int64_t i
    for _ in range(4):
        i = steepest_below(point, slope)
        slope = fabs(point.gradient.data[i]) if i >= 0 else 0
        if not slope > floor:
            break
        if falls_along(problem, point, trial, i, slope * reach):
            return True
    return False


cdef bint falls_in_scaled_units(Problem problem, Point point, Point trial, double tol) except -1 nogil:
    """Whether a step in proportion to the problem's scales gains more than `tol` of the value.

    A stiff variable may seem settled beside the others while it is far from it in its own units.
    """
    cdef int64_t i
    cdef double step = 1, promise = 0, size = 0
    problem.descend_scaled(point, step, trial.x.data)
    for i in range(problem.size):
        promise += (trial.x.data[i] - point.x.data[i]) ** 2 / problem.scales[i]
        size += point.x.data[i] ** 2 / problem.scales[i]
    cdef double enough = tol * max(fabs(point.value), tol * size)
    while step * promise > enough and step > 1e-6:
        if problem.measure(trial) and trial.value < point.value - enough:
            return True
        step /= 10
        problem.descend_scaled(point, step, trial.x.data)
    return False


cdef double probe(Problem problem, Point point, Point near, Point far, double push, double reach) except -1 nogil:
    """How far a gradient step would go, at the curvature between two points downhill. `push` is the gradient's size.

    Both lie `reach` or more away, beyond any kink at x, whose jump in the gradient would pass for curvature.
    """
    cdef int64_t size = problem.size
    cdef double* x = point.x.data
    cdef double move, step = reach / push
    problem.descend(point, step, near.x.data)
    move = farthest(size, x, near.x.data)
    if move <= 1e-8 * reach:  # the penalty or the constraint cancels the gradient
        return move
    step *= reach / move
    problem.descend(point, step, near.x.data)
    problem.descend(point, 30 * step, far.x.data)
    move = farthest(size, far.x.data, near.x.data)
    if move <= DBL_EPSILON * reach:  # both have run into the same corner
        return farthest(size, x, far.x.data)
    if not (problem.evaluate(near) and problem.evaluate(far)):
        return INFINITY
    step = move / farthest(size, far.gradient.data, near.gradient.data)
    if not step < INFINITY:
        return INFINITY
    problem.descend(point, step, far.x.data)
    return farthest(size, x, far.x.data)
