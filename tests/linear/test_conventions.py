"""Every estimator behaves as scikit-learn expects: by itself, in a pipeline and in a parallel search."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from problems import dense
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import talweg

ESTIMATORS = [
    talweg.LinearRegressor(),
    talweg.LinearClassifier(),
    talweg.LinearRegressorCV(alphas=4),
    talweg.LinearClassifierCV(alphas=4),
    talweg.Lasso(),
    talweg.ElasticNet(),
    talweg.Ridge(),
    talweg.LogisticRegression(),
    talweg.LinearSVC(),
    talweg.LassoCV(alphas=4),
    talweg.ElasticNetCV(alphas=4),
    talweg.LogisticRegressionCV(Cs=[0.1, 10]),
]
VARIANTS = [
    talweg.LinearRegressor(l1_ratio=0),
    talweg.LinearRegressor("poisson"),
    talweg.LinearClassifier(l1_ratio=0),
    talweg.LinearClassifier("hinge"),
]
estimators = pytest.mark.parametrize("model", ESTIMATORS, ids=lambda model: type(model).__name__)


@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:Fold ")  # some checks have very few rows
@parametrize_with_checks([*ESTIMATORS, *VARIANTS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@estimators
def test_feature_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


@estimators
def test_pipeline_in_a_parallel_search(model):
    X, y = dense("logistic" if is_classifier(model) else "squared")
    pipeline = make_pipeline(StandardScaler(), clone(model))
    key = f"{pipeline.steps[-1][0]}__fit_intercept"
    search = GridSearchCV(pipeline, {key: [True, False]}, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    serial = [cross_val_score(pipeline.set_params(**{key: flag}), X, y, cv=2).mean() for flag in (True, False)]
    assert_allclose(search.cv_results_["mean_test_score"], serial)


def test_metadata_routing_carries_offsets_and_groups():
    X, y = dense()
    offset, groups = np.linspace(-3, 3, len(y)), np.arange(len(y)) % 6
    with sklearn.config_context(enable_metadata_routing=True):
        model = talweg.LinearRegressorCV(alphas=4, cv=GroupKFold(3))
        model.set_fit_request(offset=True, groups=True).set_score_request(offset=True)
        scores = cross_val_score(model, X, y, cv=KFold(2), params={"offset": offset, "groups": groups})
    model.fit(X[30:], y[30:], offset=offset[30:], groups=groups[30:])
    assert scores[0] == pytest.approx(r2_score(y[:30], model.predict(X[:30], offset[:30])))
