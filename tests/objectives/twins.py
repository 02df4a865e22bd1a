"""Naive NumPy versions of the objectives. They accept complex x, so that derivatives come out to rounding."""

import numpy as np
from scipy import sparse

LOSSES = {
    "squared": lambda y, z: (y - z) ** 2 / 2,
    "logistic": lambda y, z: np.log(1 + np.exp(-y * z)),
    "hinge": lambda y, z: (1 - y * z) * (y * z.real < 1),
    "squared_hinge": lambda y, z: (1 - y * z) ** 2 * (y * z.real < 1),
    "huber": lambda y, z: np.where(
        abs(y - z.real) < 1.35, (y - z) ** 2 / 2, 1.35 * (np.sign(y - z.real) * (y - z) - 1.35 / 2)
    ),
    "quantile": lambda y, z: np.sign(y - z.real) * (y - z) / 2,
    "poisson": lambda y, z: np.exp(z) - y - y * (z - np.log(np.maximum(y, 1e-300))),
    "gamma": lambda y, z: y * np.exp(-z) - 1 - np.log(y) + z,
}
ACTIVATIONS = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh, "relu": lambda z: z * (z.real > 0)}
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc32": lambda X: sparse.csc_matrix(X, dtype=np.float32),
}


def problem(loss, rows, columns, seed=0):
    """X, which is exact in float32, targets that suit the loss, and weights of which some are zero."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-8, 9, (rows, columns)) * (rng.random((rows, columns)) < 0.6) / 8
    y = rng.choice([-1.0, 1.0], rows) if loss in ("logistic", "hinge", "squared_hinge") else rng.exponential(2, rows)
    return X, y, np.r_[1, rng.integers(0, 4, rows - 1)]


def derivative(function, x, direction):
    return function(x + 1e-30j * direction).imag / 1e-30


def gradient(function, x):
    return np.array([derivative(function, x, axis) for axis in np.eye(len(x))])


def gradient_change(objective, x, direction):
    return (objective.gradient(x + 1e-6 * direction) - objective.gradient(x - 1e-6 * direction)) / 2e-6
