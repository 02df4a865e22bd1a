"""How each library is asked to solve a problem, as its own documentation advises.

A solver takes (problem, tol, threads) and returns an `Answer`. An entrant lists the words of `tasks` that it knows,
and its solver raises `Unsupported` for the combinations of them that it cannot state.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse

from .answers import Answer, answer, ladder_to, require
from .glmnet import glmnet
from .problems import by_columns
from .tasks import CONCAVITY, GROUP_SIZE, HUBER_DELTA, QUANTILE, TWEEDIE_POWER

MANY = 10**6  # iterations


def warm_path(model, X, p, parameter="alpha", value=float, **options):
    coefs, intercepts = [], []
    for alpha in p.alphas:
        setattr(model, parameter, value(alpha))
        model.fit(X, p.y, **options)
        coefs.append(model.coef_.flatten())
        intercepts.append(np.copy(model.intercept_))
    return Answer(coefs, intercepts)


def talweg(p, tol, threads):
    import talweg

    if p.has("familiar"):
        return sklearn(p, tol or 1e-6, threads, library="talweg")
    loss = {"multinomial": "logistic", "quantile": talweg.losses.Quantile(QUANTILE)}.get(p.task.loss, p.task.loss)
    options = {"loss": loss, "l1_ratio": p.task.l1_ratio, "n_threads": threads} | ({"tol": tol} if tol else {})
    options |= {"fit_intercept": not p.has("no-intercept"), "standardize": p.has("standardize")}
    options |= {"penalty_factor": p.factors if p.has("factors") else None, "lower": 0 if p.has("positive") else None}
    if p.task.penalty in CONCAVITY:
        options["penalty"] = p.task.penalty
    elif "group" in p.task.penalty:
        options["penalty"] = getattr(talweg.penalties, "GroupLasso" if p.has("group") else "SparseGroupLasso")(p.groups)
    kind = "LinearClassifier" if loss in ("logistic", "hinge", "squared_hinge") else "LinearRegressor"
    if p.has("cv"):
        model = getattr(talweg, kind + "CV")(alphas=p.alphas, cv=p.folds, **options).fit(p.X, p.y)
        return answer(model, model.alpha_)
    if p.has("path"):
        path = talweg.fit_path(p.X, p.y, alphas=p.alphas, **options)
        return Answer(path.coefs, path.intercepts)
    model = getattr(talweg, kind)(alpha=p.alphas[0], **options)
    return answer(model.fit(p.frame if p.has("frame") else p.X, p.y, sample_weight=p.weights, offset=p.offset))


def sklearn_squared(lm, p, tol, is_ours):
    X, n, is_dense = p.X, len(p.y), not sparse.issparse(p.X)
    if p.has("none"):
        return answer(lm.LinearRegression(tol=tol).fit(X, p.y))
    if p.has("l2"):
        return answer(lm.Ridge(alpha=n * p.alphas[0], tol=tol).fit(X, p.y))
    kind = "Lasso" if p.has("l1") else "ElasticNet"
    options = {"tol": tol, "max_iter": MANY} | ({} if p.has("l1") else {"l1_ratio": p.task.l1_ratio})
    if p.has("cv"):
        model = getattr(lm, kind + "CV")(alphas=p.alphas, cv=p.folds, **options).fit(X, p.y)
        return answer(model, model.alpha_)
    if p.has("path") and is_dense:
        means = X.mean(axis=0)
        coefs = getattr(lm, kind).path(X - means, p.y - p.y.mean(), alphas=p.alphas, **{"l1_ratio": 1} | options)[1].T
        return Answer(coefs, p.y.mean() - coefs @ means)
    gram = is_dense and n > X.shape[1]
    model = getattr(lm, kind)(p.alphas[0], warm_start=True, precompute=gram, positive=p.has("positive"), **options)
    if p.has("standardize"):
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler(with_mean=False)
        model.fit(scaler.fit_transform(X), p.y)
        return Answer([model.coef_ / scaler.scale_], [model.intercept_])
    if p.has("frame"):
        from sklearn.preprocessing import OneHotEncoder

        categories = OneHotEncoder().fit_transform(p.frame.select_dtypes("category"))
        X = sparse.hstack([sparse.csr_matrix(p.frame.select_dtypes("number")), categories])
    return warm_path(model, X if is_ours else by_columns(X), p, sample_weight=p.weights)


def sklearn(p, tol, threads, solver=None, library="sklearn.linear_model"):
    lm, is_ours, n = import_module(library), library == "talweg", len(p.y)
    if p.has("squared"):
        return sklearn_squared(lm, p, tol, is_ours)
    if "hinge" in p.task.loss:
        model = (lm if is_ours else import_module("sklearn.svm")).LinearSVC(p.task.penalty, p.task.loss, tol=tol)
        model.C, model.fit_intercept, model.max_iter = 1 / (n * p.alphas[0]), False, MANY
        return answer(model.fit(p.X, p.y))
    if p.has("quantile"):
        return answer(lm.QuantileRegressor(quantile=QUANTILE, alpha=p.alphas[0]).fit(p.X, p.y))
    require(solver != "newton-cholesky" or p.X.shape[1] <= 2000)  # it forms a dense Hessian
    options = {"solver": solver or ("saga" if p.task.l1_ratio else "lbfgs"), "tol": tol, "max_iter": MANY}
    if p.task.loss in ("poisson", "gamma", "tweedie"):
        require(p.has("l2"))
        power = {"poisson": 1, "gamma": 2, "tweedie": TWEEDIE_POWER}[p.task.loss]
        return answer(lm.TweedieRegressor(power=power, alpha=p.alphas[0], link="log", **options).fit(p.X, p.y))
    if p.has("cv"):
        options |= {"Cs": 1 / (n * p.alphas), "l1_ratios": [p.task.l1_ratio], "scoring": "neg_log_loss"}
        model = lm.LogisticRegressionCV(cv=p.folds, **options).fit(p.X, p.y)
        return answer(model, 1 / (n * np.ravel(model.C_)[0]))
    model = lm.LogisticRegression(l1_ratio=p.task.l1_ratio, warm_start=True, **options)
    return warm_path(model, p.X, p, "C", lambda alpha: 1 / (n * alpha) if alpha else np.inf)


def celer(p, tol, threads):
    import celer

    X, options = by_columns(p.X), {"l1_ratio": p.task.l1_ratio, "tol": tol, "max_iter": 1000}
    return warm_path(celer.ElasticNet(warm_start=True, positive=p.has("positive"), **options), X, p)


def skglm(p, tol, threads):
    import skglm
    from skglm import datafits, penalties, solvers

    X, alpha = by_columns(p.X), p.alphas[0]
    options = {"tol": tol, "max_iter": 1000, "fit_intercept": not p.has("no-intercept")}
    datafit, penalty, solver = datafits.Quadratic(), penalties.L1_plus_L2(alpha, p.task.l1_ratio), solvers.AndersonCD
    if p.has("poisson"):
        datafit, solver = datafits.Poisson(), solvers.ProxNewton
    elif p.has("huber"):
        datafit = datafits.Huber(HUBER_DELTA)
    elif p.task.penalty in CONCAVITY:
        penalty = (penalties.MCPenalty if p.has("mcp") else penalties.SCAD)(alpha, CONCAVITY[p.task.penalty])
    elif p.has("sparse-group"):
        sizes = np.bincount(p.groups)
        layout = np.append(0, sizes.cumsum()).astype(np.int32), np.arange(X.shape[1], dtype=np.int32)
        penalty = penalties.WeightedL1GroupL2(alpha, np.sqrt(sizes) / 2, np.full(X.shape[1], 0.5), *layout)
        datafit, solver = datafits.QuadraticGroup(*layout), partial(solvers.GroupBCD, ws_strategy="fixpoint")
    else:
        kind = skglm.ElasticNet if p.has("squared") else skglm.SparseLogisticRegression
        return warm_path(kind(l1_ratio=p.task.l1_ratio, warm_start=True, **options), X, p)
    return answer(skglm.GeneralizedLinearEstimator(datafit, penalty, solver(**options)).fit(X, p.y))


def glum(p, tol, threads):
    from glum import GeneralizedLinearRegressor as Regressor

    require(p.X.shape[1] <= 5000)  # it forms a dense Hessian
    names = {"squared": "normal", "logistic": "binomial", "tweedie": f"tweedie({TWEEDIE_POWER})"}
    X, y = p.frame if p.has("frame") else p.X, (p.y > 0) * 1.0 if p.has("logistic") else p.y
    options = {"family": names.get(p.task.loss, p.task.loss), "l1_ratio": p.task.l1_ratio, "gradient_tol": tol}
    if p.has("path"):
        model = Regressor(alpha=list(p.alphas), alpha_search=True, max_iter=1000, **options).fit(X, y)
        return Answer(model.coef_path_, model.intercept_path_)
    model = Regressor(alpha=p.alphas[0], scale_predictors=p.has("standardize"), max_iter=1000, **options)
    return answer(model.fit(X, y, sample_weight=p.weights, offset=p.offset))


def liblinear(p, tol, threads):
    from liblinear import liblinearutil

    kinds = {"logistic l2": 0, "squared_hinge l2": 1, "hinge l2": 3, "squared_hinge l1": 5, "logistic l1": 6}
    width, has_intercept = p.X.shape[1], not p.has("no-intercept")
    flags = f"-q -s {kinds[f'{p.task.loss} {p.task.penalty}']} -c {1 / (len(p.y) * p.alphas[0])} -e {tol}"
    flags += " -B 1 -R" * has_intercept + f" -m {threads}" * (threads > 1)
    model = liblinearutil.train(p.y, sparse.csr_matrix(p.X), flags)
    w = np.ctypeslib.as_array(model.w, (width + has_intercept,)) * model.get_labels()[0]
    return Answer([w[:width]], w[-1:] * has_intercept)


def cyanure(p, tol, threads):
    from cyanure import estimators

    alpha, ratio = p.alphas[0], p.task.l1_ratio
    options = {"lambda_1": alpha * (ratio or 1), "lambda_2": alpha * (1 - ratio) * (ratio > 0), "fit_intercept": True}
    options |= {"penalty": p.task.penalty.replace("enet", "elasticnet"), "tol": tol, "n_threads": threads}
    kind = estimators.Regression if p.has("squared") else partial(estimators.Classifier, loss="logistic")
    return answer(kind(verbose=False, max_iter=10**4, **options).fit(p.X, p.y))


def snapml(p, tol, threads):
    import snapml

    model = snapml.SupportVectorMachine(regularizer=len(p.y) * p.alphas[0], tol=tol, max_iter=MANY, n_jobs=threads)
    return Answer([np.ravel(model.fit(p.X, p.y).coef_)], [0.0])


def adelie(p, tol, threads, is_direct=False):
    import adelie as ad

    X = by_columns(p.X)
    X = (ad.matrix.sparse if sparse.issparse(X) else ad.matrix.dense)(X, n_threads=threads)
    family = {"squared": ad.glm.gaussian, "logistic": ad.glm.binomial, "poisson": ad.glm.poisson}[p.task.loss]
    state = ad.grpnet(
        X, family((p.y > 0) * 1.0 if p.has("logistic") else p.y, weights=p.weights),
        groups=np.arange(0, X.shape[1], GROUP_SIZE) if p.has("group") else None, penalty=p.factors, offsets=p.offset,
        alpha=p.task.l1_ratio, lmda_path=p.alphas if is_direct else ladder_to(p), tol=tol, irls_tol=tol,
        early_exit=False, progress_bar=False, n_threads=threads, max_iters=10 * MANY,
    )  # fmt: skip
    return Answer(state.betas[-len(p.alphas) :], state.intercepts[-len(p.alphas) :])


@dataclass(frozen=True)
class Entrant:
    solve: Callable
    module: str
    loosest: float  # where its ladder of tolerances starts
    words: str | None  # None is all of them
    is_threaded: bool = True

    def knows(self, task):
        return self.words is None or task.needs <= set(self.words.split())


ADELIE = "squared logistic poisson l1 enet group weights offset factors"
GLMNET = "squared logistic poisson multinomial l1 enet l2 weights offset factors positive standardize"
NEWTON = "logistic multinomial l2 none path cv familiar"
SKLEARN = f"{NEWTON} squared quantile poisson gamma tweedie hinge squared_hinge no-intercept l1 enet weights positive"
SKGLM = "squared logistic poisson huber l1 enet mcp scad sparse-group no-intercept path"
GLUM = "squared logistic poisson gamma tweedie l1 enet l2 none weights offset standardize frame path"

# Likely winners come first, as each finisher shortens the time that the rest are given. A "/direct" entrant is a path
# solver that is asked for the one alpha, not led to it along a path.
ENTRANTS = {
    "talweg": Entrant(talweg, "talweg", 1e-2, None),
    "liblinear": Entrant(liblinear, "liblinear", 1e-1, "logistic hinge squared_hinge l1 l2 no-intercept"),
    "adelie/direct": Entrant(partial(adelie, is_direct=True), "adelie", 1e-4, ADELIE),
    "glmnet/direct": Entrant(partial(glmnet, is_direct=True), "glmnet", 1e-4, GLMNET, is_threaded=False),
    "glmnet": Entrant(glmnet, "glmnet", 1e-4, f"{GLMNET} path cv", is_threaded=False),
    "adelie": Entrant(adelie, "adelie", 1e-4, f"{ADELIE} path"),
    "scikit-learn": Entrant(sklearn, "sklearn", 1e-1, f"{SKLEARN} standardize float32 frame"),
    "scikit-learn/newton-cg": Entrant(partial(sklearn, solver="newton-cg"), "sklearn", 1e-2, NEWTON),
    "scikit-learn/cholesky": Entrant(
        partial(sklearn, solver="newton-cholesky"), "sklearn", 1e-2, f"{NEWTON} poisson gamma tweedie"
    ),
    "celer": Entrant(celer, "celer", 1e-2, "squared l1 enet positive float32 path"),  # its logistic has no intercept
    "skglm": Entrant(skglm, "skglm", 1e-3, SKGLM),
    "glum": Entrant(glum, "glum", 1e-2, GLUM),
    "cyanure": Entrant(cyanure, "cyanure", 1e-1, "squared logistic l1 enet l2"),
    "snapml": Entrant(snapml, "snapml", 1e-1, "hinge l2 no-intercept"),  # its others penalise the intercept
}
