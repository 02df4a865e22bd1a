"""Paths: every point carries its own certificate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import LARGE, dense, estimator, losses, one_hot, penalties, sizes, storages, text, uneven_weights
from reference import Objective, assert_gap_holds
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from talweg import fit_path


def points(path):
    return zip(path.alphas, path.coefs.toarray(), path.intercepts, path.gaps, strict=True)


@losses
@penalties
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("make", [lambda loss: dense(loss, LARGE), text, one_hot], ids=["dense", "text", "one-hot"])
def test_every_point_is_certified(loss, l1_ratio, fit_intercept, make):
    X, y = make(loss)
    weights = uneven_weights(len(y))
    path = fit_path(X, y, loss=loss, l1_ratio=l1_ratio, alphas=12, fit_intercept=fit_intercept, sample_weight=weights)
    assert isinstance(path.coefs, sparse.csr_array)
    assert path.coefs.shape == (12, X.shape[1])
    assert path.coefs.has_canonical_format
    assert path.gaps.max() <= 1e-6
    for alpha, coef, intercept, gap in points(path):
        objective = Objective(X, y, loss, alpha, l1_ratio, fit_intercept, weights)
        assert_gap_holds(objective, coef, intercept, gap, allowance=1e-8)  # for the rounding in a Gram matrix


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_agrees_with_scikit_learn(l1_ratio):
    X, y = dense(shape=LARGE)
    alphas, coefs, _ = enet_path(X, y, l1_ratio=l1_ratio, eps=1e-2, tol=1e-13, max_iter=10_000)
    path = fit_path(X, y, l1_ratio=l1_ratio, fit_intercept=False, tol=1e-12)
    assert_allclose(path.alphas, alphas)
    assert_allclose(path.coefs.toarray(), coefs.T, atol=1e-5)


@losses
@storages
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_grid_starts_at_the_least_alpha_that_empties_the_model(loss, store, l1_ratio):
    X, y = dense(loss)
    path = fit_path(store(X), y, loss=loss, l1_ratio=l1_ratio, alphas=3, min_ratio=0.998)
    assert path.alphas[0] == pytest.approx(abs(X.T @ (y - y.mean())).max() / len(y) / l1_ratio)
    assert path.alphas[-1] == pytest.approx(0.998 * path.alphas[0])
    assert_array_equal(np.diff(path.coefs.indptr), [0, 1, 1])


@losses
@storages
@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_ridge_grid_starts_at_ten_times_the_variance(loss, store, shift):
    X, y = dense(loss)
    X[:, 0] += shift
    path = fit_path(store(X), y, loss=loss, l1_ratio=0, alphas=8)
    assert_allclose(path.alphas, 10 * X.var(axis=0).sum() * 10.0 ** -np.arange(8), rtol=1e-3)


@losses
@penalties
@storages
def test_grid_treats_weights_as_repeats(loss, l1_ratio, store):
    X, y = dense(loss)
    weights, options = uneven_weights(len(y)), {"loss": loss, "l1_ratio": l1_ratio, "alphas": 5}
    weighted = fit_path(store(X), y, sample_weight=weights, **options)
    repeated = fit_path(X.repeat(weights, axis=0), y.repeat(weights), **options)
    assert_allclose(weighted.alphas, repeated.alphas)
    assert_allclose(weighted.coefs.toarray(), repeated.coefs.toarray(), atol=1e-7)


@losses
@penalties
@storages
@sizes
def test_given_alphas_are_all_kept_in_their_order(loss, l1_ratio, store, shape):
    X, y = dense(loss, shape)
    alphas = [0.01, 100, 0, 0.1, 0.01, 200, 0]
    path = fit_path(store(X), y, loss=loss, l1_ratio=l1_ratio, alphas=alphas)
    assert_array_equal(path.alphas, alphas)
    for alpha, coef, intercept, _ in points(path):
        objective = Objective(X, y, loss, alpha, l1_ratio)
        assert objective.value(coef, intercept) == pytest.approx(objective.value(*objective.minimize()), rel=1e-6)


@losses
def test_path_reads_x_less_than_separate_fits(loss):
    X, y = text(loss)
    path = fit_path(X, y, loss=loss, alphas=20)
    assert path.n_passes < 0.7 * sum(estimator(loss, alpha=alpha).fit(X, y).n_passes_ for alpha in path.alphas)


def test_classes():
    X, y = dense("logistic")
    assert_array_equal(fit_path(X, np.where(y, "yes", "no"), loss="logistic", alphas=1).classes, ["no", "yes"])
    assert fit_path(X, y, alphas=1).classes is None


def test_one_warning_covers_every_alpha_that_stops_short():
    with pytest.warns(ConvergenceWarning, match="of the 4 fits") as caught:
        path = fit_path(*text("logistic"), loss="logistic", alphas=4, max_iter=1)
    (warning,) = caught
    assert f"affects {np.sum(path.gaps > 1e-6)} of" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.parametrize("alphas", [0, -1, True, 0.5, [], [[1.0]], [1, -1], [1, np.nan], [np.inf], ["a"], None])
def test_bad_alphas(alphas):
    with pytest.raises(ValueError, match="alphas"):
        fit_path(*dense(), alphas=alphas)


@pytest.mark.parametrize("min_ratio", [0, -1, 2, np.nan])
def test_bad_min_ratio(min_ratio):
    with pytest.raises(ValueError, match="min_ratio"):
        fit_path(*dense(), min_ratio=min_ratio)


@pytest.mark.parametrize(("loss", "n_classes"), [("poisson", 4), ("logistic", 2), ("logistic", 3), ("hinge", 3)])
def test_each_point_is_an_estimator(loss, n_classes):
    X, y = dense()
    y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    offset = np.random.default_rng(0).normal(size=(60, 3) if n_classes == 3 else 60)
    model = fit_path(X, y, loss=loss, l1_ratio=0.5, alphas=[0.01, 0.1, 0.03], offset=offset).model(-1)
    twin = type(model)(loss, alpha=0.03, l1_ratio=0.5).fit(X, y, offset=offset)
    assert (model.coef_.shape, model.coef_.dtype) == (twin.coef_.shape, twin.coef_.dtype)
    assert_allclose(model.coef_, twin.coef_, atol=1e-6)
    assert_allclose(model.predict(X, offset), twin.predict(X, offset), rtol=1e-6)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X)


@pytest.mark.parametrize("alphas", [7, np.geomspace(0.01, 1, 7)])
@pytest.mark.parametrize("loss", ["squared", "squared_hinge"])
def test_progress(capsys, loss, alphas):
    X, y = dense()[0], np.arange(60) % 3
    fit_path(X, y, loss=loss, alphas=alphas)
    assert capsys.readouterr() == ("", "")
    fit_path(X, y, loss=loss, alphas=alphas, progress=True)
    assert "7/7" in capsys.readouterr().err.splitlines()[-1]
