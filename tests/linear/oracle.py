"""The objective of any linear model, written out in NumPy and in CVXPY, to judge a fit from outside.

Nothing here shares arithmetic with talweg. Coefficients are (features, scores) arrays, on centred columns that are
standardised if the penalty asks for it.
"""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.special import entr, expit, logsumexp, softmax, xlogy

DELTA, QUANTILE, DEAD_ZONE = 0.8, 0.7, 0.1
EPSILON = np.finfo(float).eps


class Formulas(NamedTuple):
    """Of one loss. `z` is the score and `u` a slope. A loss with kinks has neither derivatives nor conjugate."""

    value: object
    expression: object  # the value, for CVXPY
    derivatives: object = None
    conjugate: object = None


def within(is_inside, value):
    return np.where(is_inside, value, np.inf)


def tweedie_conjugate(y, u):
    root = (u + np.sqrt(u**2 + 4 * y)) / 2  # exp(z / 2)
    return 2 * xlogy(u, root) - 2 * root - 2 * y / np.maximum(root, 1e-300) + 4 * np.sqrt(y)


def beyond_dead_zone(r):
    return r - r.clip(-DEAD_ZONE, DEAD_ZONE)


LOSSES = {
    "squared": Formulas(
        lambda y, z: (z - y) ** 2 / 2,
        lambda y, z: cp.square(z - y) / 2,
        lambda y, z: (z - y, np.ones_like(z)),
        lambda y, u: u * y + u**2 / 2,
    ),
    "huber": Formulas(
        lambda y, z: np.where(abs(z - y) < DELTA, (z - y) ** 2 / 2, DELTA * (abs(z - y) - DELTA / 2)),
        lambda y, z: cp.huber(z - y, DELTA) / 2,
        lambda y, z: ((z - y).clip(-DELTA, DELTA), 1.0 * (abs(z - y) < DELTA)),
        lambda y, u: within(abs(u) <= DELTA, u * y + u**2 / 2),
    ),
    "quantile": Formulas(
        lambda y, z: np.maximum(QUANTILE * (y - z), (1 - QUANTILE) * (z - y)),
        lambda y, z: cp.maximum(QUANTILE * (y - z), (1 - QUANTILE) * (z - y)),
    ),
    "insensitive": Formulas(
        lambda y, z: abs(beyond_dead_zone(z - y)),
        lambda y, z: cp.pos(cp.abs(z - y) - DEAD_ZONE),
    ),
    "poisson": Formulas(
        lambda y, z: np.exp(z) - y * z - y + xlogy(y, y),
        lambda y, z: cp.exp(z) - cp.multiply(y, z) - y + xlogy(y, y),
        lambda y, z: (np.exp(z) - y, np.exp(z)),
        lambda y, u: -entr(u + y) - u + entr(y),
    ),
    "gamma": Formulas(
        lambda y, z: z + y * np.exp(-z) - np.log(y) - 1,
        lambda y, z: z + cp.exp(np.log(y) - z) - np.log(y) - 1,
        lambda y, z: (1 - y * np.exp(-z), y * np.exp(-z)),
        lambda y, u: u * np.log(y) + u - entr(1 - u),
    ),
    "tweedie": Formulas(
        lambda y, z: 2 * np.exp(z / 2) + 2 * y * np.exp(-z / 2) - 4 * np.sqrt(y),
        lambda y, z: 2 * cp.exp(z / 2) + 2 * cp.multiply(y, cp.exp(-z / 2)) - 4 * np.sqrt(y),
        lambda y, z: (np.exp(z / 2) - y * np.exp(-z / 2), (np.exp(z / 2) + y * np.exp(-z / 2)) / 2),
        lambda y, u: within((y > 0) | (u >= 0), tweedie_conjugate(y, u)),
    ),
    "own": Formulas(  # 2 log cosh(r / 2)
        lambda y, z: 2 * np.logaddexp((z - y) / 2, (y - z) / 2) - np.log(4),
        lambda y, z: cp.logistic(z - y) + cp.logistic(y - z) - np.log(4),
        lambda y, z: (np.tanh((z - y) / 2), 2 * expit(z - y) * expit(y - z)),
        lambda y, u: u * y - entr(1 + u) - entr(1 - u),
    ),
    "logistic": Formulas(
        lambda y, z: np.logaddexp(0, -y * z),
        lambda y, z: cp.logistic(-cp.multiply(y, z)),
        lambda y, z: (-y * expit(-y * z), expit(z) * expit(-z)),
        lambda y, u: -entr(-y * u) - entr(1 + y * u),
    ),
    "hinge": Formulas(
        lambda y, z: np.maximum(1 - y * z, 0),
        lambda y, z: cp.pos(1 - cp.multiply(y, z)),
    ),
    "squared_hinge": Formulas(
        lambda y, z: np.maximum(1 - y * z, 0) ** 2,
        lambda y, z: cp.square(cp.pos(1 - cp.multiply(y, z))),
        lambda y, z: (-2 * y * np.maximum(1 - y * z, 0), 2.0 * (y * z < 1)),
        lambda y, u: within(y * u <= 0, y * u + u**2 / 4),
    ),
    "multinomial": Formulas(  # y holds indicators, and the curvature is the probabilities
        lambda y, z: logsumexp(z - (y * z).sum(axis=1, keepdims=True), axis=1, keepdims=True),
        lambda y, z: cp.log_sum_exp(z, axis=1, keepdims=True) - cp.sum(cp.multiply(y, z), axis=1, keepdims=True),
        lambda y, z: (softmax(z, axis=1) - y, softmax(z, axis=1)),
        lambda y, u: -entr(u + y).sum(axis=1, keepdims=True),
    ),
}
FOLDS = {"mcp": (0, 3.0), "scad": (1, 3.7)}  # where the slope starts to fall and where it ends, over the strength
L1_SHARES = {"group": 0, "sparse_group": 0.5}


class Oracle:
    """For a case with one objective. One that sets each class against the rest has several."""

    def __init__(self, case):
        n, p = case.X.shape
        weights = np.ones(n) if case.weights is None else np.asarray(case.weights, float)
        kept = weights > 0
        self.case, self.loss, self.weights = case, LOSSES[case.loss], weights[kept] / weights.sum()
        y = case.y[kept, None]
        self.y = 1.0 * (y == np.unique(y)) if case.loss == "multinomial" else y.astype(float)
        self.offset = 0 * self.y if case.offset is None else case.offset[kept].reshape(self.y.shape)
        X = case.X[kept]
        means = X[0] + self.weights @ (X - X[0])
        deviations = np.sqrt(self.weights @ (X - means) ** 2)
        self.units = np.where(deviations > 0, deviations, 1)[:, None] if case.standardize else np.ones((p, 1))
        self.means = means * case.fit_intercept
        self.A = (X - self.means) / self.units.T
        self.magnitudes, self.lengths = abs(self.A), np.sqrt(self.weights @ self.A**2)[:, None]
        self.factors = np.ones((p, 1)) * (1 if case.penalty_factor is None else case.penalty_factor[:, None])
        self.lower = self.units * np.reshape(-np.inf if case.lower is None else case.lower, (-1, 1))
        self.upper = self.units * np.reshape(np.inf if case.upper is None else case.upper, (-1, 1))

    def point(self, coef, intercept):
        """From scikit-learn's shapes and the user's units."""
        coef = np.reshape(coef, (self.y.shape[1], -1)).T
        return coef * self.units, np.ravel(intercept) + self.means @ coef

    def strengths(self, alpha):
        """Of the l1 and l2 penalties for each feature, and of the norm of each group."""
        case, share = self.case, L1_SHARES.get(self.case.penalty, 1)
        l1, l2 = alpha * case.l1_ratio * self.factors, alpha * (1 - case.l1_ratio) * self.factors
        if share == 1 or not alpha * case.l1_ratio:
            return l1, l2, None
        return share * l1, l2, alpha * case.l1_ratio * (1 - share) * np.sqrt(np.bincount(case.groups))

    def group_norms(self, V):
        return np.sqrt(np.bincount(self.case.groups, (V**2).sum(axis=1)))

    def value(self, alpha, V, b):
        l1, l2, radii = self.strengths(alpha)
        penalty = l1 * abs(V)
        if self.case.penalty in FOLDS:
            knee, end = FOLDS[self.case.penalty]
            size = np.minimum(abs(V), end * l1)
            penalty = l1 * size - np.maximum(size - knee * l1, 0) ** 2 / (2 * (end - knee))
        with np.errstate(all="ignore"):
            risk = self.weights @ self.loss.value(self.y, self.A @ V + b + self.offset)[:, 0]
        return risk + (penalty + l2 * V**2 / 2).sum() + (0 if radii is None else radii @ self.group_norms(V))

    def rounding(self, V, b):
        """How far the objective moves when the scores move by their rounding in the user's units."""
        z = self.A @ V + b + self.offset
        error = 8 * EPSILON * (self.magnitudes @ abs(V) + abs(self.means) @ abs(V / self.units) + abs(z) + abs(self.y))
        value, moves = self.loss.value(self.y, z), (error, -error)
        return self.weights @ np.max([abs(self.loss.value(self.y, z + move) - value) for move in moves], axis=(0, 2))

    def coordinate_gain(self, alpha, V, b):
        """The optimality conditions, free of units: the most that a Newton step in one coefficient promises."""
        l1, l2, radii = self.strengths(alpha)
        if self.case.penalty in FOLDS:
            knee, end = FOLDS[self.case.penalty]
            l1 = ((end * l1 - abs(V)) / (end - knee)).clip(0, l1)
        slope, curvature = self.loss.derivatives(self.y, self.A @ V + b + self.offset)
        slope, curvature = self.weights[:, None] * slope, self.weights[:, None] * np.maximum(curvature, 1)
        gradient, stiffness = self.A.T @ slope + l2 * V, self.magnitudes.T**2 @ curvature + l2
        stiffness[stiffness == 0] = 1
        if radii is not None:
            np.maximum.at(stiffest := np.zeros(len(radii)), self.case.groups, stiffness.max(axis=1))
            stiffness, radii = stiffest[self.case.groups, None], radii / stiffest
        target = self.shrink(V - gradient / stiffness, l1 / stiffness, radii).clip(self.lower, self.upper)
        intercept_gain = self.case.fit_intercept * (slope.sum(axis=0) / np.sqrt(curvature.sum(axis=0))) ** 2
        return max((stiffness * (target - V) ** 2).max(), intercept_gain.max()) / 2

    def shrink(self, V, l1, radii):
        V = V - V.clip(-l1, l1)
        if radii is None:
            return V
        return V * (1 - radii / np.maximum(self.group_norms(V), radii))[self.case.groups, None]

    def lower_bound(self, alpha, V, b):
        """The dual objective at the slope of any point, once that has been made feasible."""
        l1, l2, radii = self.strengths(alpha)
        is_bare = (l1 + l2 == 0) & (radii is None)
        is_inside = (self.lower + 1e-14 * abs(V) < V) & (self.upper - 1e-14 * abs(V) > V)
        slope = self.settled_slope(V, b, is_bare & is_inside)
        pull = -self.A.T @ (self.weights[:, None] * slope)
        noise = 1e3 * EPSILON * self.magnitudes.T @ (self.weights[:, None] * abs(slope))
        if (abs(pull) > 1e3 * noise)[is_bare & is_inside].any():
            return 0
        pull = np.where(is_bare & is_inside, 0, pull)
        if l2.any():
            scale = 1
        elif radii is not None:
            scale = 1 / max((self.group_norms(self.shrink(pull, l1, None)) / radii).max(), 1)
        else:
            is_unlimited = np.isinf(np.where(pull > 0, self.upper, self.lower)) & ~is_bare
            scale = 1 / np.divide(abs(pull), l1, where=is_unlimited, out=np.zeros_like(pull)).max(initial=1)
        excess = self.shrink(scale * pull * (1 - 4 * EPSILON), l1, radii)
        with np.errstate(all="ignore"):
            best = np.where(excess == 0, 0, excess / l2).clip(self.lower, self.upper)
            conjugate = (scale * pull * best - l1 * abs(best) - l2 * best**2 / 2).sum()
            conjugate -= 0 if radii is None else radii @ self.group_norms(best)
            rows = self.loss.conjugate(self.y, scale * slope)[:, 0] - scale * (slope * self.offset).sum(axis=1)
            bound = -self.weights @ rows - conjugate
        return bound if bound > 0 else 0

    def settled_slope(self, V, b, is_free):
        """The loss's slope after a Newton step in the intercepts and the free coefficients, which zeroes theirs."""
        slope, curvature = self.loss.derivatives(self.y, self.A @ V + b + self.offset)
        (n, width), (features, classes) = slope.shape, np.nonzero(is_free & (self.lengths > 0))
        columns = self.A[:, features] / self.lengths[features].T
        if self.case.fit_intercept:
            columns, classes = np.column_stack([columns, np.ones((n, width))]), np.append(classes, range(width))
        responses = (columns * curvature[:, classes])[:, :, None] * (  # of each slope to each free parameter
            np.eye(width)[classes] - (width > 1) * curvature[:, None, :]
        )
        weighted = self.weights[:, None] * columns
        hessian = np.zeros((len(classes), len(classes)))
        for k in range(width):
            hessian[classes == k] = weighted[:, classes == k].T @ responses[:, :, k]
        for _ in range(2 * bool(len(classes))):
            slope = slope - np.linalg.lstsq(hessian, (weighted * slope[:, classes]).sum(axis=0), 1e-13)[0] @ responses
        is_settled = abs((weighted * slope[:, classes]).sum(axis=0)) <= 1e-11 * self.weights @ abs(slope[:, classes])
        return slope if is_settled.all() else 0 * slope

    def solve(self, alpha):
        """Clarabel's minimiser, or None if it finds none."""
        l1, l2, radii = self.strengths(alpha)
        lengths, ones = np.where(self.lengths > 0, self.lengths, 1), np.ones((1, self.y.shape[1]))
        scaled, b = cp.Variable((len(lengths), ones.size)), cp.Variable(ones.shape)
        fills = self.means / self.units.T * (self.case.X == 0).any(axis=0)  # sparse columns go uncentred
        z = (
            (self.A + fills) / lengths.T @ scaled
            + np.full((len(self.y), 1), float(self.case.fit_intercept)) @ b
            + self.offset
        )
        total = cp.sum(self.weights @ self.loss.expression(self.y, z))
        if l1.any():
            total += cp.sum((l1 / lengths).T @ cp.abs(scaled))
        if l2.any():
            total += cp.sum((l2 / lengths**2).T @ cp.square(scaled)) / 2
        for group, radius in enumerate([] if radii is None else radii):
            members = self.case.groups == group
            total += radius * cp.norm(cp.multiply(1 / lengths[members] * ones, scaled[members]), "fro")
        limits = [
            sign * scaled[rows] >= sign * (limit * lengths * ones)[rows]
            for sign, limit in [(1, self.lower), (-1, self.upper)]
            if (rows := np.isfinite(limit[:, 0])).any()
        ]
        with warnings.catch_warnings(action="ignore"):
            try:
                cp.Problem(cp.Minimize(total), limits).solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-10)
            except cp.SolverError:
                return None
        if scaled.value is None:
            return None
        V = (scaled.value / lengths).clip(self.lower, self.upper)
        return V, (b.value + fills @ V)[0] * self.case.fit_intercept
