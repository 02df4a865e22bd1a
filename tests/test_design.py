"""Every form of X gives the same fit, is left as it was, and is refused if it is unsound."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import LARGE, assert_same_model, dense, estimator, layouts, losses, penalties, sizes, uneven_weights
from reference import assert_certified
from scipy import sparse

from talweg import LinearRegressor, fit_path


def arrays_of(X):
    return [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]


def read_only(X):
    for array in arrays_of(X):
        array.flags.writeable = False
    return X


def with_indices(X, dtype):
    X.indices, X.indptr = X.indices.astype(dtype), X.indptr.astype(dtype)
    return X


def unsorted(X):
    lines = np.repeat(np.arange(len(X.indptr) - 1), np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(0).random(X.nnz), lines))
    return type(X)((X.data[order], X.indices[order], X.indptr), shape=X.shape)


def duplicated(X):
    return type(X)((np.outer(X.data, [2, -1]).ravel(), X.indices.repeat(2), 2 * X.indptr), shape=X.shape)


def with_spare_room(X):
    X.data, X.indices = np.append(X.data, np.nan), np.append(X.indices, np.int64(-1))
    return X


def with_stored_zeros(X):
    full = sparse.csr_array(np.ones(X.shape))
    full.data[:] = X.ravel()
    return full


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "object": lambda X: X.astype(object),
    "read-only": lambda X: read_only(X.copy()),
    "stored-zeros": with_stored_zeros,
    "coo-duplicated": lambda X: duplicated(sparse.csr_array(X)).tocoo(),
}
for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia"):
    FORMS |= {f"{name}_{kind}": getattr(sparse, f"{name}_{kind}") for kind in ("array", "matrix")}
for name, change in {
    "int32": lambda X: with_indices(X, np.int32),
    "int64": lambda X: with_indices(X, np.int64),
    "read-only": read_only,
    "unsorted": unsorted,
    "duplicated": duplicated,
    "unsorted-duplicated": lambda X: unsorted(duplicated(X)),
    "spare-room": with_spare_room,
}.items():
    FORMS[f"csr-{name}"] = lambda X, change=change: change(sparse.csr_array(X))
    FORMS[f"csc-{name}"] = lambda X, change=change: change(sparse.csc_array(X))


def state(X):
    """What the caller could see change, without the flags that SciPy caches."""
    if sparse.issparse(X) and X.format in ("csr", "csc"):
        return [(array.dtype, array.tobytes()) for array in arrays_of(X)]
    return pickle.dumps(X)


@losses
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("form", FORMS)
def test_form_gives_the_same_fit_and_is_unchanged(form, loss, l1_ratio):
    X, y = dense(loss)
    given, weights = FORMS[form](X.copy()), uneven_weights(len(y)).astype(float)
    before = state(given)
    model = estimator(loss, l1_ratio=l1_ratio).fit(given, read_only(y), read_only(weights))
    assert_certified(model, X, y, weights)
    assert_allclose(model.predict(given), model.predict(X), atol=1e-12)
    assert state(given) == before


@sizes
@layouts
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.longdouble, np.int8, np.uint8, np.int32, np.int64, bool])
def test_dtype(dtype, store, shape, l1_ratio):
    X, y = dense(shape=shape)
    X = abs(20 * X).astype(dtype)
    assert_certified(LinearRegressor(l1_ratio=l1_ratio).fit(store(X), y), X, y)


@pytest.mark.parametrize("form", ["csr", "coo"])
def test_duplicates_do_not_overflow_their_dtype(form):
    X, y = dense()
    X = sparse.csr_array(100 * (X > 0), dtype=np.int8)
    twice = sparse.csr_array((X.data.repeat(2), X.indices.repeat(2), 2 * X.indptr), shape=X.shape).asformat(form)
    assert_certified(LinearRegressor().fit(twice, y), 2.0 * X.toarray(), y)


def test_memory_map(tmp_path):
    X, y = dense(shape=LARGE)
    np.save(tmp_path / "X.npy", X)
    assert_same_model(LinearRegressor().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y), LinearRegressor().fit(X, y))


@losses
@penalties
@layouts
def test_columns_that_need_new_units_are_changed_in_a_copy(loss, l1_ratio, store):
    X, y = dense(loss)
    X[:, 0] += 1e9
    X = store(X)
    before = state(X)
    estimator(loss, alpha=0.01, l1_ratio=l1_ratio).fit(X, y)
    assert state(X) == before


def scattered(shape, count):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.normal(size=count), [rng.integers(side, size=count) for side in shape]), shape=shape)
    return X, rng.normal(size=shape[0])


@losses
@penalties
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_sparse_is_never_made_dense(form, loss, l1_ratio):
    X, y = scattered((200_000, 500_000), 2000)  # 800 GB if dense
    y = y > 0 if loss == "logistic" else y
    model = estimator(loss, l1_ratio=l1_ratio).fit(X.asformat(form), y)
    assert_certified(model, X, y)
    assert model.predict(X.asformat(form)).shape == y.shape


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.01, 1), (0.01, 0), (0, 0)])
def test_arrays_of_a_small_wide_fit_are_smaller_than_dense_x(alpha, l1_ratio):
    X, y = scattered((100, 4000), 5000)
    model = LinearRegressor(alpha=alpha, l1_ratio=l1_ratio).fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100 * 4000


def assert_refused(X, message):
    y = dense()[1]
    for call in (LinearRegressor().fit, fit_path, lambda X, y: LinearRegressor().fit(*dense()).predict(X)):
        with pytest.raises(ValueError, match=message):
            call(X, y)


@layouts
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("place", [(0, 0), (31, 5), (-1, -1)])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_non_finite_x(value, message, place, dtype, store):
    X = dense()[0].astype(dtype)
    X[place] = value
    assert_refused(store(X), f"X contains {message}")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(60), "2D"),
        (np.ones((60, 2, 2)), "2D"),
        (None, "2D"),
        (np.ones((0, 8)), "0 sample"),
        (np.ones((60, 0)), "0 feature"),
        (sparse.csr_array((0, 8)), "0 sample"),
        (sparse.csc_array((60, 0)), "0 feature"),
        (sparse.csr_array((60, 2**31)), "limit"),
        ([[1, 2], [3]], "rectangular"),
        (np.full((60, 8), "a"), "numbers"),
        (np.full((60, 8), 1j), "Complex"),
        (sparse.csr_array(np.full((60, 8), 1j)), "Complex"),
        (np.ma.masked_equal(np.eye(60, 8), 1), "masked"),
    ],
)
def test_unusable_x(X, message):
    assert_refused(X, message)


def put(index, value):
    def change(array):
        array[index] = value
        return array

    return change


@pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("part", "corrupt"),
    [
        ("indices", put(0, -1)),
        ("indices", put(-1, 60)),
        ("indices", put(17, 2**31 - 1)),
        ("indices", lambda array: put(17, 2**32)(array.astype(np.int64))),
        ("indices", lambda array: array[:-1]),
        ("indices", lambda array: array.astype(float)),
        ("indptr", put(0, 1)),
        ("indptr", put(3, -5)),
        ("indptr", put(3, 10**6)),
        ("indptr", put(-1, 10**6)),
        ("indptr", lambda array: array[:-1]),
        ("data", lambda array: array[:-1]),
        ("data", lambda array: array[:, None]),
    ],
)
def test_corrupt_index_arrays(part, corrupt, dtype, store):
    X = with_indices(store(dense()[0]), dtype)
    setattr(X, part, corrupt(getattr(X, part)))
    assert_refused(X, "corrupt index arrays")


@pytest.mark.parametrize("value", [-1, 60])
@pytest.mark.parametrize("axis", [0, 1])
def test_corrupt_coordinates(axis, value):
    X = sparse.coo_array(dense()[0])
    X.coords[axis][5] = value
    assert_refused(X, "corrupt index arrays")
