"""The forms that Dask input takes, what is refused, and lazy predictions."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask_problems import assert_same, estimator, in_blocks, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import DataConversionWarning

import talweg
from talweg import penalties

X, y = make(density=0.5)


def with_duplicates(block):
    halves = np.repeat(block.data / 2, 2), np.repeat(block.indices, 2).astype(np.int64), 2 * block.indptr
    return sparse.csr_array(halves, shape=block.shape)


def explosive(array):
    return array.map_blocks(lambda _: 1 / 0, meta=array._meta)


FORMS = {
    "unknown chunks": lambda: in_blocks(X, is_known=False),
    "filtered": lambda: da.from_array(np.vstack([X.toarray()] * 2), (70, -1))[da.arange(600, chunks=70) < 300],
    "dense, by columns too": lambda: da.from_array(X.toarray(), (70, 5)),
    "sparse, by columns too": lambda: da.from_array(sparse.csr_matrix(X), (70, 5), asarray=False),
    "csc": lambda: in_blocks(X.tocsc()),
    "coo": lambda: in_blocks(X).map_blocks(sparse.coo_array, meta=X),
    "duplicates": lambda: in_blocks(X).map_blocks(with_duplicates, meta=X),
    "fortran": lambda: in_blocks(np.asfortranarray(X.toarray())),
    "mixed": lambda: in_blocks(X).map_blocks(lambda block: block.toarray() if block.shape[0] < 50 else block, meta=X),
    "one block": lambda: in_blocks(X, ()),
    "many blocks": lambda: in_blocks(X, np.linspace(0, 1, 23)),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_x(form):
    before, expected = X.copy(), estimator().fit(X, y)
    model = estimator().fit(FORMS[form](), in_blocks(y, (0, 0.5, 0.5, 0.52, 1), is_known=False))
    assert_same(model, expected)
    assert_allclose(model.predict(FORMS[form]()).compute(), model.predict(X))
    assert (before != X).nnz == 0


@pytest.mark.parametrize("weights", [2.5, np.arange(300) % 3, list(np.arange(300) % 3), np.full(300, 1e307)], ids=type)
def test_numpy_weights_beside_a_dask_y(weights):
    options = {"l1_ratio": 0}  # whose default alpha depends on the sum of the weights
    assert_same(estimator(**options).fit(in_blocks(X), in_blocks(y), weights), estimator(**options).fit(X, y, weights))


def test_a_column_of_y():
    with pytest.warns(DataConversionWarning):
        assert_same(estimator().fit(in_blocks(X), in_blocks(y[:, None])), estimator().fit(X, y))


def test_threads_change_no_bit():
    expected = estimator(n_threads=2).fit(FORMS["many blocks"](), y)
    with dask.config.set(scheduler=None):
        assert_array_equal(estimator(n_threads=2).fit(FORMS["many blocks"](), y).coef_, expected.coef_)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (estimator("quantile"), "Quantile loss"),
        (estimator("hinge"), "Hinge loss"),
        (estimator(penalty="mcp"), "MCP penalty"),
        (estimator(penalty=penalties.GroupLasso(groups=np.arange(12) // 2)), "GroupLasso penalty"),
        (talweg.LinearRegressorCV("quantile"), "Quantile loss"),
        (talweg.SGDRegressor(), "cannot be fitted to Dask"),
    ],
)
def test_refused_by_name_before_any_work(model, name):
    with pytest.raises(ValueError, match=name):
        model.fit(explosive(in_blocks(X)), y)


@pytest.mark.parametrize(
    "model",
    [
        talweg.Lasso(0.05),
        talweg.Ridge(),
        talweg.ElasticNetCV(alphas=3, cv=2),
        talweg.LogisticRegression(),
        talweg.LogisticRegressionCV(Cs=[0.1, 1], cv=2),
        talweg.LinearSVC(class_weight="balanced"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_familiar_names(model):
    X, y = make("logistic" if is_classifier(model) else "squared", density=0.5, classes=3)
    weights = np.arange(300) % 3
    expected = model.fit(X, y, weights).coef_
    assert_allclose(model.fit(in_blocks(X), in_blocks(y), in_blocks(weights)).coef_, expected, atol=1e-5)


def spoilt(array, value):
    array = array.astype(type(value) if value is not None else object)
    array[200] = value
    return array


@pytest.mark.parametrize(
    ("loss", "changes", "message"),
    [
        ("squared", {"X": spoilt(X.toarray(), np.nan)}, "X contains NaN"),
        ("squared", {"X": y}, "2D array"),
        ("squared", {"X": X[:0], "y": y[:0]}, "X is empty"),
        ("squared", {"y": y[1:]}, "X has 300 rows, but y has 299"),
        ("squared", {"y": spoilt(y, np.inf)}, "y contains infinity"),
        ("squared", {"y": np.column_stack([y, y])}, "y should be a 1d array"),
        ("squared", {"sample_weight": spoilt(y**2, -1.0)}, "negative, but row 200"),
        ("squared", {"sample_weight": 0 * y}, "zero for every row"),
        ("squared", {"offset": spoilt(y, np.nan)}, "offset contains NaN"),
        ("squared", {"offset": np.column_stack([y, y])}, "offset should be a 1d array"),
        ("poisson", {"y": spoilt(y**2, -1.0)}, "needs y >= 0"),
        ("poisson", {"y": 0 * y}, "zero in every row"),
        ("logistic", {}, "y is continuous"),
        ("logistic", {"y": 0 * y}, "only one class"),
        ("logistic", {"y": spoilt(y > 3, None)}, "missing labels"),
        ("logistic", {"y": np.arange(300) % 3, "offset": y}, "a column for each"),
    ],
)
def test_bad_input(loss, changes, message):
    with pytest.raises(ValueError, match=message):
        estimator(loss).fit(**{name: in_blocks(array) for name, array in {"X": X, "y": y, **changes}.items()})


def test_blocks_of_different_widths():
    ragged = in_blocks(X).map_blocks(lambda block: block[:, : block.shape[0] // 5], meta=X)
    with pytest.raises(ValueError, match="same columns"):
        estimator().fit(ragged, y)


def test_an_objective_does_not_gather_x():
    with pytest.raises(ValueError, match="X is a Dask collection"):
        talweg.objectives.LeastSquares(explosive(in_blocks(X)), y)


def test_a_scorer_cannot_read_x():
    model = talweg.LinearRegressorCV(alphas=2, cv=2, scoring=lambda model, X, y: (X @ model.coef_).sum())
    with pytest.raises(ValueError, match="cannot read X"):
        model.fit(in_blocks(X), y)


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_predictions_are_lazy(classes, is_known):
    X, y = make("logistic", density=0.5, classes=classes)
    offset = np.random.default_rng(0).normal(size=(300, 3) if classes > 2 else 300)
    model, blocks = estimator("logistic").fit(X, y, offset=offset), in_blocks(X, is_known=is_known)
    for name in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        method = getattr(model, name)
        assert isinstance(method(explosive(blocks), in_blocks(offset, is_known=is_known)), da.Array)
        for given in (offset, in_blocks(offset, is_known=is_known), in_blocks(offset, (0.5,))):
            lazy, expected = method(blocks, given), method(X, offset)
            assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
            assert_array_equal(lazy.compute(), expected)
    assert model.score(blocks, in_blocks(y), offset=offset) == model.score(X, y, offset=offset)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(blocks)
    with pytest.raises(ValueError, match="expecting 12 features"):
        model.predict(in_blocks(X[:, :5]), offset)


def test_a_later_fit_leaves_a_lazy_prediction_alone():
    model = estimator().fit(X, y)
    lazy, expected = model.predict(in_blocks(X)), model.predict(X)
    model.fit(X, -y)
    assert_allclose(lazy.compute(), expected)


def test_dask_is_imported_only_for_dask_arrays(run_python):
    fit = "talweg.io; talweg.LinearRegressorCV(cv=2, alphas=2).fit(X := [[0], [1], [2], [4]], [0, 1, 2, 3]).predict(X)"
    light = "import talweg.distributed.sums, talweg.io.lazy; assert 'sklearn' not in sys.modules"
    run_python("-c", f"import sys; {light}; {fit}; assert 'dask' not in sys.modules")
