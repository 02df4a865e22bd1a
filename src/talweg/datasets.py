"""Seeded problems with the structure of real sparse data, for examples, tests and benchmarks.

For two classes, compare y with a threshold: ``y > np.median(y)``.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector, check_count, check_number

__all__ = ["make_one_hot_regression", "make_sparse_regression"]


def make_sparse_regression(
    n_samples: int = 50_000,
    n_features: int = 500_000,
    *,
    n_words: int = 220,
    n_informative: int = 2000,
    noise: float = 0.5,
    seed: int = 0,
) -> tuple[Any, Vector, Vector]:
    """A problem like tf-idf text: a few columns are nearly full, and most hold a handful of entries or none.

    The defaults give about 10 million non-zeros.

    Parameters
    ----------
    n_samples, n_features : int
    n_words : int
        How many words each row draws, by Zipf's law. Repeats share an entry.
    n_informative : int
        How many words, drawn by the same law, get a true coefficient. Repeats share one.
    noise : float
        The standard deviation of the noise in y, over that of the signal.
    seed : int

    Returns
    -------
    X : scipy.sparse.csr_array of shape (n_samples, n_features)
        Non-negative, with rows of unit length.
    y : ndarray of shape (n_samples,)
    coef : ndarray of shape (n_features,)
        The true coefficients.
    """
    n_samples, n_features = check_count(n_samples, "n_samples"), check_count(n_features, "n_features")
    n_words, n_informative = check_count(n_words, "n_words"), check_count(n_informative, "n_informative")
    rng = np.random.default_rng(seed)
    vocabulary = rng.permutation(n_features).astype(np.int32)  # frequent words are not neighbours in memory
    X = _count(vocabulary[_zipf(rng, n_features, (n_samples, n_words))], n_features)
    X.data *= 1 + np.log((1 + n_samples) / (1 + np.bincount(X.indices)))[X.indices]
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))

    coef = np.zeros(n_features)
    informative = np.unique(vocabulary[_zipf(rng, n_features, (n_informative,))])
    coef[informative] = rng.normal(size=len(informative))
    return X, _add_noise(rng, X @ coef, noise), coef


def make_one_hot_regression(
    n_samples: int = 200_000,
    levels: Sequence[int] = (12, 24, 100, 300),
    *,
    noise: float = 0.5,
    seed: int = 0,
) -> tuple[Any, Vector, Vector]:
    """Indicators of categorical factors, and of the pair of levels of each factor and the next.

    The pairs nest in the factors, so the columns are linearly dependent and the problem is ill-conditioned.

    Parameters
    ----------
    n_samples : int
    levels : sequence of int
        How many levels each factor has. Their frequencies follow Zipf's law.
    noise, seed
        As for `make_sparse_regression`.

    Returns
    -------
    X : scipy.sparse.csr_array of zeros and ones
    y : ndarray of shape (n_samples,)
    coef : ndarray of shape (n_features,)
        The true coefficients, of which about a tenth are not zero.
    """
    n_samples, sizes = check_count(n_samples, "n_samples"), [check_count(size, "Each of the levels") for size in levels]
    if not sizes:
        raise ValueError("levels must list at least one factor")
    rng = np.random.default_rng(seed)
    codes = [_zipf(rng, size, (n_samples,)) for size in sizes]
    for k in range(len(levels) - 1):
        codes.append(codes[k] * sizes[k + 1] + codes[k + 1])
        sizes.append(sizes[k] * sizes[k + 1])
    starts = np.cumsum([0, *sizes])
    X = _count(np.column_stack(codes) + starts[:-1], int(starts[-1]))
    coef = rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < 0.1)
    return X, _add_noise(rng, X @ coef, noise), coef


def _zipf(rng: np.random.Generator, count: int, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Ranks below `count`, with chances close to 1 / (rank + offset), by inverting their distribution."""
    offset = 10  # as in real text, the commonest few are about as common as each other
    ranks = offset * np.expm1(rng.uniform(0, np.log1p(count / offset), shape))
    return np.minimum(ranks.astype(np.int64), count - 1)


def _count(columns: NDArray[np.integer[Any]], n_features: int) -> Any:
    """A CSR array of how often each row names each column."""
    index = np.int32 if max(columns.size, n_features) < 2**31 else np.int64
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=index)
    indices = np.sort(columns.astype(index, copy=False)).ravel()
    X = sparse.csr_array((np.ones(columns.size), indices, starts), shape=(len(columns), n_features))
    X.sum_duplicates()
    return X


def _add_noise(rng: np.random.Generator, signal: Vector, noise: float) -> Vector:
    return signal + rng.normal(scale=check_number(noise, "noise") * signal.std(), size=len(signal))
