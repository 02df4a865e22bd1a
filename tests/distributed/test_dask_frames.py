"""Dask's series and data frames: taken as y, weights and offsets, and refused as X."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_problems import assert_same, estimator, in_blocks, make
from numpy.testing import assert_allclose, assert_array_equal

import talweg

X, labels = make("logistic", classes=3)
numbers = np.arange(300) % 3


def series(values, dtype=None):
    """Its partitions are not the blocks of X."""
    return dd.from_pandas(pd.Series(values, dtype=dtype), npartitions=4)


@pytest.mark.parametrize(
    ("y", "dtype"),
    [(labels, "string"), (labels, "category"), (numbers, "Int64"), (numbers, "category"), (numbers > 0, "boolean")],
    ids=["string", "category", "Int64", "category of numbers", "boolean"],
)
def test_labels_and_weights(y, dtype):
    weights, given = 1 + np.arange(300) % 4, (in_blocks(X), series(y, dtype))
    expected = estimator("logistic").fit(X, y, weights)
    model = estimator("logistic").fit(*given, series(weights, "Float64"))
    assert_same(model, expected)
    assert_array_equal(model.predict(given[0]).compute(), expected.predict(X))
    assert model.score(*given, series(weights)) == pytest.approx(expected.score(X, y, weights))


@pytest.mark.parametrize(
    "model", [estimator(), talweg.LinearRegressorCV(alphas=2, cv=2), talweg.Ridge()], ids=["plain", "cv", "familiar"]
)
def test_columns_of_one_filtered_frame(model):
    X, y = make()
    kept = np.arange(300) >= 120  # which empties a partition
    frame = dd.from_pandas(pd.DataFrame(X).rename(columns=str).assign(y=y, w=(numbers + 1) * kept), npartitions=3)
    frame = frame[frame["w"] > 0]
    expected = model.fit(X[kept], y[kept], numbers[kept] + 1).coef_
    for given in (frame.drop(columns=["y", "w"]).to_dask_array(), X[kept]):
        assert_allclose(model.fit(given, frame["y"], frame["w"]).coef_, expected, atol=1e-6)


def test_a_frame_of_offsets():
    offset = np.random.default_rng(0).normal(size=(300, 3))
    frame = dd.from_pandas(pd.DataFrame(offset), npartitions=2)
    model = estimator("logistic").fit(in_blocks(X), labels, offset=frame)
    assert_same(model, estimator("logistic").fit(X, labels, offset=offset))
    assert_allclose(model.predict_proba(in_blocks(X), frame).compute(), model.predict_proba(X, offset))


@pytest.mark.parametrize(
    ("loss", "name", "values", "dtype"),
    [
        ("squared", "y", numbers, "Int64"),
        ("squared", "y", numbers > 0, "boolean"),
        ("squared", "sample_weight", numbers, "Float64"),
        ("logistic", "y", labels, "string"),
        ("logistic", "y", labels, "category"),
        ("logistic", "y", numbers > 0, "boolean"),
    ],
)
def test_a_missing_value_is_named(loss, name, values, dtype):
    spoilt = series([*values[:-1].tolist(), None], dtype)
    with pytest.raises(ValueError, match=f"{name} (contains NaN|has missing)"):
        estimator(loss).fit(in_blocks(X), **{"y": numbers, name: spoilt})


@pytest.mark.parametrize("kind", ["DataFrame", "Series"])
def test_refused_as_x(kind):
    given = dd.from_pandas(pd.DataFrame(X), npartitions=2) if kind == "DataFrame" else series(X[:, 0])
    fitted = estimator().fit(X, numbers)
    for call in (estimator().fit, talweg.LinearRegressorCV().fit, talweg.Lasso().fit, talweg.fit_path, fitted.score):
        with pytest.raises(ValueError, match=f"X is a Dask {kind}"):
            call(given, series(numbers))
