"""On two worker processes, over loopback."""

import logging
import os
import time

import dask
import numpy as np
import pytest
from dask_problems import assert_same, estimator, in_blocks, make
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from reference import Objective, parameters
from scipy import sparse

import talweg
from talweg.distributed import strips


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def one_thread(client):
    """Takes the place of the shared fixture, so that the client is the default scheduler."""


def count_tasks(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize(
    ("loss", "l1_ratio", "shape"),
    [("squared", 1, (150, 3000)), ("logistic", 1, (3000, 300)), ("logistic", 0, (300, 9000))],
)
def test_the_cluster_gives_the_bits_of_one_thread(client, loss, l1_ratio, shape):
    X, y = make(loss, *shape, density=0.05)
    order = y.argsort()  # so that blocks hold one class
    X, y, before = X[order], y[order], count_tasks(client)
    model = estimator(loss, l1_ratio=l1_ratio).fit(in_blocks(X, is_known=False).persist(), in_blocks(y))
    assert all(count > before[worker] for worker, count in count_tasks(client).items())
    assert Objective.of(model, X, y).gap(*parameters(model)) - 1e-11 <= model.gap_ <= 1e-6
    with dask.config.set(scheduler="synchronous"):
        assert_array_equal(estimator(loss, l1_ratio=l1_ratio).fit(in_blocks(X), in_blocks(y)).coef_, model.coef_)


@pytest.mark.parametrize(
    ("loss", "classes", "limit"),
    [
        ("logistic", 2, {}),
        ("logistic", 3, {"MOST_DIRECTIONS": 6}),
        ("huber", 2, {}),
        ("poisson", 2, {"MOST_ROUNDS": 2}),
    ],
)
def test_wide_ridge_goes_by_strips_of_columns(loss, classes, limit, monkeypatch, rounds):
    X, y = make(loss, 100, 1001, density=0.05, classes=classes)
    X, y = sparse.vstack([X, X[:10], 1e30 * X[:1]], format="csr"), np.concatenate([y, y[10:21]])
    offset = np.random.default_rng(0).normal(0, 0.2, (111, 3) if classes > 2 else 111)
    options = {
        "loss": loss,
        "l1_ratio": 0,
        "alphas": [1, 0.3],
        "sample_weight": np.arange(110, -1, -1),
        "offset": offset,
    }
    for name, value in {"LEAST_FEATURES": 0, **limit}.items():
        monkeypatch.setattr(strips, name, value)
    path, expected = talweg.fit_path(in_blocks(X, (0.4,)), y, **options), talweg.fit_path(X, y, **options)
    assert_allclose(path.coefs.toarray(), expected.coefs.toarray(), atol=1e-6)
    tasks = {name for name, _, _ in rounds()}
    assert "multiply_outer" in tasks
    assert bool(tasks & {"multiply_hessian", "gram"}) == ("certify" in tasks) == ("MOST_ROUNDS" in limit)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_gap_from_strips_holds(loss, monkeypatch, rounds):
    X, y = make(loss, 400, 20_000, density=0.02)
    monkeypatch.setattr(strips, "LEAST_FEATURES", 0)
    model = estimator(loss, l1_ratio=0, tol=1e-3).fit(in_blocks(X, (0.4,)), y)
    assert "multiply" in {name for name, _, _ in rounds()}
    assert Objective.of(model, X, y).gap(*parameters(model)) - 1e-11 <= model.gap_ <= 1e-3


def test_files_cross_validation_and_predictions(client, tmp_path):
    X, y = make(density=0.5)
    paths = [tmp_path / "first.svm", tmp_path / "second.svm"]
    for path, rows in zip(paths, (slice(100), slice(100, None)), strict=True):
        talweg.io.write_libsvm(path, X[rows], y[rows])
    blocks, target = talweg.io.read_libsvm_dask(paths)
    model = talweg.LinearRegressorCV(alphas=2, cv=2).fit(blocks, target)
    assert_same(model, talweg.LinearRegressorCV(alphas=2, cv=2).fit(X, y))
    assert_allclose(model.predict(blocks).compute(), model.predict(X))


def test_a_workers_error_arrives_and_nothing_stays_behind(client):
    X, y = make()
    estimator().fit(in_blocks(X), y)
    deadline = time.monotonic() + 20
    while any(client.has_what().values()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    X[250, 0] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        estimator().fit(in_blocks(X), y)


def test_a_killed_worker_changes_nothing(client, caplog, monkeypatch):
    X, y = make("logistic", 300, 2000, density=0.05)
    data, killed = (in_blocks(X, np.linspace(0.1, 0.9, 3)).persist(), in_blocks(y)), []
    monkeypatch.setattr(strips, "LEAST_FEATURES", 0)
    caplog.set_level(logging.DEBUG, "talweg.distributed")
    logger = logging.getLogger("talweg.distributed")

    def kill_one(record):
        """In the middle of the fit, the worker that holds the most."""
        if record.args[0] in ("gram", "take_columns", "multiply_outer"):
            held = client.has_what()
            killed.append(worker := max(held, key=lambda worker: len(held[worker])))
            os.kill(client.run(os.getpid, workers=[worker])[worker], 9)
            logger.removeFilter(kill_one)
        return False

    for l1_ratio in (1, 0):
        expected = estimator("logistic", alpha=0.005, l1_ratio=l1_ratio).fit(*data)
        logger.addFilter(kill_one)
        model = estimator("logistic", alpha=0.005, l1_ratio=l1_ratio).fit(*data)
        assert killed.pop() not in client.nthreads()
        assert_array_equal(model.coef_, expected.coef_)
        assert (model.intercept_, model.gap_) == (expected.intercept_, expected.gap_)
        client.wait_for_workers(2, timeout=60)
