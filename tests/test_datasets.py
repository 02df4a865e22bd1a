"""The generated problems have the structure that they promise."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from talweg.datasets import make_one_hot_regression, make_sparse_regression

generators = pytest.mark.parametrize(
    "make", [partial(make_sparse_regression, n_features=300), partial(make_one_hot_regression, levels=(3, 8, 9))]
)


@generators
def test_seed_and_noise(make):
    X, y, coef = make(2000, noise=0.3)
    X.check_format(full_check=True)
    assert np.std(y - X @ coef) / np.std(X @ coef) == pytest.approx(0.3, rel=0.1)
    assert_array_equal(make(2000, noise=0.3)[1], y)
    assert not np.array_equal(make(2000, noise=0.3, seed=1)[1], y)


def test_text_follows_zipfs_law():
    X, _, _ = make_sparse_regression(5000, 20_000, n_words=20)
    counts = np.sort(np.bincount(X.indices))[::-1]
    assert counts[100] / counts[1000] == pytest.approx(10, rel=0.3)
    assert_allclose((X * X).sum(axis=1), 1)


def test_pairs_nest_in_their_factors():
    X = make_one_hot_regression(200, (3, 4))[0].toarray()
    pairs = X[:, 7:].reshape(200, 3, 4)
    assert_array_equal(pairs.sum(axis=(1, 2)), 1)
    assert_array_equal(np.hstack([pairs.sum(axis=2), pairs.sum(axis=1)]), X[:, :7])


@generators
@pytest.mark.parametrize("name", ["n_samples", "noise"])
def test_bad_arguments(make, name):
    with pytest.raises(ValueError, match=name):
        make(**{"n_samples": 10, name: -1})
