import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from objectives import twins

from talweg.objectives import top_singular_vectors


def check(X, k, method, layout="C", scale=1.0):
    U, s, Vt = top_singular_vectors(twins.LAYOUTS[layout](X * scale), k, method=method)
    expected = np.linalg.svd(X, compute_uv=False)
    assert_allclose(s / scale, expected[:k], atol=1e-7 * expected[0])
    assert_allclose(X @ Vt.T, U * s / scale, atol=1e-7 * expected[0])
    assert_allclose(X.T @ U, Vt.T * s / scale, atol=1e-6 * expected[0])
    assert_allclose(Vt @ Vt.T, np.eye(k), atol=1e-12)


@pytest.mark.parametrize("layout", twins.LAYOUTS)
@pytest.mark.parametrize(("k", "method"), [(1, "power"), (1, None), (3, "block"), (3, "krylov")])
def test_each_method_matches_lapack(k, method, layout):
    check(twins.problem("squared", 60, 30)[0], k, method, layout)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 9), st.sampled_from([None, "block"]))
def test_any_small_shape(rows, columns, k, method):
    check(twins.problem("squared", rows, columns)[0], min(rows, columns, k), method)


@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1e200])
@pytest.mark.parametrize("method", ["power", "block", "krylov"])
def test_units_do_not_matter(scale, method):
    check(twins.problem("squared", 40, 20)[0] + 0.2, 1, method, scale=scale)


def test_zero_and_tied_values():
    assert_array_equal(top_singular_vectors(np.zeros((9, 8)), 2).s, 0)
    check(np.eye(30), 3, None)
    check(np.ones((30, 20)), 3, None)


def test_stopping_short_and_bad_input():
    X = twins.problem("squared", 60, 30)[0]
    with pytest.warns(RuntimeWarning, match="residual"):
        top_singular_vectors(X, method="power", max_iter=2)
    for options, message in [({"k": 31}, "only 30"), ({"k": 2, "method": "power"}, "one"), ({"method": "qr"}, "'qr'")]:
        with pytest.raises(ValueError, match=message):
            top_singular_vectors(X, **options)
