"""The familiar names, against scikit-learn's own answers."""

import inspect
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from problems import dense, storages, uneven_weights
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold

import talweg

NAMES = "Lasso ElasticNet Ridge LogisticRegression LinearSVC LassoCV ElasticNetCV LogisticRegressionCV".split()  # noqa: SIM905

pytestmark = pytest.mark.skipif(
    not sklearn.__version__.startswith("1.9."), reason="the parameters and attributes are those of scikit-learn 1.9"
)
weighted = pytest.mark.parametrize("weights", [None, uneven_weights(60) + 0.5], ids=["unweighted", "weighted"])
class_counts = pytest.mark.parametrize("n_classes", [2, 3])


def peer_class(name):
    return getattr(svm if name == "LinearSVC" else linear_model, name)


def fit_both(name, X, y, weights=None, peer_only=None, **parameters):
    peer = peer_class(name)(**{"tol": 1e-11, "max_iter": 100_000, **parameters, **(peer_only or {})})
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        peer.fit(X, y, weights)
    return getattr(talweg, name)(**parameters).fit(X, y, weights), peer


def assert_same(model, peer, X, tolerance=1e-6, but=()):
    """Every fitted attribute has the peer's shape and, unless it describes the algorithm, its value."""
    for name, expected in vars(peer).items():
        if not name.endswith("_") or name.startswith("_") or name in ("solver_", *but) or expected is None:
            continue
        actual = getattr(model, name)
        if isinstance(expected, dict):
            assert list(actual) == list(expected)
            actual, expected = np.array(list(actual.values())), np.array(list(expected.values()))
        if name != "intercept_" or peer.fit_intercept:
            assert np.shape(actual) == np.shape(expected), name
        if np.asarray(expected).dtype.kind in "OU":
            assert_array_equal(actual, expected, name)
        elif name not in ("n_iter_", "dual_gap_"):
            assert_allclose(actual, expected, atol=tolerance, rtol=tolerance, err_msg=name)
    for method in ("decision_function", "predict_proba") if hasattr(peer, "classes_") else ("predict",):
        assert hasattr(model, method) == hasattr(peer, method)
        if hasattr(peer, method):
            ours, theirs = getattr(model, method)(X), getattr(peer, method)(X)
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            assert_allclose(ours, theirs, atol=10 * tolerance)


def labelled(n_classes):
    X, y = dense()
    return X, np.array(["low", "mid", "top"])[np.digitize(y, np.quantile(y, [0.4, 0.75][: n_classes - 1]))]


@pytest.mark.parametrize("name", NAMES)
def test_signatures(name):
    ours, theirs = (inspect.signature(kind).parameters.values() for kind in (getattr(talweg, name), peer_class(name)))
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, 1e-6 if p.name == "tol" else p.default) for p in theirs
    ]


@storages
@weighted
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}], ids=str)
@pytest.mark.parametrize(("name", "alpha"), [("Lasso", 0.05), ("ElasticNet", 0.05), ("Ridge", 7)])
def test_regression(store, weights, options, name, alpha):
    X, y = dense()
    assert_same(*fit_both(name, store(X), y, weights, alpha=alpha, **options), X)


@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "Ridge"])
def test_several_targets(name, n_targets):
    X, y = dense()
    Y = np.column_stack([y, X[:, 1] - y, 5 * X[:, 2]])[:, :n_targets]
    alpha = [1, 10, 100][:n_targets] if name == "Ridge" else 0.05
    assert_same(*fit_both(name, X, Y, alpha=alpha), X)


def test_warm_start_and_sparse_coef_with_several_targets():
    X, y = dense()
    Y = np.column_stack([y, X[:, 1] - y])
    model = talweg.Lasso(0.5, warm_start=True).fit(X, Y).set_params(alpha=0.05).fit(X, Y)
    assert_allclose(model.sparse_coef_.toarray(), talweg.Lasso(0.05).fit(X, Y).coef_, atol=1e-9)


def test_dual_gap_bounds_the_excess_in_the_objectives_units():
    X, y = dense(shape=(700, 60), correlation=0.9)
    with pytest.warns(ConvergenceWarning):
        rough = talweg.Lasso(1.0, max_iter=1).fit(X, 100 * y)
    exact = talweg.Lasso(1.0, tol=1e-12).fit(X, 100 * y)
    values = [np.mean((100 * y - m.predict(X)) ** 2) / 2 + abs(m.coef_).sum() for m in (rough, exact)]
    assert 0 < values[0] - values[1] <= rough.dual_gap_ <= np.var(100 * y) / 2


@class_counts
@weighted
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.1, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {"low": 3}},
        {"C": 0.5, "l1_ratio": 0.5, "solver": "saga", "random_state": 0},
        {"C": 0.5, "penalty": "l1", "l1_ratio": 1, "solver": "saga", "random_state": 0},
        {"C": np.inf},
        {"penalty": None},
    ],
    ids=str,
)
def test_logistic_regression(n_classes, weights, options):
    X, y = labelled(n_classes)
    X = X[:, 1:]  # without the strongest feature, so that no class is separable
    assert_same(*fit_both("LogisticRegression", X, y, weights, **{"solver": "newton-cg", **options}), X, 1e-5)


@class_counts
@weighted
@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"class_weight": "balanced"}, {"class_weight": {"low": 3}}],
    ids=str,
)
def test_linear_svc(n_classes, weights, options):
    X, y = labelled(n_classes)
    peer_only = {"tol": 1e-7, "dual": "penalty" not in options, "random_state": 0}
    assert_same(*fit_both("LinearSVC", X, y, weights, peer_only, C=0.3, fit_intercept=False, **options), X, 1e-5)


def test_linear_svc_has_the_free_intercept_of_the_kernel_svm():
    X, y = labelled(2)
    peer = svm.SVC(kernel="linear", C=0.3, tol=1e-9).fit(X, y)
    model = talweg.LinearSVC(loss="hinge", C=0.3).fit(X + 100, y)
    assert_allclose(model.decision_function(X + 100), peer.decision_function(X), atol=1e-4)


@storages
@weighted
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"positive": True, "eps": 0.01, "cv": 3}),
        ("LassoCV", {"alphas": [0.01, 1, 0.1], "fit_intercept": False}),
        ("ElasticNetCV", {}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9]}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9], "alphas": [0.01, 1, 0.1]}),
    ],
    ids=str,
)
def test_cross_validated_regression(store, weights, name, options):
    X, y = dense()
    assert_same(*fit_both(name, store(X), y, weights, **{"alphas": 12, **options}), X)


@class_counts
@pytest.mark.parametrize("legacy", ["warn", False])
@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"Cs": 3}, None),
        ({"scoring": "neg_log_loss", "l1_ratios": (0,)}, uneven_weights(60) + 0.5),
        ({"scoring": "balanced_accuracy", "class_weight": "balanced", "fit_intercept": False}, None),
        ({"scoring": "neg_log_loss", "l1_ratios": [0.2, 0.8], "solver": "saga", "random_state": 0}, None),
        ({"scoring": "neg_log_loss", "refit": False, "l1_ratios": (0,)}, None),
    ],
)
def test_cross_validated_logistic_regression(n_classes, legacy, options, weights):
    X, y = labelled(n_classes)
    options = {"Cs": [1, 0.5, 3], "cv": 3, "solver": "newton-cg", "use_legacy_attributes": legacy, **options}
    X = X[:, 1:4]
    model, peer = fit_both("LogisticRegressionCV", X, y, weights, **options)
    assert_same(model, peer, X, 1e-5)
    assert model.score(X, y) == pytest.approx(peer.score(X, y), rel=1e-5)


def test_groups_reach_the_splitter():
    X, y = dense()
    groups = np.arange(len(y)) % 7
    model = talweg.LassoCV(alphas=5, cv=GroupKFold(3)).fit(X, y, groups=groups)
    peer = linear_model.LassoCV(alphas=5, cv=list(GroupKFold(3).split(X, y, groups)), tol=1e-11).fit(X, y)
    assert_same(model, peer, X)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("LinearSVC", {"multi_class": "crammer_singer"}, "crammer_singer"),
        ("LinearSVC", {"loss": "logistic"}, "loss must be"),
        ("LinearSVC", {"penalty": "elasticnet"}, "penalty must be"),
        ("LinearSVC", {"C": 0}, "C must be"),
        ("LogisticRegression", {"C": -1}, "C must be"),
        ("LogisticRegression", {"penalty": "l3"}, "penalty must be"),
        ("LogisticRegression", {"penalty": "elasticnet", "l1_ratio": None}, "needs an l1 ratio"),
        ("LogisticRegressionCV", {"Cs": []}, "Cs must be"),
        ("LogisticRegressionCV", {"Cs": [1, 0]}, "Each of the Cs"),
        ("LogisticRegressionCV", {"penalty": None}, "no C to choose"),
        ("Lasso", {"alpha": -1}, "alpha must be"),
        ("Lasso", {"positive": "yes"}, "positive must be"),
        ("Ridge", {"alpha": [1, 2]}, "alpha has 2 entries"),
        ("LassoCV", {"eps": 0}, "eps must be"),
    ],
)
def test_bad_parameters(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(talweg, name)(**options).fit(*dense("logistic"))
