import pickle
import re
import runpy
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from stochastic import sgd_twins as twins
from stochastic.sgd_twins import stream

import talweg
from talweg import LinearClassifier, LinearRegressor, SGDClassifier, SGDRegressor, losses
from talweg.datasets import make_sparse_regression

recent_peer = pytest.mark.skipif(
    linear_model.SGDClassifier().eta0 == 0, reason="this scikit-learn predates our default eta0, pa1 and pa2"
)


def sgd(loss="squared", **options):
    return (SGDRegressor if loss == "squared" else SGDClassifier)(loss, **{"random_state": 0, **options})


def excess(model, X, y, weights=None, loss="squared"):
    """Over the certified minimum."""
    share = {"l1": 1.0, "l2": 0.0, "elasticnet": model.l1_ratio}[model.penalty]
    exact = (LinearRegressor if loss == "squared" else LinearClassifier)(loss, alpha=model.alpha, l1_ratio=share)
    exact.set_params(tol=1e-4, fit_intercept=model.fit_intercept).fit(X, y, weights)
    ours, best = (
        twins.objective(X, y, m.coef_, m.intercept_, loss, model.alpha * share, model.alpha * (1 - share), weights)
        for m in (model, exact)
    )
    return ours / best - 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [SGDRegressor(random_state=0), SGDClassifier(random_state=0)], ids=str)
def test_scikit_learns_checks(model):
    reason = "A weight and a repeat lead to the same objective, but by other random steps"
    waived = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    check_estimator(model, expected_failed_checks=waived)


@pytest.mark.parametrize("name", ["SGDRegressor", "SGDClassifier"])
@recent_peer
def test_takes_scikit_learns_parameters(name):
    ours, theirs = getattr(talweg, name)().get_params(), getattr(linear_model, name)().get_params()
    assert {key for key in theirs if ours[key] != theirs[key]} == {"learning_rate"}


def test_in_a_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline, grid = make_pipeline(StandardScaler(), sgd("log_loss")), {"sgdclassifier__alpha": [1e-3, 10]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=3, n_jobs=n).fit(X, y) for n in (1, 2))
    assert parallel.best_score_ == serial.best_score_ > 0.9
    assert parallel.best_params_ == {"sgdclassifier__alpha": 1e-3}


@pytest.mark.parametrize("rate", ["constant", "invscaling", "optimal"])
@pytest.mark.parametrize("loss", sorted(linear_model.SGDClassifier.loss_functions))
@recent_peer
def test_schedules_give_scikit_learns_iterates(loss, rate):
    X, y = twins.make_problem(60, 4, loss="hinge")
    X = X.toarray() / 4
    options = {"loss": loss, "learning_rate": rate, "alpha": 2.0, "shuffle": False, "max_iter": 3, "tol": None}
    options["fit_intercept"] = rate != "optimal"
    ours, theirs = (library.SGDClassifier(**options).fit(X, y) for library in (talweg, linear_model))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-10)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)


@pytest.mark.parametrize("options", [{"learning_rate": "pa1"}, {"learning_rate": "pa2"}, {"average": 70}])
@pytest.mark.parametrize(("name", "loss"), [("SGDRegressor", "epsilon_insensitive"), ("SGDClassifier", "hinge")])
@recent_peer
def test_passive_and_averaged_iterates_are_scikit_learns(name, loss, options):
    X, y = twins.make_problem(60, 4, loss="hinge")
    options = {"learning_rate": "constant", "shuffle": False, "max_iter": 3, "tol": None, "eta0": 0.1, **options}
    ours, theirs = (getattr(lib, name)(loss, **options).fit(X.toarray(), y) for lib in (talweg, linear_model))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-10)


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("average", [False, True])
def test_lazy_elastic_net_with_weights(size, average):
    (X, y), weights = twins.make_problem(45, 30, 0.1), np.random.default_rng(0).uniform(1, 9, 45)
    options = {"learning_rate": "invscaling", "eta0": 0.1, "shuffle": False, "max_iter": 4, "tol": None}
    model = sgd(penalty="elasticnet", alpha=0.1, l1_ratio=0.3, batch_size=size, average=average, **options)
    model.fit(X, y, sample_weight=weights)
    iterates = twins.descend(
        X.toarray(), y, "squared", 0.03, 0.07, lambda t: 0.1 / (t + 1) ** 0.25, size, 4, weights / weights.mean()
    )
    expected = iterates.mean(axis=0) if average else iterates[-1]
    assert_allclose(np.append(model.coef_, model.intercept_), expected, atol=1e-12)


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet"])
@pytest.mark.parametrize("options", [{}, {"batch_size": 32}, {"fit_intercept": False}], ids=str)
def test_defaults_end_near_the_optimum(loss, penalty, options):
    X, y = twins.make_problem(600, 40, 0.2, loss)
    assert excess(sgd(loss, penalty=penalty, alpha=0.003, **options).fit(X, y), X, y, loss=loss) < 0.01


@pytest.mark.parametrize("tiny_column", [False, True])
def test_wide_text(tiny_column):
    X, y, _ = make_sparse_regression(1500, 40_000, n_words=30)
    if tiny_column:
        extra = np.random.default_rng(0).normal(size=1500)
        X, y = sparse.hstack([X, 1e-3 * extra[:, None]], format="csr"), y + extra
    model = sgd(penalty="l1", alpha=1e-4).fit(X, y)
    assert excess(model, X, y) < 0.03
    assert np.count_nonzero(model.coef_) < 2000


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift"), [(1000, 5000), (1e7, 0), (1, 100), (1e5, 1.7e9)])
def test_a_column_in_other_units(loss, as_matrix, scale, shift):
    X, y = twins.make_problem(1000, loss=loss)
    X = X.toarray()
    X[:, 0] = scale * X[:, 0] + shift
    assert excess(sgd(loss).fit(as_matrix(X), y), X, y, loss=loss) < 0.01
    assert excess(stream(sgd(loss), as_matrix(X), y, 100), X, y, loss=loss) < 0.25


def test_y_near_100_on_csr():
    X, y = twins.make_problem(2000, 50, 0.1)
    assert excess(sgd().fit(X, y + 100), X, y + 100) < 0.005
    assert excess(stream(sgd(), X, y + 100, 200), X, y + 100) < 0.2


def test_the_fit_scales_with_the_units():
    X, y = twins.make_problem(density=0.5)
    units = 2.0 ** np.arange(-40, 40, 10)
    plain, scaled = sgd(penalty=None).fit(X, y), sgd(penalty=None).fit(X @ sparse.diags_array(units), y * 2.0**-30)
    assert_allclose(scaled.coef_ * units * 2.0**30, plain.coef_, rtol=1e-9)


def test_float32_with_large_means():
    rng = np.random.default_rng(0)
    X = (1000 + rng.normal(size=(50_000, 2))).astype(np.float32)
    assert_allclose(sgd().fit(X, X @ np.array([1.0, -2.0]) + rng.normal(0, 0.1, 50_000)).coef_, [1, -2], atol=0.005)


def test_heavy_rows_count_as_repeats():
    X, y = twins.make_problem(100)
    weights = np.where(np.arange(100) < 5, 200, 1)
    assert excess(sgd().fit(X, y, sample_weight=weights), X, y, weights) < 0.01


@pytest.mark.parametrize("loss", ["squared", "hinge"])
def test_weight_zero_drops_a_row(loss):
    X, y = twins.make_problem(loss=loss)
    kept = np.arange(300) % 3 > 0
    weighted = sgd(loss, max_iter=5, tol=None).fit(X, np.where(kept, y, 1e6), sample_weight=7.0 * kept)
    assert_allclose(weighted.coef_, sgd(loss, max_iter=5, tol=None).fit(X[kept], y[kept]).coef_, rtol=1e-8)


def test_weights_compare_across_batches():
    y, weights = np.tile(np.repeat([0.0, 1.0], 5), 400), np.tile(np.repeat([1.0, 3.0], 5), 400)
    model = stream(sgd(learning_rate="constant", average=1000), np.zeros((4000, 1)), y, 5, weights)
    assert_allclose(model.intercept_, 0.75, atol=0.01)


def test_class_weights_are_row_weights():
    X, y = load_iris(return_X_y=True)
    expected = sgd("hinge").fit(X, y, sample_weight=np.where(y == 1, 4, 1))
    assert_allclose(sgd("hinge", class_weight={1: 4}).fit(X, y).coef_, expected.coef_)


def test_duplicate_unsorted_and_read_only_entries():
    X, y = twins.make_problem(density=0.5)
    doubled = sparse.csr_array((X.data.repeat(2) / 2, (7 - X.indices).repeat(2), 2 * X.indptr), X.shape)
    for array in (doubled.data, doubled.indices, y):
        array.flags.writeable = False
    assert_allclose(sgd().fit(doubled, y).coef_[::-1], sgd().fit(X.toarray(), y).coef_, rtol=1e-6)


@pytest.mark.parametrize("kind", ["constant", "empty", "one row", "tiny", "constant y"])
def test_degenerate_data(kind):
    X, y = twins.make_problem(1 if kind == "one row" else 100, 3)
    X = {"constant": np.full((100, 3), 0.1), "empty": 0 * X, "tiny": 1e-200 * X}.get(kind, X)
    y = np.full(100, 5.0) if kind == "constant y" else y
    for penalty in ("l2", "l1") if kind == "tiny" else ("l2", "l1", None):  # unpenalised, tiny values are refused
        assert_allclose(sgd(penalty=penalty).fit(X, y).predict(X), y.mean(), atol=0.01)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "huber", losses.Quantile(0.8)], ids=str)
def test_talwegs_losses(loss):
    X, y = twins.make_problem(2000, 4)
    y = 50 * np.exp(y / 5)
    exact = LinearRegressor(losses.Huber(0.1) if loss == "huber" else loss, alpha=1e-6, l1_ratio=0, tol=1e-4).fit(X, y)
    model = SGDRegressor(loss, alpha=1e-6, random_state=0).fit(X, y)
    ours, best = (exact.loss_._compile().total(y, X @ m.coef_ + m.intercept_, np.ones(2000)) for m in (model, exact))
    assert ours < 1.005 * best
    assert_allclose(model.predict(X).mean(), exact.predict(X).mean(), rtol=0.02)


def test_a_users_loss():
    class Square(losses.Loss):
        def value(self, y, z):
            return (z - y) ** 2 / 2

        def derivative(self, y, z):
            return z - y

    X, y = twins.make_problem(100, 3)
    assert excess(SGDRegressor(Square(), max_iter=20, tol=None, random_state=0).fit(X, y), X, y) < 0.02


def test_the_perceptron_separates():
    X, _ = twins.make_problem()
    y = X @ np.arange(8.0) > 1
    assert sgd("perceptron").fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
@pytest.mark.parametrize("n_rows", [100, 150])
def test_probabilities_are_scikit_learns(loss, n_rows):
    X, y = (part[:n_rows] for part in load_iris(return_X_y=True))
    ours, theirs = sgd(loss, alpha=0.1).fit(X, y), linear_model.SGDClassifier(loss)
    theirs.coef_, theirs.intercept_, theirs.classes_ = ours.coef_, ours.intercept_, ours.classes_
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    assert not hasattr(sgd("hinge"), "predict_proba")


def test_threads_change_nothing():
    X, y = twins.make_problem(3000)
    labels = np.digitize(y, [-1, 1, 3])
    models = [sgd("hinge", max_iter=20, tol=None, n_threads=n) for n in (1, 3, 1, 1)]
    with ThreadPoolExecutor(2) as pool:
        first, *others = pool.map(lambda model: model.fit(X, labels).coef_, models)
    for coef in others:
        assert_array_equal(coef, first)
    assert_array_equal(first[2], clone(models[0]).fit(X, labels == 2).coef_[0])


@pytest.mark.parametrize("loss", ["squared", "log_loss"])
@pytest.mark.parametrize(
    "options", [{}, {"average": 150, "penalty": "l1", "batch_size": 4}, {"learning_rate": "optimal", "alpha": 1}]
)
def test_a_stream_goes_on_after_pickling_or_saving(loss, options, tmp_path):
    X, y = twins.make_problem(400, density=0.5)
    y = y if loss == "squared" else np.array(["a", "b", "c"])[np.digitize(y, [0, 2])]
    model = stream(sgd(loss, random_state=None, **options), X[:200], y[:200], 50)
    model.save(tmp_path / "model")
    copies = [pickle.loads(pickle.dumps(model)), talweg.load(tmp_path / "model")]
    stream(model, X, y, 50, first=200)
    for copy in copies:
        assert_array_equal(stream(copy, X, y, 50, first=200).coef_, model.coef_)
        assert_array_equal(copy.intercept_, model.intercept_)


def test_a_stream_of_single_rows_converges_at_constant_memory():
    X, y = twins.make_problem(1500, 4)
    X = X.toarray() * [1, 1000, 0.1, 1] + [0, 0, 0, 50]
    model = stream(sgd(), X[:50], y[:50], 1)
    size = len(pickle.dumps(model))
    assert excess(stream(model, X, y, 1, first=50), X, y) < 0.15
    assert len(pickle.dumps(model)) < size + 20


def test_partial_fit_honours_changed_coefficients():
    X, y = twins.make_problem()
    model = sgd(learning_rate="constant", eta0=1e-12).partial_fit(X, y)
    model.coef_, model.intercept_ = np.arange(8.0), np.array([3.0])
    assert_allclose(np.append(model.partial_fit(X, y).coef_, model.intercept_), [*range(8), 3], atol=1e-6)


def test_warm_starts_add_up():
    X, y = twins.make_problem(500, 30)
    model = sgd(warm_start=True, max_iter=1, tol=None, random_state=np.random.RandomState(0))
    first, *_, last = (excess(model.fit(X, y), X, y) for _ in range(8))
    assert last < first / 2
    start = sgd(learning_rate="constant", eta0=1e-12).fit(X, y, model.coef_, model.intercept_)
    assert_allclose(start.predict(X), model.predict(X), atol=1e-6)


@pytest.mark.parametrize("rate", ["auto", "adaptive"])
@pytest.mark.parametrize("loss", ["squared", "hinge"])
def test_early_stopping(rate, loss):
    X, y = twins.make_problem(1000, loss=loss)
    model = sgd(loss, learning_rate=rate, early_stopping=True).fit(X, y)
    assert model.n_iter_ < 200
    assert model.t_ <= 1 + 900 * model.n_iter_
    assert excess(model, X, y, loss=loss) < 0.05


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2 "):
        sgd(max_iter=2).fit(*twins.make_problem())


@pytest.mark.parametrize("eta0", [0.35, 100])  # slowly, and past overflow
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_divergence_is_never_returned(eta0, method):
    X, y = twins.make_problem()
    model = sgd(learning_rate="constant", max_iter=1, tol=None).fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="diverged"):
        getattr(model.set_params(eta0=eta0), method)(X, y)
    assert_array_equal(model.coef_, pickle.loads(before).coef_)


def test_wild_steps_on_a_robust_loss_are_divergence():
    with pytest.raises(ValueError, match="diverged"):
        SGDRegressor("huber", learning_rate="constant", eta0=1e4, penalty=None).fit(*twins.make_problem())


def test_the_out_of_core_example(monkeypatch, capsys):
    pytest.importorskip("resource")
    monkeypatch.setattr(sys, "argv", ["example", "--megabytes", "30"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/out_of_core.py"), run_name="__main__")
    assert float(re.search(r"accuracy +(\S+)", capsys.readouterr().out)[1]) > 0.7


def test_memory_is_in_proportion_to_the_input():
    X, y = sparse.random_array((100, 4000), density=0.01, random_state=0, format="csr"), np.arange(100.0)
    tracemalloc.start()
    sgd(max_iter=50, tol=None).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_ctrl_c(run_python):
    script = """
import signal, threading, time, numpy as np, talweg
X = np.random.default_rng(0).normal(size=(20_000, 50))
fits = [
    lambda: talweg.SGDRegressor(max_iter=10**8, tol=None).fit(X, X[:, 0]),
    lambda: talweg.SGDClassifier(max_iter=10**8, tol=None, n_threads=2).fit(X, np.arange(20_000) % 5),
    lambda: talweg.minimize(talweg.objectives.Hinge(X, X[:, 0] > X[:, 1]), X[0], method="adam", max_iter=10**8, tol=0),
]
talweg.SGDRegressor, talweg.minimize, talweg.objectives
signal.signal(signal.SIGINT, signal.default_int_handler)
for fit in fits:
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    try:
        fit()
    except KeyboardInterrupt:
        print("stopped")
"""
    assert run_python("-c", script).split() == ["stopped"] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "poisson"}, "belongs to SGDRegressor"),
        ({"loss": "log"}, "loss must be"),
        ({"penalty": "mcp"}, "penalty must be"),
        ({"penalty": "elasticnet", "l1_ratio": None}, "l1_ratio"),
        ({"alpha": -1}, "alpha"),
        ({"learning_rate": "optimal", "alpha": 0}, "alpha must be > 0"),
        ({"learning_rate": "constant", "eta0": 0}, "eta0"),
        ({"learning_rate": "pa1", "loss": "log_loss"}, "only works"),
        ({"learning_rate": "fast"}, "learning_rate"),
        ({"average": -1}, "average"),
        ({"batch_size": 0}, "batch_size"),
        ({"random_state": "seed"}, "random_state"),
        ({"class_weight": {-1: 0, 1: 0}}, "weight of zero"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"verbose": "yes"}, "verbose"),
        ({"early_stopping": True, "validation_fraction": 0}, "validation_fraction"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        SGDClassifier(**options).fit(*twins.make_problem(loss="hinge"))


def test_bad_batches():
    X, y = twins.make_problem(loss="hinge")
    with pytest.raises(ValueError, match="first call"):
        sgd("hinge").partial_fit(X, y)
    with pytest.raises(ValueError, match="balanced"):
        sgd("hinge", class_weight="balanced").partial_fit(X, y, [-1, 1])
    model = sgd("hinge").partial_fit(X[y > 0], y[y > 0], [-1, 1])
    for arguments, message in [((X, 2 * y), "not among"), ((X, y, [0, 1]), "not the same"), ((X[:, 1:], y), "7 feat")]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)


@pytest.mark.parametrize("streams", [False, True])
def test_a_2d_y_is_fitted_column_by_column(streams):
    def train(X, y, weights):
        return stream(sgd(), X, y, 100, weights) if streams else sgd().fit(X, y, sample_weight=weights)

    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 4)), rng.integers(0, 3, 300)
    Y = X @ rng.normal(size=(4, 2)) * [1, 1000] + rng.normal(size=(300, 2))
    model = train(X, Y, weights)
    assert model.coef_.shape == (2, 4)
    assert_allclose(model.predict(X).T, [train(X, y, weights).predict(X) for y in Y.T], rtol=1e-9)
    with pytest.raises(ValueError, match="number has changed"):
        model.partial_fit(X, Y[:, 0])


def test_values_whose_squares_underflow_are_refused_unless_they_are_zeros():
    X = np.random.default_rng(0).normal(size=(50, 3))
    with pytest.raises(ValueError, match="so small"):
        SGDRegressor(alpha=0).fit(X * 1e-200, X[:, 0])
    assert not SGDRegressor(alpha=0).fit(X * 0, X[:, 0]).coef_.any()
