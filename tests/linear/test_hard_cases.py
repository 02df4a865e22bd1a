"""Problems on which Newton's method goes astray unless it is guarded."""

import numpy as np
import pytest
from linear.cases import CLASSIFYING, Case, check, design, make
from linear.oracle import LOSSES
from numpy.testing import assert_allclose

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
