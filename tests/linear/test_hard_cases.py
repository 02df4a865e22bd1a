"""Problems on which Newton's method goes astray unless it is guarded."""

import numpy as np
import pytest
from linear.cases import CLASSIFYING, Case, check, design, make
from linear.oracle import LOSSES
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import talweg


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss not in CLASSIFYING])
@pytest.mark.parametrize("alpha", [None, 0])
@pytest.mark.parametrize("n_rows", [1, 3000])
def test_one_row_or_constant_y(loss, alpha, n_rows):
    case = Case(design(np.random.default_rng(0), (n_rows, 8)), np.full(n_rows, 3.0), loss)
    assert_allclose(case.fit(alpha=alpha).predict(case.X), 3, atol=0.1 + 1e-9 if loss == "insensitive" else 1e-9)


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "own"])
@pytest.mark.parametrize("shape", ["small", "tall"])
def test_rows_that_start_far_on_the_straight_side_of_their_loss(loss, shape):
    """They have slope but next to no curvature. An offset puts them there, and a rare column can bring them back."""
    case = make(loss, shape)
    case.X[:, :1] = 300 * np.eye(len(case.y), 1)
    case = case.but(offset=np.zeros((len(case.y), 3) if loss == "multinomial" else len(case.y)))
    case.offset.flat[0] = -300 * np.sign(case.y[0] or 1)
    assert check(case, case.fit(alpha=0.01)) != "unchecked"


@pytest.mark.parametrize("shape", [(100, 20), (2000, 50)])
@pytest.mark.parametrize("unit", [1e2, 1e3, 1e4, 1e6])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_separable_classes_in_large_units(loss, unit, shape):
    X = unit * np.random.default_rng(0).normal(size=shape)
    y = X[:, 0] + X[:, 1] > 0
    assert talweg.LinearSVC(loss=loss).fit(X, y).score(X, y) == 1


def test_mcp_with_more_unshrunk_columns_than_rows_ends_at_a_stationary_point():
    rng = np.random.default_rng(0)
    for _ in range(40):
        case = make("huber", "flat", "mcp standardize box weights", seed=rng.integers(2**31))
        assert check(case, case.fit()) == "conditions"


def start_and_end_times(loss, duration):
    """X, the same with the duration for the end and a small start, and a y that depends on the duration."""
    rng = np.random.default_rng(1)
    start = 1.7e9 + rng.uniform(0, 3e7, 3000)
    X = np.column_stack([start, start + duration * rng.exponential(size=3000), rng.normal(size=3000)])
    z = (X[:, 1] - start) / duration - 1 + X[:, 2]
    y = rng.poisson(np.exp(z / 3)) if loss == "poisson" else z + rng.logistic(size=3000)
    kind = talweg.LinearClassifier if loss in CLASSIFYING else talweg.LinearRegressor
    return kind, X, np.column_stack([start / 1e9, X[:, 1] - start, X[:, 2]]), y > 0 if loss in CLASSIFYING else y


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "squared_hinge"])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(1e-4, 1), (1e-4, 0), (0, 0)])
@pytest.mark.parametrize("duration", [3, 100])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_difference_of_near_twins_is_not_forgiven_as_rounding(loss, alpha, l1_ratio, duration, fit_intercept):
    kind, X, plain, y = start_and_end_times(loss, duration)
    options = {"alpha": alpha, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    expected = kind(loss, penalty_factor=[0, 2, 1], **options).fit(plain, y).coef_.ravel()  # both twins pay for it
    assert_allclose(kind(loss, **options).fit(X, y).coef_.ravel()[1:], expected[1:], rtol=5e-3)


@pytest.mark.parametrize("loss", ["hinge", "quantile"])
@pytest.mark.parametrize("alpha", [1e-4, 0])
def test_near_twins_that_defeat_a_loss_with_a_kink_are_named(loss, alpha):
    kind, X, _, y = start_and_end_times(loss, 3)
    with pytest.warns(ConvergenceWarning, match="nearly cancel"):
        kind(loss, alpha=alpha, fit_intercept=False, max_iter=200).fit(X, y)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("code", [-999, -1e5])
def test_counts_whose_fitted_mean_is_lost_in_rounding_are_certified(l1_ratio, code):
    """A code for missing values puts a few rows far out on the straight side of the Poisson loss."""
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(50_000 + seed, 3))
        y = rng.poisson(np.exp(X[:, 0] / 2))
        X[:5, 0], y[:5] = code, [1, 2, 3, 5, 7]
        weights = np.where(np.arange(len(y)) < 5, -999 / code, 1)
        model = talweg.LinearRegressor("poisson", alpha=1e-4, l1_ratio=l1_ratio, tol=1e-11).fit(X, y, weights)
        gradient = np.average(X.T * (model.predict(X) - y), axis=1, weights=weights)
        assert_allclose(gradient[0], -1e-4 * (1 if l1_ratio else model.coef_[0]), atol=1e-6)
        assert model.gap_ <= 1e-11


@pytest.mark.parametrize("l1_share", [0, 0.5])
@pytest.mark.parametrize("standardize", [False, True])
def test_groups_of_ill_conditioned_columns_take_few_steps(l1_share, standardize):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 40)) + rng.choice([0, 5, 50, 900], 40)
    y = (X - X.mean(axis=0))[:, :10].sum(axis=1) + rng.normal(size=1000)
    penalty = talweg.penalties.SparseGroupLasso(np.arange(40) // 5, l1_share=l1_share)
    model = talweg.LinearRegressor(alpha=0.01, penalty=penalty, standardize=standardize, fit_intercept=False).fit(X, y)
    assert model.n_iter_ <= 12
    units = X.std(axis=0) if standardize else 1
    coef, gradient = model.coef_ * units, X.T @ (X @ model.coef_ - y) / 1000 / units
    assert_allclose(penalty.prox(coef - gradient, 0.01), coef, atol=1e-6)
