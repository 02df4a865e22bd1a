"""Naive NumPy twins of the compiled code: the objective, its duality gap, and a slow but precise solver.

They follow the textbook formulas, and share no arithmetic with talweg.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import entr, expit

from talweg import LinearClassifier, LinearRegressor

ROUNDING = 1e-11  # of the relative gap here, which is a difference of two sums


class Squared:
    largest_curvature = 1

    def __init__(self, y):
        self.y = np.asarray(y, float)

    def expand(self, z):
        return (z - self.y) ** 2 / 2, z - self.y, np.ones_like(z)

    def conjugate(self, u):
        return u**2 / 2 + u * self.y


class Logistic:
    largest_curvature = 1 / 4

    def __init__(self, y):
        self.y = np.where(y == np.unique(y)[1], 1.0, -1.0)

    def expand(self, z):
        return np.logaddexp(0, -self.y * z), -self.y * expit(-self.y * z), expit(z) * expit(-z)

    def conjugate(self, u):
        return -entr(-self.y * u) - entr(1 + self.y * u)  # infinite outside its domain


@dataclass
class Objective:
    X: object
    y: object
    loss: str
    alpha: float
    l1_ratio: float = 1.0
    fit_intercept: bool = True
    weights: object = None

    def __post_init__(self):
        weights = np.ones(len(self.y)) if self.weights is None else np.asarray(self.weights, float)
        kept = weights > 0
        self.X = (sparse.csr_array(self.X) if sparse.issparse(self.X) else np.asarray(self.X))[kept].astype(float)
        self.weights = weights[kept] / weights.sum()
        self.rows = {"squared": Squared, "logistic": Logistic}[self.loss](np.asarray(self.y)[kept])
        self.l1, self.l2 = self.alpha * self.l1_ratio, self.alpha * (1 - self.l1_ratio)

    @classmethod
    def of(cls, model, X, y, weights=None):
        """The one that a fitted estimator claims to have minimised."""
        return cls(X, y, model.loss, model.alpha_, model.l1_ratio, model.fit_intercept, weights)

    def value(self, coef, intercept):
        losses, _, _ = self.rows.expand(self.X @ coef + intercept)
        return self.weights @ losses + self.l1 * abs(coef).sum() + (self.l2 * coef) @ coef / 2

    def lower_bound(self, coef, intercept):
        """The dual objective at the loss's slope, which the intercept's own Newton step makes sum to zero."""
        _, slope, curvature = self.rows.expand(self.X @ coef + intercept)
        if self.fit_intercept:
            slope = slope - curvature * (self.weights @ slope) / (self.weights @ curvature)
        gradient = abs(self.X.T @ (self.weights * slope))
        bounds = [0.0]
        if self.l1:
            bounds.append(-self.weights @ self.rows.conjugate(slope * self.l1 / max(gradient.max(), self.l1)))
        if self.l2:
            excess = np.maximum(gradient - self.l1, 0)
            bounds.append(-self.weights @ self.rows.conjugate(slope) - excess @ excess / (2 * self.l2))
        return max(bounds)

    def gap(self, coef, intercept):
        return 1 - self.lower_bound(coef, intercept) / self.value(coef, intercept)

    def rounding(self, coef, intercept):
        """Of `gap`. The rounding of the scores reaches the gradient, which is divided by the l1 penalty."""
        gradient_error = 2e-16 * abs(self.X).T @ (self.weights * (abs(self.X) @ abs(coef) + abs(intercept)))
        return ROUNDING + (min(gradient_error.max() / self.l1, 1e-9) if self.l1 else 0)

    def minimize(self):
        """Accelerated proximal gradient with restarts, on centred columns, until it stands still."""
        X = self.X.toarray() if sparse.issparse(self.X) else self.X
        means = self.fit_intercept * (self.weights @ X)
        A = np.column_stack([X - means, np.full(len(X), float(self.fit_intercept))])
        is_penalised = np.arange(A.shape[1]) < X.shape[1]
        step = 1 / (self.rows.largest_curvature * np.linalg.norm(np.sqrt(self.weights)[:, None] * A, 2) ** 2)
        point = ahead = np.zeros(A.shape[1])
        age = 0
        for _ in range(100_000):
            new = ahead - step * (A.T @ (self.weights * self.rows.expand(A @ ahead)[1]))
            new = np.sign(new) * np.maximum(abs(new) - step * self.l1 * is_penalised, 0)
            new /= 1 + step * self.l2 * is_penalised
            if abs(new - ahead).max() <= 1e-15 * abs(new).max():
                return new[:-1], new[-1] - means @ new[:-1]
            age = 0 if (ahead - new) @ (new - point) > 0 else age + 1
            point, ahead = new, new + age / (age + 3) * (new - point)
        raise AssertionError("The reference solver did not converge")


def parameters(model):
    return model.coef_.ravel(), np.ravel(model.intercept_)[0]


def assert_gap_holds(objective, coef, intercept, claimed, allowance=0):
    """The claimed gap is NumPy's, or above it by at most the allowance.

    Under a pure l2 penalty it may come from a dual point that the coefficients do not reveal. It must then cover the
    distance to a lower bound that is sharp. Any point gives a valid one, so talweg itself may supply the point.
    """
    gap = objective.gap(coef, intercept)
    slack = 1e-6 * gap + objective.rounding(coef, intercept)
    if objective.l1 == 0 and abs(claimed - gap) > slack:
        gap = 1 - objective.lower_bound(*witness(objective)) / objective.value(coef, intercept)
        allowance = np.inf
    assert gap - slack <= claimed <= gap + slack + allowance, f"the claimed gap is {claimed}, but the gap is {gap}"


def witness(objective):
    kind = LinearClassifier if objective.loss == "logistic" else LinearRegressor
    model = kind(objective.loss, alpha=objective.alpha, l1_ratio=0, fit_intercept=objective.fit_intercept, tol=1e-3)
    for _ in range(2):  # a warm start goes by Newton's method, which also makes the slope a good dual point
        model.fit(objective.X, objective.rows.y, objective.weights).set_params(warm_start=True, tol=1e-12)
    return parameters(model)


def assert_certified(model, X, y, weights=None):
    """The fit is within its tolerance of the optimum, and `gap_` is a gap that proves it."""
    assert model.gap_ <= model.tol, f"gap_ is {model.gap_}"
    assert_gap_holds(Objective.of(model, X, y, weights), *parameters(model), model.gap_)
