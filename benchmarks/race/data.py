"""Generated data sets, and the user's own files."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

import talweg
from talweg.datasets import make_one_hot_regression, make_sparse_regression


def make_standardised(n_samples, n_features):
    """Dense columns, each correlated with its neighbour. Up to a hundred matter, each less than the last."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, n_features))
    X += 0.3 * np.roll(X, 1, axis=1)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    informative = X[:, :300:3]
    signal = informative @ (rng.choice([-1, 1], informative.shape[1]) / np.sqrt(np.arange(informative.shape[1]) + 1))
    return X, signal + rng.normal(scale=signal.std() / 2, size=n_samples)


GENERATED = {
    "tiny": lambda: make_standardised(100, 10),
    "tall": lambda: make_standardised(10_000, 300),
    "wide": lambda: make_standardised(100, 5000),
    "small-text": lambda: make_sparse_regression(20_000, 20_000, n_words=50, n_informative=500),
    "text": lambda: make_sparse_regression(25_000, 200_000),
    "one-hot": make_one_hot_regression,
}


@cache
def load(source):
    """X by rows and y, from a generated set's name, an .npz file or a LIBSVM file.

    An .npz file holds y, and either X or a CSR matrix's data, indices, indptr and shape. If a file's name starts with
    "text", its values are counts and become tf-idf; if it starts with "dense", its columns are standardised.
    """
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import scale

    path = Path(source)
    if source in GENERATED:
        X, y = GENERATED[source]()[:2]
    elif path.suffix == ".npz":
        stored = np.load(path)
        parts = (stored[name] for name in ("data", "indices", "indptr"))
        X, y = stored["X"] if "X" in stored else sparse.csr_array(tuple(parts), stored["shape"]), stored["y"]
    else:
        X, y = talweg.io.read_libsvm(path)
    X, kind = X.astype(float, copy=False), "" if source in GENERATED else path.name
    if not sparse.issparse(X):
        return np.ascontiguousarray(scale(X[:, X.std(axis=0) > 0]) if kind.startswith("dense") else X), y.astype(float)
    X = sparse.csr_array(TfidfTransformer().fit_transform(X) if kind.startswith("text") else X)
    X.indices, X.indptr = X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int32, copy=False)  # for peers
    return X, y.astype(float)
