"""Data frames, against arrays that are encoded by hand."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import talweg
from talweg import LinearRegressor, fit_path
from talweg.linear.frames import encode
from talweg.penalties import L1, GroupLasso, SparseGroupLasso

RNG = np.random.default_rng(0)
COLUMNS = {
    "age": RNG.normal(40, 10, 90),
    "region": RNG.choice(["west", "east", "north"], 90).tolist(),
    "urban": RNG.random(90) < 0.5,
    "fuel": RNG.choice(["petrol", "diesel"], 90).tolist(),
}
NAMES = ["age", "region=east", "region=north", "region=west", "urban", "fuel=diesel", "fuel=petrol"]
ARRAY = np.column_stack(
    [
        np.array(COLUMNS[name]) == level if level else COLUMNS[name]
        for name, _, level in (n.partition("=") for n in NAMES)
    ]
)
Y = ARRAY @ [0.1, 2, 0, -1, 1, 0.5, 0] + RNG.normal(size=90)

libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
SPELLINGS = {
    "pandas": pd.DataFrame(COLUMNS),
    "objects": pd.DataFrame(COLUMNS).astype(object),
    "nullable": pd.DataFrame(COLUMNS, index=np.arange(90)[::-1]).convert_dtypes(),
    "category": pd.DataFrame(COLUMNS).astype({"region": pd.CategoricalDtype(["west", "unused", "north", "east"])}),
    "sparse": pd.DataFrame(COLUMNS).astype({"urban": pd.SparseDtype(bool)}),
    "filled": pd.DataFrame(COLUMNS).astype({"urban": pd.SparseDtype(bool, True), "age": pd.SparseDtype(float)}),
    "polars": pl.DataFrame(COLUMNS),
    "enum": pl.DataFrame(COLUMNS).cast(
        {"region": pl.Enum(["west", "unused", "north", "east"]), "fuel": pl.Categorical}
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_model_of_the_array(spelling):
    model, twin = (LinearRegressor(alpha=0.02, l1_ratio=0.5).fit(X, Y) for X in (SPELLINGS[spelling], ARRAY))
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (list(COLUMNS), 4)
    assert model.coef_names_.tolist() == NAMES
    assert_allclose(model.coef_, twin.coef_, atol=1e-8)
    for other in SPELLINGS.values():
        assert_allclose(model.predict(other), twin.predict(ARRAY))
        assert_allclose(model.predict(other[5:6]), twin.predict(ARRAY[5:6]))


@libraries
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearClassifier", {"l1_ratio": 0.5}),
        ("LinearRegressorCV", {"l1_ratio": 0.5, "alphas": 3, "scoring": "explained_variance"}),
        ("LinearClassifierCV", {"l1_ratio": 0.5, "alphas": 3}),
        ("Ridge", {}),
        ("LogisticRegressionCV", {"Cs": 2}),
    ],
)
def test_other_estimators(make, name, options):
    y = Y if "Regressor" in name or name == "Ridge" else np.where(Y > 5, "yes", "no")
    model = getattr(talweg, name)(**options).fit(make(COLUMNS), make({"y": y})["y"])
    twin = getattr(talweg, name)(**options).fit(ARRAY, y)
    assert_allclose(model.coef_, twin.coef_, atol=1e-7)
    assert model.score(make(COLUMNS), y) == pytest.approx(twin.score(ARRAY, y))


@libraries
def test_path(make):
    path, twin = (fit_path(X, Y, l1_ratio=0.5, alphas=4) for X in (make(COLUMNS), ARRAY))
    assert (path.coef_names.tolist(), twin.coef_names) == (NAMES, None)
    assert_allclose(path.model(-1).predict(make(COLUMNS)), twin.model(-1).predict(ARRAY))


@libraries
def test_an_unseen_level_is_refused_or_has_no_effect(make):
    model = LinearRegressor().fit(SPELLINGS["category"], Y)
    new = make(COLUMNS | {"region": ["unused", *COLUMNS["region"][1:]]})
    with pytest.raises(ValueError, match=r"'region' has levels that were not seen in training: 'unused'"):
        model.predict(new)
    expected = ARRAY.copy()
    expected[0, 1:4] = 0
    assert_allclose(model.set_params(handle_unknown="ignore").predict(new), expected @ model.coef_ + model.intercept_)
    with pytest.raises(ValueError, match="'region' has changed its type"):
        model.predict(make(COLUMNS | {"region": np.arange(90)}))


@libraries
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (dict(reversed(COLUMNS.items())), "same order"),
        ({name: COLUMNS[name] for name in ("age", "region", "urban")}, "missing:\n- fuel"),
        (COLUMNS | {"extra": Y}, "unseen at fit time:\n- extra"),
        (COLUMNS | {"age": COLUMNS["fuel"]}, "'age' are categorical"),
        ({name: values[:0] for name, values in COLUMNS.items()}, "X is empty"),
    ],
)
def test_other_columns_are_refused(make, columns, message):
    with pytest.raises(ValueError, match=message):
        LinearRegressor().fit(make(COLUMNS), Y).predict(make(columns))


def test_unnamed_columns_are_checked_too():
    model = LinearRegressor().fit(frame := pd.DataFrame(ARRAY), Y)
    assert not hasattr(model, "feature_names_in_")
    assert_allclose(model.predict(frame), model.predict(ARRAY))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@libraries
@pytest.mark.parametrize("only_numbers", [False, True])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("age", np.nan, "NaN"), ("age", None, "missing value"), ("age", np.inf, "infinity"), ("urban", None, "row 7")],
)
def test_missing_numbers_are_named(make, only_numbers, name, value, message):
    clean = {name: COLUMNS[name] for name in ("age", "urban")} if only_numbers else COLUMNS
    values = clean[name].tolist()
    values[7] = value
    for call in (lambda X: LinearRegressor().fit(X, Y), LinearRegressor().fit(make(clean), Y).predict):
        with pytest.raises(ValueError, match=f"'{name}'.*{message}"):
            call(make(clean | {name: values}))


@libraries
def test_a_missing_level_is_not_an_unknown_one(make):
    model, holed = LinearRegressor(handle_unknown="ignore"), make(COLUMNS | {"fuel": [*COLUMNS["fuel"][1:], None]})
    for call in (lambda X: model.fit(X, Y), model.fit(make(COLUMNS), Y).predict):
        with pytest.raises(ValueError, match=r"'fuel' of X has a missing value.*row 89"):
            call(holed)


def test_frames_and_arrays_do_not_mix_in_silence():
    with pytest.raises(ValueError, match="must be a data frame too"):
        LinearRegressor().fit(pd.DataFrame(COLUMNS), Y).predict(ARRAY)
    numeric = pd.DataFrame(ARRAY, columns=NAMES)
    model = LinearRegressor().fit(numeric, Y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_allclose(model.predict(ARRAY), model.predict(numeric))
    model.fit(ARRAY, Y)
    assert not hasattr(model, "feature_names_in_")
    assert not hasattr(model, "coef_names_")
    with pytest.warns(UserWarning, match="fitted without feature names"), pytest.raises(ValueError, match="categoric"):
        model.predict(numeric.astype({"urban": "category"}))


def test_levels_that_are_numbers_or_intervals():
    frame = pd.DataFrame({"size": pd.Categorical(np.resize([10, 2], 90)), "band": pd.cut(COLUMNS["age"], [0, 40, 100])})
    model = LinearRegressor().fit(frame, Y)
    assert model.coef_names_.tolist() == ["size=2", "size=10", "band=(0, 40]", "band=(40, 100]"]
    assert_array_equal(model.predict(frame.astype({"size": float})), model.predict(frame))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"day": pd.date_range("2020", periods=90)}), "'day' of X has the type Datetime"),
        (pd.DataFrame({"mixed": [1.5, "a"] * 45}), "'mixed' of X must hold numbers"),
        (pd.DataFrame({"root": Y * 1j}), "Complex data"),
        (pl.DataFrame({"pair": [[1, 2]] * 90}), "'pair' of X has the type List"),
        (pd.DataFrame(ARRAY[:, :2], columns=["a", "a"]), "unique column names"),
        (pd.DataFrame(index=range(90)), "X is empty"),
        (pl.LazyFrame(COLUMNS), "collect it"),
    ],
)
def test_unusable_frames(X, message):
    with pytest.raises(ValueError, match=message):
        LinearRegressor().fit(X, Y)


@pytest.mark.parametrize(
    ("on_frame", "on_array"),
    [
        ({"penalty_factor": [0, 2, 1, 3]}, {"penalty_factor": [0, 2, 2, 2, 1, 3, 3]}),
        ({"penalty_factor": np.arange(7)}, {"penalty_factor": np.arange(7)}),
        ({"penalty_factor": {"region": 2, "region=west": 0}}, {"penalty_factor": [1, 2, 2, 0, 1, 1, 1]}),
        ({"penalty_factor": pd.Series({"fuel": 3, "age": 0})}, {"penalty_factor": [0, 1, 1, 1, 1, 3, 3]}),
        ({"lower": {"region": 0}, "upper": 0.5}, {"lower": [-9, 0, 0, 0, -9, -9, -9], "upper": 0.5}),
        ({"penalty": L1(weights=[0, 2, 1, 3])}, {"penalty": L1(weights=[0, 2, 2, 2, 1, 3, 3])}),
        ({"penalty": GroupLasso(list(COLUMNS))}, {"penalty": GroupLasso([0, 1, 1, 1, 2, 3, 3])}),
        (
            {"penalty": SparseGroupLasso([[1], [0, 2, 3]], weights=[1, 3])},
            {"penalty": SparseGroupLasso([1, 0, 0, 0, 1, 1, 1], weights=[1, 3])},
        ),
        (
            {"penalty": GroupLasso({"fuel": "car", "age": "driver", "urban": "place", "region": "place"})},
            {"penalty": GroupLasso([0, 1, 1, 1, 1, 2, 2])},
        ),
    ],
)
def test_settings_for_each_column_or_by_name(on_frame, on_array):
    model = LinearRegressor(alpha=0.1, l1_ratio=0.5, **on_frame).fit(pl.DataFrame(COLUMNS), Y)
    assert_allclose(model.coef_, LinearRegressor(alpha=0.1, l1_ratio=0.5, **on_array).fit(ARRAY, Y).coef_, atol=1e-7)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (SPELLINGS["pandas"], {"lower": {"agee": 0}}, "lower names 'agee'"),
        (SPELLINGS["pandas"], {"upper": [1, 2]}, "upper has 2 entries, but X has 4 columns, which become 7"),
        (SPELLINGS["pandas"], {"penalty": GroupLasso({"age": 1})}, "no entry for the column 'region'"),
        (SPELLINGS["pandas"], {"handle_unknown": "warn"}, "handle_unknown must be"),
        (ARRAY, {"lower": {"age": 0}}, "only if X is a data frame"),
    ],
)
def test_bad_settings(X, options, message):
    with pytest.raises(ValueError, match=message):
        LinearRegressor(**options).fit(X, Y)


@libraries
def test_many_levels_stay_sparse(make):
    frame = make({"id": [f"n{k % 10_000}" for k in range(20_000)], "x": np.arange(20_000.0)})
    tracemalloc.start()
    X, _ = encode(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7
    assert sparse.issparse(X)
    assert_array_equal(X.sum(axis=0), [*[2] * 10_000, frame["x"].sum()])
