"""Seeded problems for the whole family of linear models, and the verdict on a fit of one."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from linear.oracle import DEAD_ZONE, DELTA, FOLDS, LOSSES, QUANTILE, Oracle
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import talweg
from talweg import losses, penalties


class OwnLoss(losses.Loss):
    def value(self, y, z):
        return 2 * np.logaddexp((z - y) / 2, (y - z) / 2) - np.log(4)

    def derivative(self, y, z):
        return np.tanh((z - y) / 2)


class OwnPenalty(penalties.Penalty):
    def value(self, x):
        return abs(x).sum()

    def prox(self, x, step=1.0):
        return x - x.clip(-step, step)


LOSS_ARGUMENTS = {
    "huber": losses.Huber(DELTA),
    "quantile": losses.Quantile(QUANTILE),
    "insensitive": losses.EpsilonInsensitive(DEAD_ZONE),
    "own": OwnLoss(),
    "multinomial": "logistic",
}
CLASSIFYING = ["logistic", "hinge", "squared_hinge", "multinomial"]
KINKED = [name for name, loss in LOSSES.items() if loss.derivatives is None]
SMOOTH = [name for name in LOSSES if name not in KINKED]
STORES = {"C": np.ascontiguousarray, "F": np.asfortranarray, "csr": sparse.csr_array, "csc": sparse.csc_array}


@dataclass(frozen=True, eq=False)
class Case:
    X: np.ndarray  # dense, whatever the storage
    y: np.ndarray  # -1 or 1 for two classes
    loss: str
    store: Callable = np.asarray
    weights: object = None
    offset: object = None
    penalty: str = "l1"
    groups: object = None
    l1_ratio: float = 1.0
    penalty_factor: object = None
    lower: object = None
    upper: object = None
    standardize: bool = False
    fit_intercept: bool = True

    but = replace

    @cached_property
    def stored(self):
        return self.store(self.X)

    def settings(self):
        grouped = {"group": penalties.GroupLasso, "sparse_group": penalties.SparseGroupLasso}.get(self.penalty)
        penalty = grouped(self.groups) if grouped else OwnPenalty() if self.penalty == "own" else self.penalty
        names = "l1_ratio", "penalty_factor", "lower", "upper", "standardize", "fit_intercept"
        settings = {name: getattr(self, name) for name in names}
        return {"loss": LOSS_ARGUMENTS.get(self.loss, self.loss), "penalty": penalty, **settings}

    def estimator(self, **settings):
        kind = talweg.LinearClassifier if self.loss in CLASSIFYING else talweg.LinearRegressor
        return kind(**self.settings(), **settings)

    def fit(self, model=None, **settings):
        return (model or self.estimator(**settings)).fit(self.stored, self.y, self.weights, self.offset)

    def path(self, **settings):
        rows = {"sample_weight": self.weights, "offset": self.offset}
        return talweg.fit_path(self.stored, self.y, **rows, **self.settings(), **settings)

    def rows(self, chosen):
        weights, offset = (None if array is None else array[chosen] for array in (self.weights, self.offset))
        return self.but(X=self.X[chosen], y=self.y[chosen], weights=weights, offset=offset)

    @cached_property
    def oracles(self):
        """One, or one for each class against the rest."""
        if self.loss not in ("hinge", "squared_hinge") or len(classes := np.unique(self.y)) == 2:
            return [Oracle(self)]
        offsets = [None] * len(classes) if self.offset is None else self.offset.T
        return [Oracle(self.but(y=2 * (self.y == k) - 1, offset=o)) for k, o in zip(classes, offsets, strict=True)]

    def points(self, model):
        """Each oracle, with its share of a fitted model."""
        parts = (np.reshape(array, (len(self.oracles), -1)) for array in (model.coef_, model.intercept_))
        return [(oracle, oracle.point(*part)) for oracle, *part in zip(self.oracles, *parts, strict=True)]

    def value(self, model):
        return sum(oracle.value(model.alpha_, *point) for oracle, point in self.points(model))


def design(rng, shape, density=1.0, correlation=0.3):
    """Columns that share a factor and are not centred. Sparse ones vary in frequency, as words do."""
    X = 0.5 + np.sqrt(1 - correlation) * rng.normal(size=shape) + np.sqrt(correlation) * rng.normal(size=(shape[0], 1))
    frequencies = 1 / np.arange(5, shape[1] + 5) ** (density < 0.3)
    return X * (rng.random(shape) < density * frequencies / frequencies.mean())


def target(rng, X, loss, noise=1.0, n_classes=2):
    def signal():
        z = X[:, :20] @ rng.normal(size=X[:, :20].shape[1])
        return (z - z.mean()) / (z.std() or 1)

    if loss in CLASSIFYING:
        count = max(n_classes, 3) if loss == "multinomial" else n_classes
        y = np.argmax([signal() + noise * rng.normal(size=len(X)) for _ in range(count)], axis=0)
        y[:count] = range(count)
        return 2 * y - 1 if count == 2 else y
    if loss not in ("poisson", "gamma", "tweedie"):
        return 1 + signal() + noise * rng.standard_t(4, len(X))
    mean = np.exp(signal().clip(-6, 6) / 2)
    y = rng.poisson(mean) if loss == "poisson" else rng.gamma(2, mean)
    y = y * (1.0 if loss != "tweedie" else rng.random(len(X)) < 0.6)
    y[0] = 1
    return y


def add(case, feature, rng):
    """The case with one more of the things that a model may have."""
    (n, p), width = case.X.shape, len(np.unique(case.y)) if case.loss in CLASSIFYING else 1
    changes = {
        "lasso": dict,
        "enet": lambda: {"l1_ratio": 0.5},
        "ridge": lambda: {"l1_ratio": 0.0},
        "factors": lambda: {"penalty_factor": rng.uniform(0.3, 3, p)},
        "free": lambda: {"penalty_factor": np.append(0, rng.uniform(0.3, 3, p - 1))},
        "positive": lambda: {"lower": np.zeros(p)},
        "box": lambda: {"lower": np.append(rng.choice([-np.inf, -0.05, 0], p - 1), 0.02), "upper": np.full(p, 0.2)},
        "weights": lambda: {"weights": np.append([1, 2, 3, 1], rng.integers(4, size=n))[:n]},
        "offset": lambda: {"offset": rng.normal(0, 0.3, (n, width) if width > 2 else n)},
        "standardize": lambda: {"standardize": True},
        "origin": lambda: {"fit_intercept": False},
    }
    if feature in changes:
        return case.but(**changes[feature]())
    return case.but(penalty=feature, groups=np.unique(rng.integers(p // 3 + 1, size=p), return_inverse=True)[1])


# Rows, columns, density and storage. All but the first have over 20,000 stored entries, and so take the tuned routes.
SHAPES = {
    "small": (50, 9, 0.7, "C"),
    "dense": (900, 24, 1.0, "C"),
    "flat": (45, 450, 1.0, "F"),
    "tall": (2500, 60, 0.2, "csr"),
    "wide": (250, 1500, 0.1, "csr"),
}


def make(loss, shape, features="", n_classes=2, seed=0):
    rng, (n, p, density, store) = np.random.default_rng(seed), SHAPES[shape]
    X = design(rng, (n, p), density)
    case = Case(X, target(rng, X, loss, n_classes=n_classes), loss, STORES[store])
    for feature in features.split():
        case = add(case, feature, rng)
    return case


def check(case, model, tol=1e-6):
    """Assert that a fit is as near the optimum as it claims, and return what showed it.

    Any point gives a valid dual bound, so where the fit's own is not sharp a tighter fit may supply one. Failing that,
    the fit must match Clarabel's. MCP and SCAD owe only a stationary point.
    """
    assert model.gap_ <= tol, f"gap_ is {model.gap_}, with no warning"
    assert np.isfinite(model.coef_).all()
    assert case.lower is None or (model.coef_ >= case.lower).all()
    assert case.upper is None or (model.coef_ <= case.upper).all()
    assert case.fit_intercept or not np.any(model.intercept_)
    claim = model.gap_ if model.gap_kind_ == "duality gap" else tol
    return max(_check_part(oracle, model.alpha_, point, claim) for oracle, point in case.points(model))


def _check_part(oracle, alpha, point, claim):
    value, null = oracle.value(alpha, *point), oracle.value(0, 0 * point[0], point[1])
    slack = (claim + 1e-10) * value + oracle.rounding(*point) + 1e-14 * (null if np.isfinite(null) else 0)
    if oracle.case.loss in SMOOTH:
        gain = oracle.coordinate_gain(alpha, *point)
        assert gain <= 2 * slack, f"one coefficient could gain {gain / value:.2g}, but {claim:.2g} is claimed"
        if oracle.case.penalty in FOLDS:
            return "conditions"
        if value - oracle.lower_bound(alpha, *point) <= slack:
            return "bound"
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            sharp = oracle.case.fit(alpha=alpha, tol=1e-13, max_iter=100)
        sharp = oracle.point(sharp.coef_, sharp.intercept_)
        excess = value - oracle.value(alpha, *sharp)
        assert excess <= slack, f"a tighter fit gains {excess / value:.2g}, but {claim:.2g} is claimed"
        if value - oracle.lower_bound(alpha, *sharp) <= slack:
            return "bound"
    if (solution := oracle.solve(alpha)) is None:
        return "unchecked"
    excess = value - oracle.value(alpha, *solution)
    assert not excess > slack, f"Clarabel gains {excess / value:.2g}, but {claim:.2g} is claimed"
    return "solver" if excess > -slack - 1e-6 * value else "unchecked"  # where Clarabel itself fell short
