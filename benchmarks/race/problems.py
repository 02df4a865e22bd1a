"""A task on a data set, and the objective that judges every answer. Peers' interpreters import this: no talweg here."""

import json
from dataclasses import astuple, dataclass

import numpy as np
from scipy import optimize, sparse, special

from .tasks import CONCAVITY, FOLDS, GROUP_SIZE, HUBER_DELTA, QUANTILE, TASKS, TWEEDIE_POWER, Task

N_CLASSES = 4


def tweedie(y, z, q=TWEEDIE_POWER):
    return y ** (2 - q) / (1 - q) / (2 - q) - y * np.exp((1 - q) * z) / (1 - q) + np.exp((2 - q) * z) / (2 - q)


LOSSES = {  # likelihoods are half the deviance, so that a perfect fit scores zero
    "squared": lambda y, z: (y - z) ** 2 / 2,
    "huber": lambda y, z: special.huber(HUBER_DELTA, y - z),
    "quantile": lambda y, z: np.maximum(QUANTILE * (y - z), (QUANTILE - 1) * (y - z)),
    "poisson": lambda y, z: np.exp(z) - y * z - y + special.xlogy(y, y),
    "gamma": lambda y, z: z - np.log(y) + y * np.exp(-z) - 1,
    "tweedie": tweedie,
    "logistic": lambda y, z: np.logaddexp(0, -y * z),
    "multinomial": lambda y, z: special.logsumexp(z, axis=1) - z[np.arange(len(y)), y.astype(int)],
    "hinge": lambda y, z: np.maximum(0, 1 - y * z),
    "squared_hinge": lambda y, z: np.maximum(0, 1 - y * z) ** 2,
}


@dataclass
class Problem:
    task: Task
    X: object
    y: np.ndarray
    alphas: np.ndarray = None
    weights: np.ndarray = None  # their mean is 1
    offset: np.ndarray = None
    factors: np.ndarray = None  # of each feature's penalty
    codes: np.ndarray = None  # of the categories whose indicators are X's last columns
    frame: object = None  # X as a data frame

    def has(self, word):
        return word in self.task.needs

    @property
    def groups(self):
        return np.arange(self.X.shape[1]) // GROUP_SIZE

    @property
    def fold_of(self):
        return np.arange(len(self.y)) % FOLDS

    @property
    def folds(self):
        return [(np.flatnonzero(self.fold_of != k), np.flatnonzero(self.fold_of == k)) for k in range(FOLDS)]

    def losses(self, z):
        values = LOSSES[self.task.loss](self.y, z if self.offset is None else z + self.offset)
        return values if self.weights is None else values * self.weights

    def penalty(self, w, alpha):
        sizes, ratio = np.abs(w) if self.factors is None else np.abs(w) * self.factors, self.task.l1_ratio
        if self.task.penalty in CONCAVITY:  # the slope holds until the knee, then falls steadily to zero
            knee, end = alpha * self.has("scad"), alpha * CONCAVITY[self.task.penalty]
            sizes = np.minimum(sizes, end)
            return alpha * (sizes - np.maximum(sizes - knee, 0) ** 2 / (2 * (end - knee))).sum()
        if self.has("group") or self.has("sparse-group"):
            norms = np.sqrt(np.bincount(self.groups) * np.bincount(self.groups, sizes.ravel() ** 2)).sum()
            return alpha * (norms if self.has("group") else (norms + sizes.sum()) / 2)
        if self.has("positive") and w.min() < -1e-12:
            return np.inf
        return alpha * (ratio * sizes.sum() + (1 - ratio) / 2 * np.square(w).sum())

    def objective(self, alpha, coef, intercept):
        w = np.asarray(coef, dtype=float).reshape(-1, self.X.shape[1])
        z = self.X @ (w.T if self.has("multinomial") else w[0]) + intercept
        return float(self.losses(z).mean() + self.penalty(w, alpha))

    def null_scores(self):
        """Those of the best model with no features, whose objective is the unit of accuracy."""
        n = len(self.y)
        if self.has("multinomial"):
            return np.tile(np.log(np.bincount(self.y.astype(int)) / n), (n, 1))
        if self.has("no-intercept"):
            return np.zeros(n)
        return np.full(n, optimize.minimize_scalar(lambda b: self.losses(b).mean()).x)

    def largest_alpha(self):
        """The least l1 penalty that zeroes every coefficient, from central differences of the loss."""
        z, h = self.null_scores(), 1e-5
        steps = h * np.eye(z.shape[1]) if z.ndim == 2 else [h]
        slopes = np.array([self.X.T @ (self.losses(z + step) - self.losses(z - step)) for step in steps])
        factors = 1 if self.factors is None else np.where(self.factors > 0, self.factors, np.inf)
        return np.abs(slopes / factors).max() / (2 * h * len(self.y))

    def save(self, path):
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        if sparse.issparse(X := self.X):
            arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr, "shape": X.shape, "format": X.format}
        np.savez(path, task=json.dumps(astuple(self.task)), **arrays)

    @classmethod
    def load(cls, path):
        arrays = dict(np.load(path))
        if "X" not in arrays:
            kind = getattr(sparse, f"{arrays.pop('format')}_matrix")
            arrays["X"] = kind(tuple(map(arrays.pop, ("data", "indices", "indptr"))), tuple(arrays.pop("shape")))
        problem = cls(Task(*json.loads(str(arrays.pop("task")))), **arrays)
        if problem.has("frame"):
            problem.frame = problem.as_frame()
        return problem

    def as_frame(self):
        import pandas as pd

        numbers = self.X[:, : self.X.shape[1] - (self.codes.max(axis=0) + 1).sum()].toarray()
        columns = {f"x{j}": column for j, column in enumerate(numbers.T)}
        return pd.DataFrame(columns | {f"c{j}": pd.Categorical(column) for j, column in enumerate(self.codes.T)})


def target(y, loss):
    """y as it is if it suits the loss, or else made to."""
    if loss in ("logistic", "hinge", "squared_hinge"):
        is_high = y > (y.mean() if len(np.unique(y)) == 2 else np.median(y))
        return np.where(is_high if is_high.any() else y == y.max(), 1.0, -1.0)
    if loss == "multinomial":
        if len(np.unique(y)) > 20:
            y = np.searchsorted(np.quantile(y, np.arange(1, N_CLASSES) / N_CLASSES), y)
        return np.unique(y, return_inverse=True)[1].astype(float)
    if loss in ("poisson", "gamma", "tweedie"):
        if y.min() > 0 or (y.min() == 0 and loss != "gamma"):
            return y
        rng, mean = np.random.default_rng(1), np.exp((y - y.mean()) / y.std() / 2)
        return rng.gamma(3, mean / 3) if loss == "gamma" else rng.poisson(mean).astype(float)
    return y / y.std()  # glmnet and adelie rescale y, which would change the ridge part


def pose(name, X, y, layout="rows", path_length=100):
    rng, (n, p) = np.random.default_rng(0), X.shape
    problem = Problem(TASKS[name], X, target(y, TASKS[name].loss))
    task, has = problem.task, problem.has
    if has("weights"):
        problem.weights = rng.permutation(np.linspace(0.2, 1.8, n))
    if has("offset"):
        problem.offset = rng.uniform(-0.5, 0.5, n)
    if has("factors"):
        problem.factors = rng.permutation(np.linspace(0.5, 1.5, p))  # glmnet would rescale them to this mean
    if has("standardize"):
        squares = X.multiply(X) if sparse.issparse(X) else X**2
        problem.factors = np.sqrt(np.maximum(np.ravel(squares.mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2, 0))
    if has("float32"):
        X = X.astype(np.float32)
    if has("frame"):
        draws = [rng.integers(max(n // rows, 3), size=n) for rows in (50, 1000)]
        problem.codes = np.column_stack([np.unique(draw, return_inverse=True)[1] for draw in draws])
        indicators = [sparse.csr_matrix((np.ones(n), (np.arange(n), codes))) for codes in problem.codes.T]
        X = sparse.hstack([sparse.csr_matrix(X[:, :8]), *indicators], format="csr")
        problem.y = target(y + sum(block @ rng.normal(size=block.shape[1]) for block in indicators), task.loss)
    if layout == "columns":
        X = by_columns(X)
    problem.X = X
    if task.l1_ratio:
        alphas = problem.largest_alpha() / task.l1_ratio * np.geomspace(1, 1 / task.depth, path_length)
    else:
        alphas = np.geomspace(1000, 1, 10) / (task.depth * n) * has("l2")
    problem.alphas = alphas if has("path") else alphas[-1:]
    return problem


def by_columns(X):
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
