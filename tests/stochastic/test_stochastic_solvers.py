import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from stochastic import sgd_twins as twins

from talweg import constraints, minimize, objectives, penalties
from talweg.solvers import SAGA, SGD, AdaGrad, Adam, ConvergenceWarning, GradientDescent

pytestmark = pytest.mark.filterwarnings("ignore::talweg.solvers.ConvergenceWarning")
NOISY = [SGD(), SGD(batch_size=16), SGD(momentum=0.9), SGD(average=20), AdaGrad(), Adam()]
ALL = [*NOISY, SAGA(), SAGA(batch_size=7)]


def last_iterate(fun, method, passes, size=None, **options):
    """The result holds the best point instead."""
    seen = []
    minimize(fun, np.zeros(size or fun.size), method=method, max_iter=passes, tol=0, callback=seen.append, **options)
    assert len(seen) == passes
    return seen[-1]


def linear(X, y, loss, l1=0.0, l2=0.0):
    penalty = penalties.L1(l1, np.append(np.ones(X.shape[1]), 0)) if l1 else None
    return objectives.EmpiricalRisk(X, y, loss, alpha=l2, fit_intercept=True), penalty


def excess(fun, method, **options):
    x0 = np.zeros(fun.size)
    return minimize(fun, x0, method=method, **options).fun / minimize(fun, x0, tol=1e-9, **options).fun - 1


STORAGE = {
    "csr": lambda X: X,
    "csc": lambda X: X.tocsc(),
    "dense": lambda X: X.toarray(),
    "fortran": lambda X: X.toarray(order="F"),
    "int64": lambda X: sparse.csr_array((X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)), X.shape),
    "float32": lambda X: X.astype(np.float32),
}
lazy_cases = given(
    seed=st.integers(0, 1000),
    storage=st.sampled_from(list(STORAGE)),
    shape=st.sampled_from([(40, 3, 0.5), (30, 25, 0.1), (25, 150, 0.6)]),
    loss=st.sampled_from(["squared", "logistic"]),
    l1=st.sampled_from([0, 0.003, 0.05]),
    l2=st.sampled_from([0, 0.01, 20]),
    size=st.sampled_from([1, 7]),
)


def lazy_problem(seed, storage, shape, loss, l1, l2):
    X, y = twins.make_problem(*shape, loss, seed)
    X.data = X.data.astype(np.float32).astype(np.float64)
    return X.toarray(), y, *linear(STORAGE[storage](X), y, loss, l1, l2)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@lazy_cases
def test_lazy_penalties_give_the_dense_iterates(seed, storage, shape, loss, l1, l2, size):
    X, y, fun, penalty = lazy_problem(seed, storage, shape, loss, l1, l2)
    for method, expected in [
        (SGD(0.01, size, shuffle=False), twins.descend(X, y, loss, l1, l2, lambda t: 0.01, size, 3)[-1]),
        (SAGA(0.01, shuffle=False), twins.saga(X, y, loss, l1, l2, 0.01, 3)),
        (AdaGrad(0.1, size, shuffle=False), twins.adagrad(X, y, loss, l1, l2, 0.1, size, 3)),
    ]:
        assert_allclose(last_iterate(fun, method, 3, penalty=penalty), expected, atol=1e-10, err_msg=method.name)


@pytest.mark.parametrize("storage", ["csr", "int64", "float32"])
@pytest.mark.parametrize("shape", [(5, 3, 0.5), (9, 3, 0.7), (200, 40, 0.03), (30, 90, 0.5)])
def test_columns_that_outgrow_the_cache_change_nothing(storage, shape):
    """A pass then reads ahead in the rows' positions."""
    X, y = twins.make_problem(*shape)
    wide = sparse.csr_array((X.data, X.indices, X.indptr), (len(y), 600_000))
    for method in (SGD(0.01), SAGA(0.01), AdaGrad(0.1)):
        found, expected = (last_iterate(objectives.LeastSquares(STORAGE[storage](A), y), method, 2) for A in (wide, X))
        assert_allclose(found[: X.shape[1]], expected, atol=1e-12)


def test_saga_survives_a_decay_that_underflows():
    X, y = twins.make_problem(600, 5, 0.5)
    expected = twins.saga(X.toarray(), y, "squared", 0, 90, 0.01, 1)
    assert_allclose(last_iterate(linear(X, y, "squared", l2=90)[0], SAGA(0.01, shuffle=False), 1), expected, atol=1e-12)


@pytest.mark.parametrize("own", [False, True])
def test_updates_match_their_twins(own):
    X, y = twins.make_problem(50, loss="logistic")
    X, problem = X.toarray(), (X.toarray(), y, "logistic")
    fun, options, common = linear(*problem)[0], {}, {"batch_size": 8, "shuffle": False}
    if own:
        options = {"jac": lambda x, rows: twins.gradient(X, y, x, rows, "logistic"), "size": 9}
        common["n_rows"] = 50

        def fun(x, rows):
            return twins.objective(X[rows], y[rows], x[:-1], x[-1], "logistic")

    plain = twins.descend(*problem, 0, 0, lambda t: 0.1, 8, 3)
    for method, expected in [
        (SGD(0.1, **common), plain[-1]),
        (SGD(0.1, average=True, **common), plain.mean(axis=0)),
        (SGD(0.1, average=1, **common), plain[7:].mean(axis=0)),
        (SGD(0.1, momentum=0.8, **common), twins.momentum(*problem, 0.1, 0.8, False, 8, 3)),
        (SGD(0.1, momentum=0.8, nesterov=True, **common), twins.momentum(*problem, 0.1, 0.8, True, 8, 3)),
        (AdaGrad(0.1, **common), twins.adagrad(*problem, 0, 0, 0.1, 8, 3)),
        (Adam(0.1, **common), twins.adam(*problem, 0.1, 8, 3)),
    ]:
        assert_allclose(last_iterate(fun, method, 3, **options), expected, atol=1e-12, err_msg=str(method))


@pytest.mark.parametrize("bounds", [None, (-1e9, 1e9)])  # which take the general path
@pytest.mark.parametrize(
    ("schedule", "factor"),
    [("sqrt", lambda k: (1 + k) ** -0.5), ("inverse", lambda k: 1 / (1 + k)), ("linear", lambda k: 1 - k / 3)],
)
def test_schedules(schedule, factor, bounds):
    X, y = twins.make_problem(40)
    expected = twins.descend(X.toarray(), y, "squared", 0, 0, lambda t: 0.05 * factor(t / 10), 4, 3)[-1]
    found = last_iterate(linear(X, y, "squared")[0], SGD(0.05, 4, shuffle=False, schedule=schedule), 3, bounds=bounds)
    assert_allclose(found, expected, atol=1e-12)


def test_a_batch_of_all_rows_is_gradient_descent():
    fun = objectives.Ridge(*twins.make_problem(), alpha=0.1)
    assert_allclose(last_iterate(fun, SGD(0.1, batch_size=300), 9), last_iterate(fun, GradientDescent(0.1), 9))


def test_shrinking_steps_converge_where_a_constant_one_does_not():
    fun = objectives.LeastSquares(*twins.make_problem())
    best = fun(fun.solve())
    errors = {
        (schedule, passes): fun(last_iterate(fun, SGD(0.05, schedule=schedule), passes)) / best - 1
        for schedule in ("constant", "inverse")
        for passes in (30, 1000)
    }
    assert errors["constant", 1000] > 1e-2
    assert errors["inverse", 1000] < min(1e-6, errors["inverse", 30] / 100)


@pytest.mark.parametrize("method", ALL, ids=str)
def test_automatic_steps_are_free_of_units(method):
    X, y = twins.make_problem(500)
    X = X.toarray()
    found = [
        minimize(objectives.LeastSquares(X * a, y * b), np.zeros(8), method=method, max_iter=25).x * a / b
        for a, b in [(1, 1), (2.0**20, 2.0**-30)]
    ]
    assert_allclose(*found, rtol=1e-6)


@pytest.mark.parametrize("method", ALL, ids=str)
@pytest.mark.parametrize("trap", ["thousands", "y near 100", "heavy rows", "counts"])
def test_traps_need_no_step(method, trap):
    X, y = twins.make_problem(1000, 20, 0.3)
    options = {"fit_intercept": True}
    if trap in ("thousands", "counts"):
        X = X.toarray()
        X[:, 0] = np.random.default_rng(1).uniform(0, 3000, 1000)
        y = y + X[:, 0] / 1000
    if trap == "counts":
        y, options["loss"] = np.random.default_rng(2).poisson(np.exp(y / 4)), "poisson"
    if trap == "heavy rows":
        options["sample_weight"] = np.where(np.arange(1000) < 50, 200, 1)
    assert excess(objectives.EmpiricalRisk(X, y + 100 * (trap == "y near 100"), **options), method) < 0.01


@pytest.mark.parametrize("method", [SAGA(), SAGA(batch_size=7)], ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(
    "terms",
    [
        {},
        {"penalty": penalties.L1(0.01)},
        {"penalty": penalties.ElasticNet(0.02, 0.5)},
        {"bounds": (0, 0.5)},
        {"constraint": constraints.L1Ball(1.0)},
    ],
)
def test_saga_reaches_the_optimum(method, loss, terms):
    fun = objectives.EmpiricalRisk(*twins.make_problem(200, 30, 0.2, loss), loss, alpha=1e-3)
    result, exact = (minimize(fun, np.zeros(30), method=m, tol=1e-9, **terms) for m in (method, None))
    assert result.status == "converged"
    assert_allclose(result.x, exact.x, atol=1e-6)


@pytest.mark.parametrize("spread", [100, 1e5, 1e7])
@pytest.mark.parametrize("l1", [0, 0.02])
def test_saga_with_weights_an_offset_and_timestamps(spread, l1):
    (X, y), rng = twins.make_problem(loss="logistic"), np.random.default_rng(0)
    X, stamps = X.toarray(), rng.normal(size=(300, 1))
    options = {"sample_weight": rng.integers(0, 4, 300), "offset": rng.normal(size=300), "fit_intercept": True}
    penalty, rescaled = (penalties.L1(l1, [1] * 8 + [share, 0]) if l1 else None for share in (1, 1 / spread))
    exact = minimize(
        objectives.Logistic(np.hstack([X, stamps]), y, **options), np.zeros(10), penalty=rescaled, tol=1e-9
    )
    fun = objectives.Logistic(np.hstack([X, 1.7e9 + spread * stamps]), y, **options)
    result = minimize(fun, np.zeros(10), method="saga", penalty=penalty)
    assert result.status == "converged"
    assert_allclose(result.fun, exact.fun, rtol=1e-8)


def test_saga_does_not_take_slow_progress_beside_timestamps_for_convergence():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    fun = objectives.LeastSquares(1.7e9 + 100 * np.column_stack([a, a + 1e-4 * b]), b + noise, fit_intercept=True)
    assert not minimize(fun, np.zeros(3), method="saga", max_iter=300).success


@pytest.mark.parametrize("method", NOISY, ids=str)
def test_penalties_and_bounds(method):
    fun = objectives.LeastSquares(*twins.make_problem(), fit_intercept=True)
    assert excess(fun, method, penalty=penalties.ElasticNet(0.2, 0.5), bounds=(-0.5, 2)) < 2e-3


@pytest.mark.parametrize("method", ALL, ids=str)
@pytest.mark.parametrize("penalty", [penalties.L1(0.3), penalties.ElasticNet(0.4, 0.5)], ids=str)
def test_a_penalty_on_the_intercept(method, penalty):
    X, y = twins.make_problem()
    assert (
        excess(objectives.LeastSquares(X.toarray() + np.eye(8)[0], y + 2, fit_intercept=True), method, penalty=penalty)
        < 2e-3
    )


def test_adam_trains_a_network():
    X = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    y = X[:, 0] * X[:, 1]
    network = objectives.NeuralNetwork(X, y, 12)
    result = minimize(network, np.random.default_rng(1).normal(0, 0.5, network.size), method="adam", max_iter=100)
    assert result.fun < 0.01 * y.var() / 2


@pytest.mark.parametrize("together", [False, True])
def test_a_users_minibatches(together):
    X, y = twins.make_problem(103)
    X, calls = X.toarray(), []

    def value(x, rows, scale):
        return scale * np.mean((X[rows] @ x.ravel() - y[rows]) ** 2)

    def jac(x, rows, scale):
        calls.append(rows)
        return (2 * scale * (X[rows] @ x.ravel() - y[rows]) @ X[rows] / len(rows)).reshape(2, 4)

    functions = (lambda *a: (value(*a), jac(*a)), True) if together else (value, jac)
    result = minimize(functions[0], np.zeros((2, 4)), functions[1], method=SAGA(n_rows=103, batch_size=10), args=3.0)
    assert result.success
    assert_allclose(result.x.ravel(), np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-5)
    assert [len(calls[0]), len(calls[-1])] == [103, 103]
    assert_array_equal(np.sort(np.concatenate(calls[-12:-1])), np.arange(103))


def test_a_gradient_that_draws_its_own_rows():
    rng, truth = np.random.default_rng(0), np.arange(4.0)

    def jac(x):
        row = rng.normal(size=4)
        return (row @ (x - truth) + rng.normal()) * row

    result = minimize(lambda x: ((x - truth) ** 2).sum(), np.zeros(4), jac, method="sgd", max_iter=3000)
    assert_allclose(result.x, truth, atol=0.1)


@pytest.mark.parametrize("kind", [SGD, AdaGrad, Adam, SAGA])
def test_seeds(kind):
    fun = objectives.LeastSquares(*twins.make_problem())
    first, again, other = (last_iterate(fun, kind(seed=seed), 2) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("method", [SGD(10.0), SGD(10.0, momentum=0.5), SAGA(10.0), SAGA(10.0, 4)], ids=str)
def test_divergence_is_reported(method):
    fun = objectives.LeastSquares(*twins.make_problem())
    with pytest.warns(ConvergenceWarning, match="diverged"):
        result = minimize(fun, np.zeros(8), method=method)
    assert result.status == "diverged"
    assert result.fun <= fun(np.zeros(8))


def test_an_automatic_step_backs_off_from_the_edge_of_the_domain():
    def fun(x):
        return 10 * x[0] - np.log(x[0]) if x[0] > 0 else np.inf

    for name in ("sgd", "adagrad", "adam", "saga"):
        assert_allclose(minimize(fun, [0.5], lambda x: 10 - 1 / x, method=name).x, 0.1, rtol=1e-4)


def test_noise_is_not_taken_for_convergence():
    with pytest.warns(ConvergenceWarning, match="limit on iterations"):
        result = minimize(objectives.LeastSquares(*twins.make_problem()), np.zeros(8), method="sgd", max_iter=5)
    assert (result.success, result.nit, len(result.history)) == (False, 5, 6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SGD(0), "step must be positive"),
        (lambda: SGD(batch_size=0), "batch_size"),
        (lambda: SGD(schedule="sqrt"), "needs a step"),
        (lambda: SGD(1, schedule="cosine"), "schedule must be"),
        (lambda: SGD(momentum=1), "momentum"),
        (lambda: SGD(average=0.5), "average"),
        (lambda: Adam(beta2=1), "beta2"),
        (lambda: SAGA(seed=-1), "seed"),
        (lambda: minimize(np.sum, [1.0], method="sgd"), "needs a gradient"),
        (lambda: minimize(np.sum, [1.0], np.ones_like, method=SGD(batch_size=2)), "no rows"),
        (lambda: minimize(np.sum, [1.0], np.ones_like, method="adam", constraint=constraints.L1Ball(1)), "step of its"),
        (lambda: minimize(objectives.Hinge(np.eye(2), [0, 1]), [0, 0], method="saga"), "smooth"),
        (lambda: minimize(objectives.Ridge(np.eye(2), [0, 1]), [0, 0], method=SGD(n_rows=2)), "of your own"),
        (lambda: minimize(lambda x, r: 0, np.ones(999), lambda x, r: x, method=SAGA(1, 1, 10**6)), "raise batch_size"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()
