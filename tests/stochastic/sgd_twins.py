"""The stochastic methods as a textbook writes them: dense, in order, and with every coefficient moved at every step."""

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import is_classifier

SLOPES = {
    "squared": lambda y, z: z - y,
    "logistic": lambda y, z: -y * expit(-y * z),
    "hinge": lambda y, z: -y * (y * z <= 1),
}
VALUES = {
    "squared": lambda y, z: (z - y) ** 2 / 2,
    "logistic": lambda y, z: np.logaddexp(0, -y * z),
    "hinge": lambda y, z: np.maximum(1 - y * z, 0),
}


def make_problem(n=300, p=8, density=1.0, loss="squared", seed=0):
    """X is CSR, and holds every entry if the density is 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < density)
    y = X @ rng.normal(size=p) + 1 + rng.normal(size=n)
    return sparse.csr_array(X), y if loss == "squared" else np.sign(y)


def objective(X, y, w, b, loss, l1=0.0, l2=0.0, weights=None):
    w = np.ravel(w)
    return np.average(VALUES[loss](y, X @ w + b), weights=weights) + l1 * abs(w).sum() + l2 / 2 * w @ w


def soft_threshold(x, threshold):
    return np.sign(x) * np.maximum(abs(x) - threshold, 0)


def batches(n, size, passes):
    return [np.arange(first, min(first + size, n)) for _ in range(passes) for first in range(0, n, size)]


def gradient(X, y, x, rows, loss, weights=None):
    """Of the mean loss on these rows. x ends with the intercept."""
    slopes = SLOPES[loss](y[rows], X[rows] @ x[:-1] + x[-1]) * (1 if weights is None else weights[rows])
    return np.append(slopes @ X[rows], slopes.sum()) / len(rows)


def descend(X, y, loss, l1, l2, step_at, size, passes, weights=None):
    """Every iterate."""
    x, penalised, iterates = np.zeros(X.shape[1] + 1), np.append(np.ones(X.shape[1]), 0), []
    for t, rows in enumerate(batches(len(y), size, passes)):
        step = step_at(t)
        x = soft_threshold(
            x - step * (gradient(X, y, x, rows, loss, weights) + l2 * penalised * x), step * l1 * penalised
        )
        iterates.append(x)
    return np.array(iterates)


def saga(X, y, loss, l1, l2, step, passes):
    x, penalised = np.zeros(X.shape[1] + 1), np.append(np.ones(X.shape[1]), 0)
    table = np.zeros((len(y), len(x)))
    for rows in batches(len(y), 1, passes):
        new = gradient(X, y, x, rows, loss)
        direction = new - table[rows[0]] + table.mean(axis=0) + l2 * penalised * x
        x, table[rows[0]] = soft_threshold(x - step * direction, step * l1 * penalised), new
    return x


def adagrad(X, y, loss, l1, l2, step, size, passes):
    x, penalised, squares = np.zeros(X.shape[1] + 1), np.append(np.ones(X.shape[1]), 0), 0
    for rows in batches(len(y), size, passes):
        g = gradient(X, y, x, rows, loss)
        squares = squares + g**2
        steps = step / (np.sqrt(squares) + 1e-100)
        x = soft_threshold(x - steps * g, steps * l1 * penalised) / (1 + steps * l2 * penalised)
    return x


def momentum(X, y, loss, step, mu, nesterov, size, passes):
    x, velocity = np.zeros(X.shape[1] + 1), 0
    for rows in batches(len(y), size, passes):
        g = gradient(X, y, x, rows, loss)
        velocity = mu * velocity + g
        x = x - step * (g + mu * velocity if nesterov else velocity)
    return x


def adam(X, y, loss, step, size, passes):
    x, m, v = np.zeros(X.shape[1] + 1), 0, 0
    for t, rows in enumerate(batches(len(y), size, passes), 1):
        g = gradient(X, y, x, rows, loss)
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        x = x - step * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    return x


def stream(model, X, y, size, weights=None, first=0):
    options = {"classes": np.unique(y)} if is_classifier(model) else {}
    for start in range(first, len(y), size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], y[rows], sample_weight=None if weights is None else weights[rows], **options)
    return model
