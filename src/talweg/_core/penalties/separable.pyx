"""Penalties that are a sum over the coefficients: the elastic net with factors and limits, and MCP and SCAD."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs

from talweg._core.penalties.penalty cimport Part, column_of, first_of
from talweg._core.runtime.buffers cimport Indices
from talweg._core.runtime.native cimport kernels

cdef double HUGE = 1e300  # pins a coefficient to zero as infinity would, but times zero is zero


cdef inline double clip(double x, double low, double high) noexcept nogil:
    return min(max(x, low), high)


cdef inline double change(Term term, double coef, double step) noexcept nogil:
    cdef double sign = copysign(1, coef)
    cdef double growth = sign * step if sign * (coef + step) >= 0 else fabs(coef + step) - fabs(coef)
    return term.l1 * growth + term.l2 * step * (coef + step / 2)


cdef inline double minimizer_under(Term term, double coef, double gradient, double curvature) noexcept nogil:
    cdef double pull = curvature * coef - gradient, excess = fabs(pull) - term.l1
    return clip(copysign(excess, pull) / (curvature + term.l2) if excess > 0 else 0, term.lower, term.upper)


cdef inline bint is_held(Term term, double coef, double force) noexcept nogil:
    """Whether a limit stops the coefficient from moving against this gradient."""
    return coef <= term.lower if force > 0 else coef >= term.upper


cdef class ElasticNet(ModelPenalty):
    """l1 |v| + l2 v² / 2 for each v = unit w, with w between its limits. Each array is optional."""

    def __init__(self, double l1, double l2, l1_factors=None, l2_factors=None, units=None, lower=None, upper=None):
        self.arrays = l1_factors, l2_factors, units, lower, upper
        self.l1, self.l2, self.units, self.lower, self.upper = l1, l2, first_of(units), first_of(lower), first_of(upper)
        self.l1_factors, self.l2_factors = first_of(l1_factors), first_of(l2_factors)
        self.is_uniform = not (self.l1_factors or self.l2_factors or self.units or self.lower or self.upper)
        self.is_separable = True
        self.strength, self.has_dual, self.is_bounded = l1 + l2, l1 + l2 > 0, l1 + l2 == 0
        self.is_smooth = self.moves_everything = l1 == 0 and not (self.lower or self.upper)
        no_l1 = l1 == 0 or (l1_factors is not None and l1_factors == 0)
        no_l2 = l2 == 0 or (l2_factors is not None and l2_factors == 0)
        self.has_free_columns = (no_l1 and no_l2) if self.is_uniform else np.any(no_l1 & no_l2)
        self.is_strongly_convex = l2 > 0 and (self.is_uniform or np.all(no_l1 | np.logical_not(no_l2)))

    cdef Term varying_term(self, int64_t j) noexcept nogil:
        cdef double unit = self.units[j] if self.units else 1
        cdef double l1 = self.l1 * self.l1_factors[j] if self.l1_factors else self.l1
        cdef double l2 = self.l2 * self.l2_factors[j] if self.l2_factors else self.l2
        return Term(
            clip(l1 * unit, 1 / HUGE, HUGE) if l1 else 0,  # a weight that underflowed would void the certificate
            clip(l2 * unit * unit, 1 / HUGE, HUGE) if l2 else 0,
            self.lower[j] if self.lower else -INFINITY,
            self.upper[j] if self.upper else INFINITY,
        )

    cdef double minimizer(self, int64_t j, double coef, double gradient, double curvature) noexcept nogil:
        """The coefficient that minimises the penalty plus a quadratic with this gradient and curvature at `coef`."""
        return minimizer_under(self.term(j), coef, gradient, curvature)

    cdef Piece piece(self, int64_t j, double coef) noexcept nogil:
        cdef Term term = self.term(j)
        cdef Piece piece = Piece(copysign(term.l1, coef) + term.l2 * coef, term.l2, coef, coef)
        if term.lower < coef < term.upper:
            piece.low = term.lower if coef < 0 or term.l1 == 0 else max(term.lower, 0.0)
            piece.high = term.upper if coef > 0 or term.l1 == 0 else min(term.upper, 0.0)
        return piece

    cdef double value(self, int64_t size, const double* x) except? -1 nogil:
        if not self.is_uniform:
            return self.total_change(Part(size, NULL), NULL, x, 1)
        return (self.l1 * kernels.absolute_sum(size, x) if self.l1 else 0) + (
            self.l2 * kernels.dot(size, x, x) / 2 if self.l2 else 0
        )

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        cdef int64_t j
        cdef Term term
        if self.is_uniform:
            kernels.shrink(size, step * self.l1, 1 / (1 + step * self.l2), x)
            return 0
        cdef double threshold = min(step * self.l1, HUGE)
        cdef const double* weights = self.l1_factors
        if weights and not (self.l2 or self.units or self.lower or self.upper):  # a loop that vectorises
            for j in range(size):
                x[j] -= clip(x[j], -(threshold * weights[j]), threshold * weights[j])
            return 0
        for j in range(size):
            term = self.varying_term(j)
            x[j] = (x[j] - clip(x[j], -step * term.l1, step * term.l1)) / (1 + step * term.l2)
            x[j] = clip(x[j], term.lower, term.upper)
        return 0

    cdef double total_change(self, Part part, const double* coef, const double* step, double length) except? -1 nogil:
        cdef int64_t k
        cdef double total = 0
        for k in range(part.size):
            if step[k] != 0:
                total += change(self.term(column_of(part, k)), coef[k] if coef else 0, length * step[k])
        return total

    cdef int pressures(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil:
        cdef int64_t k
        cdef Term term
        for k in range(part.size):
            term = self.term(column_of(part, k))
            out[k] = 0
            if gradient[k] != 0 and not is_held(term, coef[k] if coef else 0, gradient[k]):
                out[k] = fabs(gradient[k]) / term.l1
        return 0

    cdef int violations(self, Part part, const double* coef, const double* gradient, double* out) except -1 nogil:
        cdef int64_t k
        cdef Term term
        for k in range(part.size):
            term = self.term(column_of(part, k))
            if coef[k] == 0:
                out[k] = gradient[k] - clip(gradient[k], -term.l1, term.l1)
            else:
                out[k] = gradient[k] + copysign(term.l1, coef[k]) + term.l2 * coef[k]
            if is_held(term, coef[k], out[k]):
                out[k] = 0
        return 0

    cdef double total_gap(self, Part part, const double* coef, const double* gradient, double scale) noexcept nogil:
        cdef int64_t k
        cdef double force, best, total = 0
        cdef Term term
        for k in range(part.size):
            term, force = self.term(column_of(part, k)), scale * gradient[k]
            if term.l2 > 0:
                best = (clip(force, -term.l1, term.l1) - force) / term.l2
            elif fabs(force) > term.l1 and is_held(term, coef[k], force):
                continue
            else:
                best, force = 0, clip(force, -term.l1, term.l1)  # only rounding is clipped
            best = clip(best, term.lower, term.upper)  # the minimiser of the penalty plus force w
            total += change(term, best, coef[k] - best) + force * (coef[k] - best)
        return total

    cdef int screen(self, int64_t count, const double* gradient, double least, Indices found) except -1 nogil:
        cdef int64_t j
        cdef double threshold = least * self.l1
        if not self.is_uniform:
            return ModelPenalty.screen(self, count, gradient, least, found)
        for j in range(count):
            if not fabs(gradient[j]) <= threshold:
                found.append(j)
        return 0

    cdef void confine(self, Part part, double* coef) noexcept nogil:
        cdef int64_t k
        cdef Term term
        for k in range(part.size if self.lower or self.upper else 0):
            term = self.term(column_of(part, k))
            if coef[k] - term.lower <= 8 * DBL_EPSILON * fabs(coef[k]):
                coef[k] = term.lower
            elif term.upper - coef[k] <= 8 * DBL_EPSILON * fabs(coef[k]):
                coef[k] = term.upper

    cdef bint is_free(self, int64_t j) noexcept nogil:
        cdef Term term = self.term(j)
        return term.l1 == 0 and term.l2 == 0


cdef struct Fold:
    double start, end, bend  # the sizes between which the slope falls, and how fast


cdef inline double within(double size, double growth, double low, double high) noexcept nogil:
    """The part of a change that lies between two sizes, exact if all of it does."""
    if low <= size <= high:
        return clip(growth, low - size, high - size)
    return clip(size + growth, low, high) - clip(size, low, high)


cdef class FoldedConcave(ElasticNet):
    """The l1 part's slope λ holds up to |v| = knee λ, and falls in a line to 0 at gamma λ: MCP at knee 0, SCAD at 1.

    A coordinate moves under the tangent at its current value, which lies above the penalty (Zou and Li 2008).
    """

    cdef double gamma, knee

    def __init__(self, double gamma, double knee, *elastic_net):
        ElasticNet.__init__(self, *elastic_net)
        self.gamma, self.knee = gamma, knee
        self.has_dual, self.is_bounded = False, self.l2 == 0

    cdef Fold fold(self, int64_t j) noexcept nogil:
        cdef double unit = self.units[j] if self.units else 1
        cdef double size = self.l1 * (self.l1_factors[j] if self.l1_factors else 1) / unit
        return Fold(self.knee * size, self.gamma * size, unit * unit / (self.gamma - self.knee))

    cdef double minimizer(self, int64_t j, double coef, double gradient, double curvature) noexcept nogil:
        cdef Term term = self.term(j)
        cdef Fold fold = self.fold(j)
        term.l1 = 0 if fabs(coef) >= fold.end else term.l1 - fold.bend * max(fabs(coef) - fold.start, 0.0)
        return minimizer_under(term, coef, gradient, curvature)

    cdef Piece piece(self, int64_t j, double coef) noexcept nogil:
        cdef Piece piece = ElasticNet.piece(self, j, coef)
        cdef Fold fold = self.fold(j)
        cdef double size = fabs(coef), near = 0, far = fold.start
        if piece.low == piece.high or fold.end == 0:
            return piece
        if size >= fold.end:
            near, far, piece.slope = fold.end, INFINITY, piece.curvature * coef
        elif size >= fold.start:
            near, far = fold.start, fold.end
            piece.slope -= copysign(fold.bend * (size - fold.start), coef)
            piece.curvature -= fold.bend
        piece.low, piece.high = max(piece.low, near if coef > 0 else -far), min(piece.high, far if coef > 0 else -near)
        return piece

    cdef double total_change(self, Part part, const double* coef, const double* step, double length) except? -1 nogil:
        cdef int64_t k
        cdef double old, move, growth, bent, total = 0
        cdef Term term
        cdef Fold fold
        for k in range(part.size):
            old, move = coef[k] if coef else 0, length * step[k]
            if move == 0:
                continue
            term, fold = self.term(column_of(part, k)), self.fold(column_of(part, k))
            total += term.l2 * move * (old + move / 2)
            growth, old = change(Term(1, 0, 0, 0), old, move), fabs(old)
            total += term.l1 * within(old, growth, 0, fold.start)
            bent = within(old, growth, fold.start, fold.end)
            total += fold.bend * bent * (fold.end - clip(old, fold.start, fold.end) - bent / 2)
        return total

    cdef double value(self, int64_t size, const double* x) except? -1 nogil:
        return self.total_change(Part(size, NULL), NULL, x, 1)

    cdef int prox(self, int64_t size, double step, double* x) except -1 nogil:
        # The best of each stretch's own minimiser. It is for `minimize`, which passes no arrays.
        cdef double start = self.knee * self.l1, end = self.gamma * self.l1, width = self.gamma - self.knee
        cdef double[3] candidates
        cdef double v, best, saving
        cdef int64_t j, c
        for j in range(size):
            v = fabs(x[j])
            candidates[0], candidates[2] = clip(v - step * self.l1, 0, start), max(v, end)
            candidates[1] = clip((v * width - step * end) / (width - step), start, end) if step < width else end
            best = candidates[0]
            for c in range(1, 3):
                saving = 2 * step * (self.height(best) - self.height(candidates[c]))
                if (candidates[c] - v) ** 2 - (best - v) ** 2 < saving:
                    best = candidates[c]
            x[j] = copysign(best, x[j]) if v == v else v
        return 0

    cdef double height(self, double size) noexcept nogil:
        size = min(size, self.gamma * self.l1)
        return self.l1 * size - max(size - self.knee * self.l1, 0.0) ** 2 / (2 * (self.gamma - self.knee))
