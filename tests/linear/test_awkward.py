"""On problems of awkward shapes, scales and correlations, each fit meets its tolerance or warns.

TALWEG_DRAWS sets how many are drawn.
"""

import os
import warnings

import numpy as np
import pytest
from linear.cases import KINKED, SMOOTH, STORES, Case, add, check, design, target
from sklearn.exceptions import ConvergenceWarning

DRAWS = int(os.environ.get("TALWEG_DRAWS", 120))
SMALL = [(4, 1, 1), (5, 40, 1), (12, 12, 1), (30, 5, 0.6), (25, 70, 0.5), (150, 30, 0.2), (200, 2, 1)]
LARGE = [(700, 30, 1), (40, 520, 1), (145, 145, 1), (7000, 3, 1), (2500, 60, 0.2), (150, 1200, 0.2), (600, 400, 0.12)]


def distort(X, kind, rng):
    n, p = X.shape
    some = rng.random(p) < max(0.1, 1 / p)
    match kind:
        case "twins":
            X[:, some] = X[:, rng.integers(p, size=some.sum())] * rng.choice([1, -1, 2], some.sum())
        case "near twins":
            X[:, some] = X[:, rng.integers(p, size=some.sum())] * rng.normal(1, 1e-4, (n, some.sum()))
        case "constants":
            X[:, some] = rng.choice([0, 1, 0.1], some.sum())
        case "twin rows":
            X[n // 2 :] = X[rng.integers(n // 2, size=n - n // 2)]
        case "indicators":
            X = 1.0 * (X > 0.5)
        case "counts":
            X = np.round(abs(X) ** 3)
        case "outliers":
            X[rng.integers(n, size=2)] *= 100
    return X


def draw(seed):
    """A case, the settings of its fit, and a description."""
    rng, story = np.random.default_rng(seed), []

    def pick(*options):
        story.append(options[rng.integers(len(options))])
        return story[-1]

    loss, (n, p, density) = pick(*KINKED, *SMOOTH * 2, *["squared", "logistic"] * 3), pick(*SMALL, *LARGE)
    X = design(rng, (n, p), density, pick(0, 0.5, 0.99, 0.9999))
    X = distort(
        X, pick("", "", "twins", "near twins", "constants", "twin rows", "indicators", "counts", "outliers"), rng
    )
    y = target(rng, X, loss, pick(1, 1, 0.1, 1e-4), pick(2, 2, 3) if "hinge" in loss else 2)
    match pick("", "", "", "small X", "large X", "mixed units", "one large", "shifted", "timestamps"):
        case "small X" | "large X" as kind:
            X *= 1e-6 if kind == "small X" else 1e4
        case "mixed units":
            X *= 10 ** rng.uniform(-3, 3, p)
        case "one large":
            X[:, 0] *= 1e6
        case "shifted":
            X[:, :3] += 1000
        case "timestamps":
            X[:, -1] = 1.7e9 + rng.uniform(0, 1e6, n)
    if loss in ("squared", "quantile", "poisson", "gamma", "tweedie"):
        y = y * pick(1, 1, 1e-3, 1e4)
    store, dtype = STORES[pick(*STORES)], pick("f8", "f8", "f4")
    case = Case(X.astype(dtype).astype(float), y, loss, lambda X: store(X.astype(dtype)))
    penalty = pick(
        "lasso", "lasso", "lasso", "group", "sparse_group", *([] if loss in KINKED else ["mcp", "scad", "own"])
    )
    features = [penalty, pick("", "", "enet", "ridge"), pick("", "", "standardize"), pick("", "", "", "origin")]
    if penalty in ("lasso", "mcp", "scad"):
        features += [pick("", "", "", "factors", "free"), pick("", "", "", "positive", "box")]
    for feature in filter(None, [*features, pick("", "weights"), pick("", "", "offset")]):
        case = add(case, feature, rng)
    settings = {"tol": pick(1e-6, 1e-6, 1e-3, 1e-9), "n_threads": pick(1, 1, 2)}
    kind = pick("default", "default", "path", "path", "deep", "zero" if n > 5 * p else "default")
    return case, kind, settings, " ".join(str(part) for part in story if part != "")


def fit(case, kind, settings):
    """The fits to check."""
    if kind in ("default", "zero"):
        return [case.fit(alpha=0 if kind == "zero" else None, **settings)]
    path = case.path(
        **settings, **({"alphas": 20, "min_ratio": 0.05} if kind == "path" else {"alphas": 2, "min_ratio": 1e-4})
    )
    return [path.model(index) for index in ([-1] if case.loss in KINKED or kind == "deep" else [3, 12, 19])]


@pytest.mark.parametrize("seed", range(DRAWS))
def test_meets_its_tolerance_or_warns(seed):
    case, kind, settings, story = draw(seed)
    print(story)
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        try:
            models = fit(case, kind, settings)
        except ValueError as error:  # a limit can force a coefficient on timestamps, under a log link
            assert "overflows" in str(error) and case.lower.max() > 0
            return
    if not caught and "unchecked" in [check(case, model, settings["tol"]) for model in models]:
        pytest.skip("nothing was found against the fit, but no independent method could match it")
