"""Cross-validation, against a loop that fits each alpha to each fold's own rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import LARGE, dense, layouts, storages, text, uneven_weights
from scipy import sparse
from scipy.special import xlogy
from sklearn import metrics
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, StratifiedKFold, TimeSeriesSplit

from talweg import LinearClassifier, LinearClassifierCV, LinearRegressor, LinearRegressorCV, fit_path
from talweg.linear import scoring, validation
from talweg.losses import Loss
from talweg.penalties import GroupLasso


class LogCosh(Loss):
    def value(self, y, z):
        return np.logaddexp(z - y, y - z) - np.log(2)

    def derivative(self, y, z):
        return np.tanh(z - y)


LOSSES = {
    "squared": lambda y, z: (y - z) ** 2 / 2,
    "huber": lambda y, z: np.where(abs(y - z) < 1.35, (y - z) ** 2 / 2, 1.35 * (abs(y - z) - 1.35 / 2)),
    "quantile": lambda y, z: abs(y - z) / 2,
    "poisson": lambda y, z: np.exp(z) - y + xlogy(y, y) - y * z,
    "gamma": lambda y, z: y / np.exp(z) - 1 - np.log(y) + z,
    "tweedie": lambda y, z: 2 * (y * np.exp(-z / 2) + np.exp(z / 2)) - 4 * np.sqrt(y),
    LogCosh(): lambda y, z: np.log(np.cosh(y - z)),
    "logistic": lambda y, z: np.logaddexp(0, -y * z),
    "hinge": lambda y, z: np.maximum(0, 1 - y * z),
    "squared_hinge": lambda y, z: np.maximum(0, 1 - y * z) ** 2,
}
OF_CLASSES = ("logistic", "hinge", "squared_hinge")
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(np.arange(60)))


def data(loss="squared", n_classes=2):
    """X, y, weights and an offset."""
    (X, y), rng = dense(), np.random.default_rng(2)
    if loss in OF_CLASSES:
        y = np.array([*"abcd"])[np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))]
    elif loss in ("poisson", "gamma", "tweedie"):
        y = np.exp(y / 2) if loss == "gamma" else rng.poisson(np.exp(y / 2))
    return X, y, rng.uniform(0.2, 3, 60), rng.normal(0, 0.3, (60, n_classes) if n_classes > 2 else 60)


def searcher(loss="squared", **options):
    kind = LinearClassifierCV if loss in OF_CLASSES else LinearRegressorCV
    return kind(loss, **{"alphas": 4, "cv": FOLDS, **options})


def mean_loss(model, X, y, weights, offset):
    z, loss = X @ model.coef_.T + model.intercept_, LOSSES[model.loss]
    z = z + (0 if offset is None else offset.reshape(z.shape))
    if model.loss not in OF_CLASSES:
        return np.average(loss(y, z), weights=weights)
    is_own = y[:, None] == model.classes_[-z.shape[1] :]
    if model.loss == "logistic" and z.shape[1] > 1:
        return np.average(np.log(np.exp(z).sum(axis=1)) - z[is_own], weights=weights)
    return np.average(loss(2.0 * is_own - 1, z).sum(axis=1), weights=weights)


def single(search, alpha, **changes):
    model = LinearClassifier() if search.loss in OF_CLASSES else LinearRegressor()
    shared = {name: value for name, value in search.get_params().items() if name in model.get_params()}
    return model.set_params(**shared | changes, alpha=alpha)


def by_hand(search, X, y, weights=None, offset=None, folds=FOLDS, score=lambda *held_out: -mean_loss(*held_out)):
    def rows(which):
        return [None if part is None else part[which] for part in (X, y, weights, offset)]

    return np.array(
        [[score(single(search, a).fit(*rows(train)), *rows(test)) for train, test in folds] for a in search.alphas_]
    )


@pytest.mark.parametrize(("loss", "n_classes"), [*((loss, 2) for loss in LOSSES), *((loss, 3) for loss in OF_CLASSES)])
def test_every_loss_with_weights_and_an_offset(loss, n_classes):
    X, y, weights, offset = arguments = data(loss, n_classes)
    search = searcher(loss, l1_ratio=0.5).fit(*arguments)
    expected = by_hand(search, *arguments)
    assert_allclose(search.scores_, expected, rtol=1e-5)
    assert search.alpha_ == search.alphas_[expected.mean(axis=1).argmax()]
    assert_array_equal(search.coef_, single(search, search.alpha_).fit(*arguments).coef_)
    assert search.gap_ <= 1e-6
    path = fit_path(X, y, loss=loss, l1_ratio=0.5, alphas=4, sample_weight=weights, offset=offset)
    assert_allclose(search.alphas_, path.alphas)
    with pytest.raises(ValueError, match="fitted with an offset"):
        search.predict(X)


@layouts
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0},
        {"standardize": True},
        {"penalty_factor": [0, 1, 2, 1, 1, 1, 0, 1], "lower": 0},
        {"penalty": GroupLasso(np.arange(8) // 2), "fit_intercept": False},
        {"alphas": [0, 1, 0.1]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_settings_reach_the_folds(store, options):
    X, y = dense()
    search = searcher(**options).fit(store(X), y)
    assert_allclose(search.scores_, by_hand(search, X, y), rtol=1e-6)


@storages
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("size", [1e3, 1e12])
def test_scales_come_from_the_training_rows_alone(store, l1_ratio, size):
    X, y = dense()
    X[FOLDS[0][1][0], 0] = size  # held out, so it must not shrink the penalty of its column
    search = searcher(standardize=True, l1_ratio=l1_ratio, alphas=[1, 0.1], cv=FOLDS[:1]).fit(store(X), y)
    assert_allclose(search.scores_, by_hand(search, X, y, folds=FOLDS[:1]), rtol=1e-6)


@storages
@pytest.mark.parametrize("loss", ["squared", "poisson", "logistic"])
@pytest.mark.parametrize("heavy", [False, True], ids=["uneven", "5 rows weighted 200"])
def test_weights_are_repeats(store, loss, heavy):
    X, y, *_ = data(loss)
    weights, groups = np.where(np.arange(60) < 5, 200, 1) if heavy else uneven_weights(60), np.arange(60) % 3

    def fit(rows, weights=None):
        folds = [(np.flatnonzero(groups[rows] != k), np.flatnonzero(groups[rows] == k)) for k in range(3)]
        return searcher(loss, cv=folds, standardize=True, tol=1e-12).fit(store(X[rows]), y[rows], weights)

    weighted, repeated = fit(np.arange(60), weights), fit(np.arange(60).repeat(weights))
    for name in ("alphas_", "scores_", "alpha_", "coef_"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("loss", ["squared", "gamma", "logistic"])
def test_weight_zero_is_dropping_the_row_even_when_the_folds_are_dealt(loss):
    X, y, *_ = data(loss)
    kept = uneven_weights(60) > 0
    X[~kept], y[~kept] = 1e6, "z" if loss == "logistic" else -1
    weighted, dropped = searcher(loss, cv=3).fit(X, y, kept), searcher(loss, cv=3).fit(X[kept], y[kept])
    for name in ("alphas_", "scores_", "coef_"):
        assert_allclose(getattr(weighted, name), getattr(dropped, name), rtol=1e-6, atol=1e-8)


def test_class_weights_count_in_the_fits_and_the_loss():
    X, y, *_ = data("logistic")
    by_class = searcher("logistic", class_weight={"a": 4}).fit(X, y)
    assert_allclose(by_class.scores_, searcher("logistic").fit(X, y, np.where(y == "a", 4, 1)).scores_)


@pytest.mark.parametrize(
    ("loss", "n_classes", "name"),
    [
        *(("squared", 2, name) for name in ("r2", "neg_root_mean_squared_error", "explained_variance")),
        *(("poisson", 2, f"neg_mean_{name}") for name in ("squared_error", "absolute_error", "poisson_deviance")),
        ("gamma", 2, "neg_mean_gamma_deviance"),
        *(("logistic", 2, name) for name in ("roc_auc", "accuracy", "neg_log_loss", "balanced_accuracy")),
        *(("logistic", 3, name) for name in ("accuracy", "neg_log_loss", "roc_auc_ovr")),
        ("squared_hinge", 2, "roc_auc"),
    ],
)
def test_named_scorers(loss, n_classes, name):
    X, y, weights, _ = data(loss, n_classes)
    X = X.round()[:, :3]  # so that scores tie
    search, scorer = searcher(loss, scoring=name).fit(X, y, weights), metrics.get_scorer(name)
    expected = by_hand(search, X, y, weights, score=lambda model, X, y, w, _: scorer(model, X, y, sample_weight=w))
    assert_allclose(search.scores_, expected, rtol=1e-6, atol=1e-9)


def test_a_scorer_gets_the_offset_and_a_whole_model():
    def scorer(model, X, y, sample_weight):
        assert_allclose(model.predict(X[:2], offset=np.zeros(2)), np.exp(X[:2] @ model.coef_ + model.intercept_))
        return -np.average(abs(y - model.predict(X)), weights=sample_weight) - np.count_nonzero(model.coef_)

    def twin(model, X, y, weights, offset):
        return -np.average(abs(y - model.predict(X, offset)), weights=weights) - np.count_nonzero(model.coef_)

    search = searcher("poisson", scoring=scorer).fit(*data("poisson"))
    assert_allclose(search.scores_, by_hand(search, *data("poisson"), score=twin), rtol=1e-6)


@pytest.mark.parametrize(
    "cv",
    [TimeSeriesSplit(3), ShuffleSplit(2, random_state=0), LeaveOneOut(), [(np.arange(60) // 2, np.arange(60) >= 30)]],
    ids=["time", "shuffle", "one", "repeats and a mask"],
)
def test_any_splitter(cv):
    X, y = dense()
    search = searcher(cv=cv, alphas=2).fit(X, y)
    assert_allclose(search.scores_, by_hand(search, X, y, folds=cv if type(cv) is list else list(cv.split(X))), 1e-6)


def test_a_count_of_folds_respects_classes_and_groups():
    X, y, *_ = data("logistic")
    groups = np.arange(60) % 7
    for given, splitter in ((None, StratifiedKFold(3)), (groups, GroupKFold(3))):
        search = searcher("logistic", cv=3).fit(X, y, groups=given)
        assert_array_equal(search.scores_, searcher("logistic", cv=splitter).fit(X, y, groups=given).scores_)
        assert_allclose(search.scores_, by_hand(search, X, y, folds=list(splitter.split(X, y, given))), rtol=1e-6)


def test_l1_ratios_and_the_two_rules():
    X, y = dense()
    ratios = [0, 1, 0.5]
    best, simplest = (searcher(l1_ratio=ratios, alphas=30, rule=rule).fit(X, y) for rule in ("min", "1se"))
    alone = [searcher(l1_ratio=ratio, alphas=30).fit(X, y) for ratio in ratios]
    assert_array_equal(best.scores_, [search.scores_ for search in alone])
    winner = max(alone, key=lambda search: search.scores_.mean(axis=1).max())
    means, errors = winner.scores_.mean(axis=1), winner.scores_.std(axis=1, ddof=1) / np.sqrt(3)
    assert best.l1_ratio_ == simplest.l1_ratio_ == winner.l1_ratio
    assert best.alpha_ == simplest.alpha_min_ == winner.alphas_[means.argmax()]
    assert simplest.alpha_ == best.alpha_1se_ == winner.alphas_[means >= means.max() - errors[means.argmax()]].max()
    assert simplest.alpha_ > best.alpha_
    assert_array_equal(simplest.coef_, single(winner, simplest.alpha_).fit(X, y).coef_)


def test_the_units_of_y_change_no_choice():
    X, y = dense()
    usual, tiny = (searcher(alphas=20, rule="1se").fit(X, y * scale) for scale in (1, 1e-100))
    assert_allclose([tiny.alpha_, tiny.alpha_min_], np.array([usual.alpha_, usual.alpha_min_]) * 1e-100)
    assert_allclose(tiny.score_errors_, usual.score_errors_ * 1e-200)
    for scale in (1e-200, 1e200):
        with pytest.raises(ValueError, match="scale"):
            searcher().fit(X, y * scale)


def test_classes_with_fewer_rows_than_folds_are_dealt_out():
    X, y = dense()[0][:9], np.resize([*"abc"], 9)
    assert np.isfinite(searcher("logistic", cv=5).fit(X, y).scores_).all()
    with pytest.raises(ValueError, match="roc_auc_ovr"):
        searcher("logistic", cv=3, scoring="roc_auc").fit(X, y)


def test_a_non_convex_choice_is_the_point_on_the_path():
    X, y = dense(shape=(60, 40), correlation=0.8)
    search = searcher(penalty="mcp", alphas=15, standardize=True).fit(X, y)
    path = fit_path(X, y, penalty="mcp", alphas=search.alphas_, standardize=True)
    assert_allclose(search.coef_, path.coefs.toarray()[search.alphas_ == search.alpha_][0], atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_do_not_depend_on_the_batches(monkeypatch, n_classes):
    X, y, *rest = data("logistic", n_classes)
    whole = searcher("logistic", alphas=20).fit(sparse.csr_array(X), y, *rest)
    monkeypatch.setattr(scoring, "_BATCH_NUMBERS", 200)
    assert_allclose(searcher("logistic", alphas=20).fit(sparse.csr_array(X), y, *rest).scores_, whole.scores_)


def test_a_dense_path_may_be_fitted_in_stretches(monkeypatch):
    whole = searcher(l1_ratio=0, alphas=7).fit(*data())
    monkeypatch.setattr(validation, "_MOST_DENSE_COEFFICIENTS", 24)
    assert_allclose(searcher(l1_ratio=0, alphas=7).fit(*data()).scores_, whole.scores_)


def test_wide_sparse_data():
    X, y = text("logistic")
    search = searcher("logistic", cv=(folds := list(KFold(2).split(X))), alphas=3, tol=1e-10).fit(X, y)
    assert_allclose(search.scores_, by_hand(search, X, y, folds=folds), rtol=1e-4)


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fold_that_cannot_train_on_a_class_is_scored_on_the_others(loss, n_classes):
    X, y, *_ = data(loss, n_classes)
    (train, test), *others = FOLDS
    y[test[:2]] = "B"
    with pytest.warns(UserWarning, match=r"Fold 0 is scored without its rows of the classes \['B'\]") as caught:
        search = searcher(loss).fit(X, y)
    assert caught[0].filename == __file__
    assert_allclose(search.scores_, by_hand(search, X, y, folds=[(train, test[2:]), *others]), rtol=1e-5)
    assert len(search.classes_) == n_classes + 1


@pytest.mark.parametrize(("loss", "cause"), [("logistic", "only one class"), ("poisson", "y is zero")])
def test_a_fold_with_nothing_to_learn_is_left_out(loss, cause):
    X, y = dense()[0], np.isin(np.arange(60), FOLDS[1][1][:8])
    with pytest.warns(UserWarning, match=f"Fold 1 is left out.*{cause}"):
        search = searcher(loss).fit(X, y)
    assert np.isnan(search.scores_[:, 1]).all()
    assert_allclose(search.mean_scores_, by_hand(search, X, y, folds=FOLDS[::2]).mean(axis=1), rtol=1e-6)
    with pytest.raises(ValueError, match=f"No fold can be used.*{cause}"):
        searcher(loss, cv=FOLDS[1:2]).fit(X, y)


@pytest.mark.parametrize(("name", "n_classes"), [("roc_auc", 2), ("roc_auc_ovr", 3)])
def test_a_fold_whose_score_is_undefined_is_left_out(name, n_classes):
    X, y, *_ = data("logistic", n_classes)
    y[FOLDS[2][1]] = "a"
    with pytest.warns(UserWarning, match="Fold 2 is left out: the score is not defined"):
        search = searcher("logistic", scoring=name).fit(X, y)
    assert_allclose(search.mean_scores_, search.scores_[:, :2].mean(axis=1))
    assert np.isfinite(search.mean_scores_).all()


def test_one_warning_covers_every_fit_that_stops_short():
    with pytest.warns(ConvergenceWarning, match="of the 9 fits") as caught:
        searcher("logistic", cv=2, max_iter=1).fit(*dense("logistic", LARGE))
    assert [warning.filename for warning in caught] == [__file__]


def test_progress(capsys):
    searcher().fit(*dense())
    assert capsys.readouterr() == ("", "")
    searcher(progress=True, l1_ratio=[0.5, 1]).fit(*dense())
    assert "24/24" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "best"}, "rule must be"),
        ({"l1_ratio": []}, "l1_ratio must be"),
        ({"l1_ratio": [0.5, 2]}, "l1_ratio must be"),
        ({"alphas": []}, "alphas must be"),
        ({"cv": 1}, "at least one train/test split"),
        ({"cv": 61}, "greater than the number of samples"),
        ({"cv": "five"}, "cv"),
        ({"cv": iter([])}, "no folds"),
        ({"cv": [([0, 1], [60])]}, "indices of the 60 rows"),
        ({"cv": [([0, 1], [])]}, "none to score"),
        ({"cv": np.arange(60) % 3}, "PredefinedSplit"),
        ({"scoring": "roc_auc"}, "needs probabilities"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"scoring": "best"}, "scoring must be"),
        ({"scoring": ["r2"]}, "scoring must be"),
        ({"scoring": metrics.r2_score}, "make_scorer"),
        ({"scoring": lambda model, X, y: 0}, "must take sample_weight"),
        ({"scoring": lambda *_, **__: np.nan}, "score is not defined"),
        ({"loss": "logistic"}, "belongs to LinearClassifier"),
    ],
)
def test_bad_parameters_leave_the_last_fit(options, message):
    X, y, weights, _ = data()
    search = searcher().fit(X, y)
    before = search.predict(X)
    with pytest.raises(ValueError, match=message):
        search.set_params(**options).fit(X, -y, weights)
    assert_array_equal(search.predict(X), before)
