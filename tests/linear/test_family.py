"""Every loss with every penalty: against an independent solver, and against the conditions for an optimum."""

import itertools

import numpy as np
import pytest
from linear.cases import KINKED, SHAPES, SMOOTH, STORES, check, make
from linear.oracle import LOSSES

CONVEX = [
    "lasso",
    "enet",
    "ridge",
    "group",
    "sparse_group",
    "group enet",
    "free",
    "ridge free",
    "positive",
    "ridge box",
]
UNCERTIFIED = ["mcp standardize", "scad standardize", "mcp enet factors box", "own", "own enet"]
CONTEXTS = ["", "weights offset", "standardize weights", "origin"]
LARGE = ["dense", "tall", "wide"]


def crossed(*axes, taking_turns=()):
    """Every combination of the axes. The further ones are drawn, which spreads them over those at no extra cost."""
    rng = np.random.default_rng(0)
    return [(*row, *(str(rng.choice(axis)) for axis in taking_turns)) for row in itertools.product(*axes)]


def alpha_for(case):
    """Large enough, under MCP and SCAD, that no set of rows can be fitted perfectly."""
    return 0.15 if case.penalty in ("mcp", "scad") else 0.02 if case.l1_ratio == 0 else None


@pytest.mark.parametrize(("loss", "penalty", "context"), crossed(LOSSES, CONVEX, taking_turns=[CONTEXTS]))
def test_convex_fit_is_clarabels(loss, penalty, context):
    case = make(loss, "small", f"{penalty} {context}")
    model = case.fit(alpha=0.02)
    ((oracle, point),) = case.points(model)
    ours, theirs = oracle.value(0.02, *point), oracle.value(0.02, *oracle.solve(0.02))
    assert model.gap_kind_ == "duality gap" or loss == "own"
    assert ours <= theirs * (1 + model.gap_ + 1e-12)
    assert ours == pytest.approx(theirs, rel=1e-7)
    if loss in SMOOTH:  # this vouches for the oracle's own bound too
        assert oracle.lower_bound(0.02, *point) == pytest.approx(theirs, rel=1e-6)
        assert oracle.lower_bound(0.02, 0.9 * point[0], point[1]) <= theirs


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("features", ["", "weights offset", "box"])
@pytest.mark.parametrize("shape", ["small", "dense"])
def test_no_penalty(loss, features, shape):
    case = make(loss, shape, features)
    case = case.but(X=case.X[:, :2], lower=None, upper=None) if shape == "small" else case
    assert check(case, case.fit(alpha=0)) != "unchecked"


@pytest.mark.parametrize(
    ("loss", "penalty", "shape", "context", "store"),
    crossed(SMOOTH, CONVEX + UNCERTIFIED, LARGE, taking_turns=[CONTEXTS, ["C", "F", "csr", "csr", "csc", "csc"]]),
)
def test_large_smooth_fit_is_optimal(loss, penalty, shape, context, store):
    case = make(loss, shape, f"{penalty} {context}").but(store=STORES[store])
    assert check(case, case.fit(alpha=alpha_for(case))) != "unchecked"


@pytest.mark.parametrize(
    ("loss", "penalty", "shape", "context"),
    crossed(KINKED, CONVEX, taking_turns=[["dense", "dense", "flat", "tall"], CONTEXTS]),
)
def test_large_fit_with_kinks_is_optimal(loss, penalty, shape, context):
    case = make(loss, shape, f"{penalty} {context}")
    assert check(case, case.fit(alpha=alpha_for(case))) == "solver"


@pytest.mark.parametrize(
    ("loss", "penalty", "shape", "context"),
    crossed(
        ["hinge", "squared_hinge"],
        ["lasso", "ridge", "group", "free box"],
        taking_turns=[["small", "dense", "flat"], CONTEXTS],
    ),
)
def test_each_class_against_the_rest_is_optimal(loss, penalty, shape, context):
    case = make(loss, shape, f"{penalty} {context}", n_classes=3)
    assert check(case, case.fit(alpha=0.02)) != "unchecked"


def assert_path_is_optimal(case, indices, **settings):
    settings = {"alphas": 24, "min_ratio": 0.5 if case.penalty in ("mcp", "scad") else 0.1, **settings}
    path = case.path(**settings)
    for index in indices:
        assert check(case, path.model(index)) != "unchecked"


@pytest.mark.parametrize(
    ("loss", "penalty", "shape", "context", "store"),
    crossed(SMOOTH, CONVEX + UNCERTIFIED, taking_turns=[list(SHAPES), CONTEXTS, ["C", "csr", "csc"]])
    + crossed(["squared", "logistic"], ["lasso", "enet", "group", "free box"], LARGE, CONTEXTS[:2], ["csr", "csc"]),
)
def test_long_path_is_optimal(loss, penalty, shape, context, store):
    assert_path_is_optimal(make(loss, shape, f"{penalty} {context}").but(store=STORES[store]), [0, 7, 13, 23])


@pytest.mark.parametrize("penalty", ["lasso", "ridge", "group"])
@pytest.mark.parametrize(("loss", "n_classes"), [("quantile", 2), ("hinge", 2), ("squared_hinge", 3)])
def test_long_path_with_kinks_or_several_fits_is_optimal(loss, n_classes, penalty):
    assert_path_is_optimal(make(loss, "tall", penalty, n_classes), [23])


@pytest.mark.parametrize("loss", ["squared", "poisson", "gamma", "squared_hinge"])
def test_a_rare_feature_enters_once_its_row_is_badly_fitted(loss):
    """Wide paths leave out the features that are too rare to enter, judging by the slopes of the empty model."""
    case = make(loss, "wide")
    case.X[:, -50:] = np.eye(len(case.y), 50)
    case.X[:50, :5] *= -8
    assert_path_is_optimal(case, range(0, 40, 3), alphas=40, min_ratio=0.003)
