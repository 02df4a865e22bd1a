"""Past a limit of size the refusal comes before any large allocation, and names the way out."""

import ctypes
import io
import mmap
import os
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import talweg


def assert_refused(message, function, *arguments, **settings):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            function(*arguments, **settings)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", ["csr", "coo"])
@pytest.mark.parametrize(
    "fit",
    [
        talweg.LinearRegressor().fit,
        talweg.LinearClassifierCV(cv=2).fit,
        talweg.Ridge().fit,
        talweg.SGDClassifier().fit,
        talweg.SGDRegressor().partial_fit,
        talweg.fit_path,
        talweg.objectives.LeastSquares,
    ],
)
def test_huge_feature_index_is_read_but_not_fitted(fit, layout):
    X, y = talweg.io.read_libsvm(io.BytesIO(b"1 1:1 1000000000000:2\n0 2:1\n1 1:2\n0 2:3\n"))
    assert X.shape == (4, 10**12)
    assert_refused("1000000000000 features.*drop or hash", fit, X.asformat(layout), y)


@pytest.mark.parametrize("method", ["newton", "bfgs"])
def test_square_matrix_for_a_million_variables(method):
    settings = {"jac": lambda x: 2 * x, "method": method}
    assert_refused("limit is 10000 variables.*lbfgs", talweg.minimize, lambda x: x @ x, np.ones(10**6), **settings)


def map_tiles(folder, name, tile, count, tail):
    """One array of `count` tiles and a tail. The tiles map the same file, so they take the memory of one."""
    files = [folder / f"{name}.{part}" for part in ("whole", "tile")]
    whole = np.memmap(files[0], tile.dtype, "w+", shape=count * tile.size + tail.size)
    whole[-tail.size :] = tail
    tile.tofile(files[1])
    map_fixed, libc = 0x10, ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    with files[1].open("rb") as file:
        for address in range(whole.ctypes.data, whole.ctypes.data + count * tile.nbytes, tile.nbytes):
            place = ctypes.c_void_p(address), ctypes.c_size_t(tile.nbytes)
            flags = mmap.PROT_READ, mmap.MAP_SHARED | map_fixed
            assert libc.mmap(*place, *flags, file.fileno(), ctypes.c_long(0)) == address
    for file in files:
        file.unlink()
    return whole


@pytest.mark.skipif(sys.platform != "linux" or not os.environ.get("TALWEG_HUGE"), reason="slow: set TALWEG_HUGE=1")
def test_more_than_two_billion_entries(tmp_path):
    """The tile's size does not divide 2³², and the rows past entry 2³¹ differ from it, so a wrapped offset shows."""
    rng, width, n_features = np.random.default_rng(0), 1024, 102_400

    def draw(n_rows):
        columns = 100 * np.arange(width) + rng.integers(100, size=(n_rows, width))
        values = rng.standard_normal(columns.size, np.float32)
        return sparse.csr_array((values, columns.ravel(), width * np.arange(n_rows + 1)), (n_rows, n_features))

    tile, tail = draw(10_000), draw(20_000)
    count = 2**31 // tile.nnz + 1
    n_rows = count * tile.shape[0] + tail.shape[0]
    X = sparse.csr_array((n_rows, n_features), dtype=np.float32)
    X.data = map_tiles(tmp_path, "data", tile.data, count, tail.data)
    X.indices = map_tiles(tmp_path, "indices", tile.indices.astype(np.int64), count, tail.indices)
    X.indptr = width * np.arange(n_rows + 1, dtype=np.int64)
    assert X.nnz - tail.nnz > 2**31

    def multiply(w):
        return np.append(np.tile(tile @ w, count), tail @ w)

    truth = np.zeros(n_features)
    truth[rng.choice(n_features, 10, replace=False)] = rng.choice([-1, 1], 10)
    y, alpha = multiply(truth) + 1 + rng.normal(0, 0.1, n_rows), 2e-3
    model = talweg.LinearRegressor(alpha=alpha).fit(X, y)
    np.testing.assert_array_equal(np.sign(model.coef_), truth)

    residual = y - multiply(model.coef_) - model.intercept_
    tiled, rest = np.split(residual, [count * tile.shape[0]])
    pull = (tile.T @ tiled.reshape(count, -1).sum(axis=0) + tail.T @ rest) / n_rows
    dual = residual / max(1, abs(pull).max() / alpha)
    objective = np.mean(residual**2) / 2 + alpha * abs(model.coef_).sum()
    assert abs(residual.mean()) < 1e-10
    assert objective - np.mean(dual * y - dual**2 / 2) <= 1e-6 * objective
    np.testing.assert_allclose(model.predict(X), y - residual, atol=1e-9)
