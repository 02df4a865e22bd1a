"""Saving, loading and pickling."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from problems import dense
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, RepeatedKFold

import talweg
from talweg.losses import Loss, Quantile
from talweg.penalties import SparseGroupLasso

VERSION_1 = Path(__file__).with_name("model-version-1.npz")
MODELS = [
    talweg.LinearRegressor(Quantile(0.8), l1_ratio=0.5, lower={"a": -np.inf, "kind": 0}, penalty_factor=np.ones(9)),
    talweg.LinearRegressor("huber", penalty=SparseGroupLasso(np.arange(9) // 3, l1_share=0.2)),
    talweg.LinearClassifier(class_weight={"low": 2}),
    talweg.LinearRegressorCV(alphas=3, l1_ratio=(0.5, 1), cv=RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)),
    talweg.LinearClassifierCV("squared_hinge", alphas=3, cv=list(KFold(2).split(range(60)))),
    talweg.Lasso(0.1),
    talweg.ElasticNet(0.1),
    talweg.Ridge(),
    talweg.LogisticRegression(),
    talweg.LinearSVC(),
    talweg.LassoCV(alphas=3),
    talweg.ElasticNetCV(alphas=3),
    talweg.LogisticRegressionCV(Cs=2),
]


class Doubled(Loss):
    def value(self, y, z):
        return (y - z) ** 2

    def derivative(self, y, z):
        return 2 * (z - y)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def reloaded(model, path):
    model.save(path)
    return talweg.load(str(path))


def rewrite(path, change=lambda header: None, **arrays):
    with np.load(VERSION_1) as archive:
        contents = dict(archive)
    change(header := json.loads(contents["header"].tobytes()))
    with open(path, "wb") as file:
        np.savez(file, **contents | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)} | arrays)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_round_trips(model, path):
    X, y = dense()
    X = pd.DataFrame(X, columns=[*"abcdefgh"]).assign(kind=pd.cut(X[:, 0], 2))
    y = (
        pd.Series(np.array(["low", "mid", "top"])[np.digitize(y, np.quantile(y, [0.3, 0.7]))])
        if is_classifier(model)
        else y
    )
    model = clone(model).fit(X, y)
    for copy in (reloaded(model, path), pickle.loads(pickle.dumps(model))):
        assert (type(copy), repr(copy), vars(copy).keys()) == (type(model), repr(model), vars(model).keys())
        assert_equal(*({name: value for name, value in vars(m).items() if name[-1] == "_"} for m in (copy, model)))
        assert_array_equal(copy.predict(X), model.predict(X), strict=True)
        assert_array_equal(copy.fit(X, y).coef_, model.coef_)
    assert os.listdir(path.parent) == ["model"]


def test_sparse_coefficients(path):
    X, y = dense("logistic")
    model = talweg.LinearClassifier().fit(X, y)
    expected = model.predict_proba(X)
    assert_array_equal(reloaded(model.sparsify(), path).predict_proba(X), expected)


def test_version_1_still_loads():
    """The file must never be written again: it stands for those that users have."""
    model = talweg.load(VERSION_1)
    new = pd.DataFrame({"age": [1.0, 3.0], "region": ["south", "north"]})
    assert_allclose(model.predict(new, offset=np.log([1, 2])), [1.505127, 1.8657165], rtol=1e-6)
    assert (model.loss, model.lower, model.cv.n_splits) == (talweg.losses.Tweedie(1.2), {"age": 0}, 2)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(new)


def test_code_is_left_out_unless_prediction_needs_it(path):
    X, y = dense()
    model = talweg.LinearRegressorCV(Doubled(), alphas=2, scoring=lambda model, X, y: model.score(X, y)).fit(X, y)
    copy = reloaded(model, path)
    assert_array_equal(copy.predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"loss must be.*Unsaved\(name='Doubled'\)"):
        copy.fit(X, y)
    linked = type("Linked", (Doubled,), {"predict": lambda self, z: 2 * z})
    subclass = type("LinearRegressor", (talweg.LinearRegressor,), {})
    for model in (talweg.LinearRegressor(linked()), subclass()):
        with pytest.raises(ValueError, match="pickle it instead"):
            model.fit(X, y).save(path)
    with pytest.raises(NotFittedError):
        talweg.Lasso().save(path)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def stop_midway(file, **_):
        file.write(b"PK")
        raise KeyboardInterrupt

    path.write_bytes(b"old")
    monkeypatch.setattr(np, "savez_compressed", stop_midway)
    with pytest.raises(KeyboardInterrupt):
        talweg.load(VERSION_1).save(path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"old", ["model"])


def test_errors_name_the_users_path(path):
    for call in (talweg.load, talweg.load(VERSION_1).save):
        with pytest.raises(FileNotFoundError, match="absent'"):
            call(path / "absent")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=2), "version 2 of the format"),
        (lambda header: header.update(format="other"), "its format is 'other'"),
        (lambda header: header.update({"class": "minimize"}), "not an estimator"),
        (lambda header: header["parameters"].update(cv={"new": "GridSearchCV", "with": {}}), "unknown kind"),
        (lambda header: header["state"].update(predict=1), "not a fitted attribute"),
        (lambda header: header["state"].pop("coef_"), "damaged"),
        (lambda header: header["state"].pop("loss_"), "damaged"),
        (lambda header: header["state"].update(intercept_=[1, 2]), "do not match"),
    ],
)
def test_other_headers_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        talweg.load(path)


def test_pickles_are_never_read(path):
    rewrite(path, array0=np.array([print], dtype=object))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        talweg.load(path)
    path.write_bytes(pickle.dumps(talweg.load(VERSION_1)))
    with pytest.raises(ValueError, match="not a saved talweg model"):
        talweg.load(path)


def test_damage_is_refused_or_harmless(path):
    whole, expected = VERSION_1.read_bytes(), talweg.load(VERSION_1).coef_
    for place in range(0, len(whole), 23):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert_array_equal(talweg.load(path).coef_, expected)
            except ValueError as error:
                assert "damaged" in str(error)
