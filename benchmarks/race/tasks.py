"""What is asked of a data set. Every task minimises  mean(loss(y, X @ w + b)) + alpha * penalty(w),  with b free."""

from dataclasses import dataclass
from functools import cached_property

HUBER_DELTA = 1.35
QUANTILE = 0.8
TWEEDIE_POWER = 1.5
GROUP_SIZE = 5
CONCAVITY = {"mcp": 3.0, "scad": 3.7}
FOLDS = 5


@dataclass(frozen=True)
class Task:
    loss: str
    penalty: str = "l1"  # or enet, l2, none, mcp, scad, group, sparse-group
    extras: str = ""  # words that an entrant must know to take part
    depth: float = 100  # the last alpha is the least that zeroes w, over this; with l2, it is scikit-learn's C

    @cached_property
    def needs(self):
        return {self.loss, self.penalty, *self.extras.split()}

    @property
    def l1_ratio(self):
        return {"enet": 0.5, "l2": 0.0, "none": 0.0}.get(self.penalty, 1.0)


TASKS = {
    "lasso": Task("squared"),
    "lasso-deep": Task("squared", depth=1000),
    "enet": Task("squared", "enet"),
    "ridge": Task("squared", "l2", depth=1),
    "least-squares": Task("squared", "none"),
    "logistic-l1": Task("logistic"),
    "logistic-enet": Task("logistic", "enet"),
    "logistic-l2": Task("logistic", "l2", depth=10),
    "logistic-plain": Task("logistic", "none"),
    "multinomial-l1": Task("multinomial", depth=20),
    "multinomial-l2": Task("multinomial", "l2", depth=1),
    # LIBLINEAR, which scikit-learn also calls, would penalise the intercept.
    "svm": Task("hinge", "l2", "no-intercept", depth=1),
    "squared-hinge-l2": Task("squared_hinge", "l2", "no-intercept", depth=1),
    "squared-hinge-l1": Task("squared_hinge", "l1", "no-intercept", depth=20),
    "huber": Task("huber"),
    "quantile": Task("quantile", depth=10),
    "poisson-enet": Task("poisson", "enet"),
    "poisson-l2": Task("poisson", "l2", depth=1),
    "gamma-l2": Task("gamma", "l2", depth=1),
    "tweedie-l2": Task("tweedie", "l2", depth=1),
    "mcp": Task("squared", "mcp", depth=20),
    "scad": Task("squared", "scad", depth=20),
    "group-lasso": Task("squared", "group", depth=20),
    "sparse-group-lasso": Task("squared", "sparse-group", "no-intercept", depth=20),  # skglm fails with one
    "weights": Task("squared", extras="weights"),
    "offset": Task("poisson", "enet", "offset"),
    "penalty-factors": Task("squared", extras="factors"),
    "non-negative": Task("squared", extras="positive"),
    "standardize": Task("squared", extras="standardize", depth=10),
    "float32": Task("squared", extras="float32"),
    "frame": Task("squared", extras="frame"),
    "lasso-path": Task("squared", extras="path"),
    "logistic-path": Task("logistic", extras="path"),
    "lasso-cv": Task("squared", extras="path cv", depth=20),
    "logistic-cv": Task("logistic", extras="path cv", depth=20),
    # The same call, with only the import changed.
    "Lasso": Task("squared", extras="familiar"),
    "ElasticNet": Task("squared", "enet", "familiar"),
    "Ridge": Task("squared", "l2", "familiar", depth=1),
    "LogisticRegression": Task("logistic", "l2", "familiar", depth=1),
    "LinearSVC": Task("squared_hinge", "l2", "familiar no-intercept", depth=1),
    "LassoCV": Task("squared", extras="familiar path cv", depth=20),
    "ElasticNetCV": Task("squared", "enet", "familiar path cv", depth=20),
    "LogisticRegressionCV": Task("logistic", "l2", "familiar path cv", depth=10),
}
