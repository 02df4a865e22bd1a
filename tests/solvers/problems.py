"""Small problems with known answers."""

import warnings

import numpy as np
from scipy.special import expit

import talweg
from talweg.solvers import ConvergenceWarning

SMOOTH_METHODS = ["gd", "proximal", "accelerated", "newton", "trust-region", "bfgs", "lbfgs", "newton-cg"]
CURVATURE_METHODS = SMOOTH_METHODS[3:]


class Quadratic:
    """(x - solution)ᵀA(x - solution) / 2, with eigenvalues from 1 to `condition`."""

    def __init__(self, size=8, condition=10.0, seed=0):
        rng = np.random.default_rng(seed)
        axes = np.linalg.qr(rng.normal(size=(size, size)))[0]
        self.A = axes * np.geomspace(1, condition, size) @ axes.T
        self.solution, self.start, self.beta = rng.normal(size=size), rng.normal(size=size), condition

    def value(self, x):
        return (x - self.solution) @ self.gradient(x) / 2

    def gradient(self, x):
        return self.A @ (x - self.solution)

    def hessian(self, x):
        return self.A

    def minimize(self, **options):
        return talweg.minimize(self.value, self.start, self.gradient, **options)


def logistic(X, y):
    def value_and_gradient(w):
        margins = y * (X @ w)
        return np.logaddexp(0, -margins).mean(), -X.T @ (y * expit(-margins)) / len(y)

    return value_and_gradient


def quietly(minimize, *args, **options):
    """For a run that may stop short."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return minimize(*args, **options)


def trace(fun, x0, *args, **options):
    """The result, and the start with every iterate after it."""
    points = [np.array(x0, float)]
    return quietly(talweg.minimize, fun, x0, *args, callback=points.append, **options), np.array(points)
