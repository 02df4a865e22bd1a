"""Seeded problems, and ways to cut them into Dask arrays."""

from itertools import pairwise
from uuid import uuid4

import dask.array as da
import numpy as np
from scipy import sparse

from talweg import LinearClassifier, LinearRegressor
from talweg.losses import resolve


def in_blocks(array, edges=(0.1, 0.1, 0.55), is_known=True):
    """Cut at these shares of the rows. By default the blocks are uneven, and one is empty."""
    cuts = [0, *(round(edge * array.shape[0]) for edge in edges), array.shape[0]]
    pieces = [array[first:last] for first, last in pairwise(cuts)]
    name, rest = f"blocks-{uuid4().hex}", array.shape[1:]
    chunks = (tuple(piece.shape[0] if is_known else np.nan for piece in pieces), *((size,) for size in rest))
    graph = {(name, k, *(0 for _ in rest)): piece for k, piece in enumerate(pieces)}
    return da.Array(graph, name, chunks, meta=array[:0, :0] if sparse.issparse(array) else array[:0])


def make(loss="squared", n=300, p=12, density=1.0, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(0.3, 1, (n, p)) * (rng.random((n, p)) < density)
    truth = rng.normal(size=(p, classes)) * (np.arange(p) < 40)[:, None] / np.sqrt(min(p, 40) * density)
    scores = X @ truth
    if resolve(loss).classifies:
        y = np.array(list("abcdefg"))[(2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    elif loss in ("poisson", "tweedie", "gamma"):
        y = rng.gamma(2, np.exp(scores[:, 0] / 2)) if loss == "gamma" else rng.poisson(np.exp(scores[:, 0] / 2))
    else:
        y = 3 + scores[:, 0] + rng.normal(size=n)
    return X if density == 1 else sparse.csr_array(X), y


def estimator(loss="squared", **options):
    return (LinearClassifier if resolve(loss).classifies else LinearRegressor)(loss, **options)


def assert_same(model, expected, rtol=1e-5):
    """Of two fits of a small problem, which are both finished far beyond their tolerance."""
    np.testing.assert_allclose(model.alpha_, expected.alpha_, rtol=1e-7)
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=0, atol=rtol * abs(expected.coef_).max())
    np.testing.assert_allclose(model.intercept_, expected.intercept_, rtol=rtol, atol=rtol)
    assert model.gap_ <= model.tol
    assert model.gap_kind_ == expected.gap_kind_
