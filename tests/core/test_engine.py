"""Problems that each call for one of the engine's inner strategies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import dense, estimator, layouts, losses, one_hot, penalties, target, text
from reference import Objective, assert_certified, assert_gap_holds, parameters
from scipy import sparse


@losses
@pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_array])
def test_working_set_reads_text_only_a_few_times(loss, store):
    X, y = text(loss, (3000, 30_000))
    model = estimator(loss).fit(store(X), y)
    assert_certified(model, X, y)
    assert model.n_passes_ <= 20


@losses
@pytest.mark.parametrize("l1_ratio", [1.0, 0.9])
@pytest.mark.parametrize("alpha", [1e-3, 2e-5])
def test_nested_one_hot_columns(loss, l1_ratio, alpha):
    """Their Gram matrix is sparse, and singular."""
    X, y = one_hot(loss)
    model = estimator(loss, alpha=alpha, l1_ratio=l1_ratio, tol=1e-9).fit(X, y)
    assert_certified(model, X, y)
    assert model.n_iter_ <= 50


@losses
@layouts
@pytest.mark.parametrize("shape", [(500, 80), (100, 300)], ids=["tall", "wide"])
def test_strongly_correlated_columns(loss, store, shape):
    """Coordinate descent crawls, so the support is solved by Cholesky."""
    X, y = dense(loss, shape, correlation=0.999, zeros=0)
    model = estimator(loss, alpha=1e-4, tol=1e-7).fit(store(X), y)
    assert_certified(model, X, y)
    assert model.n_iter_ <= 60


@losses
@pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("alpha", [1e-3, 1e-6])
def test_wide_sparse_l2(loss, store, alpha):
    """Too wide to factor, so it is solved by dual ascent or conjugate gradients."""
    X, y = text(loss, (2000, 20_000))
    model = estimator(loss, alpha=alpha, l1_ratio=0, tol=1e-9).fit(store(X), y)
    assert_certified(model, X, y)
    assert model.n_passes_ <= 400


@losses
def test_ill_conditioned_l2(loss):
    """Conjugate gradients crawl, and give way to factoring."""
    X, y = one_hot(loss)
    X = X @ sparse.diags_array(np.geomspace(1e-2, 1e2, X.shape[1]))
    assert_certified(estimator(loss, alpha=1e-6, l1_ratio=0).fit(X, y), X, y)


@losses
@penalties
@pytest.mark.parametrize("n_threads", [2, 5])
@pytest.mark.parametrize("kind", ["csr", "csc", "one-hot", "dense"])
def test_threads_give_a_certified_fit_and_the_same_bits_again(loss, l1_ratio, n_threads, kind):
    if kind == "dense":
        X, y = dense(loss, (2000, 100), correlation=0.8)
    elif kind == "one-hot":
        X, y = one_hot(loss, 30_000)
    else:
        X, y = text(loss, (2000, 4000), n_words=200)
        X = X.asformat(kind)
    first, second = (estimator(loss, l1_ratio=l1_ratio, n_threads=n_threads).fit(X, y) for _ in range(2))
    assert_certified(first, X, y)
    assert np.append(*parameters(first)).tobytes() == np.append(*parameters(second)).tobytes()
    assert first.gap_ == second.gap_


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    loss=st.sampled_from(["squared", "logistic"]),
    shape=st.tuples(st.sampled_from([2, 3, 7, 17, 65, 257, 1025]), st.sampled_from([1, 2, 5, 9, 33, 130])),
    correlation=st.sampled_from([0, 0.9, 0.9999, 1]),
    zeros=st.sampled_from([0, 0.5, 0.95]),
    scale=st.sampled_from([1, 1e-40, 1e40]),
    spread=st.sampled_from([0, 2]),
    strength=st.sampled_from([2, 0.3, 1e-2, 1e-3]),
    l1_ratio=st.sampled_from([1, 0.99, 0.1, 0]),
    fit_intercept=st.booleans(),
    is_weighted=st.booleans(),
    store=st.sampled_from([np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]),
    seed=st.integers(0, 99),
)
def test_awkward_problems(
    loss, shape, correlation, zeros, scale, spread, strength, l1_ratio, fit_intercept, is_weighted, store, seed
):
    rng = np.random.default_rng(seed)
    X, y = dense("squared", shape, correlation, zeros, seed)
    X, y = X * scale * 10 ** rng.uniform(-spread, spread, shape[1]), target(y, loss)
    weights = rng.lognormal(sigma=2, size=len(y)) if is_weighted else None
    largest = abs(X.T @ (y - y.mean())).max() / len(y) if X.std(axis=0).max() > 1e-9 * scale else scale
    alpha = strength * (largest if l1_ratio else largest**2)
    if 0 < l1_ratio < 1:  # the two parts of the penalty have different units
        l1, l2 = strength * largest * l1_ratio, strength * largest**2 * (1 - l1_ratio)
        alpha, l1_ratio = l1 + l2, l1 / (l1 + l2)
    model = estimator(loss, alpha=alpha, l1_ratio=l1_ratio, fit_intercept=fit_intercept).fit(store(X), y, weights)
    assert model.gap_ <= model.tol
    objective = Objective.of(model, X, y, weights)
    if objective.gap(*parameters(model)) > model.gap_ + 1e-7:
        assert_gap_holds(objective, *parameters(model), model.gap_)
