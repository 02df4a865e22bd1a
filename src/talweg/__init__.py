"""Fast, certified solvers for large sparse regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from talweg import (
        calculus,
        cones,
        constraints,
        datasets,
        io,
        losses,
        objectives,
        penalties,
        plot,
        programs,
        solvers,
    )
    from talweg.calculus import check_gradient
    from talweg.linear.cv_estimators import LinearClassifierCV, LinearRegressorCV
    from talweg.linear.estimators import LinearClassifier, LinearRegressor
    from talweg.linear.familiar.classification import LinearSVC, LogisticRegression, LogisticRegressionCV
    from talweg.linear.familiar.regression import ElasticNet, ElasticNetCV, Lasso, LassoCV, Ridge
    from talweg.linear.path import Path, fit_path
    from talweg.linear.saving import load
    from talweg.linear.sgd import SGDClassifier, SGDRegressor
    from talweg.programs import Program, read_mps, solve_cone, solve_lp, solve_qp
    from talweg.solvers import minimize

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearClassifier",
    "LinearClassifierCV",
    "LinearRegressor",
    "LinearRegressorCV",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Path",
    "Program",
    "Ridge",
    "SGDClassifier",
    "SGDRegressor",
    "calculus",
    "check_gradient",
    "cones",
    "constraints",
    "datasets",
    "fit_path",
    "io",
    "load",
    "losses",
    "minimize",
    "objectives",
    "penalties",
    "plot",
    "programs",
    "read_mps",
    "solve_cone",
    "solve_lp",
    "solve_qp",
    "solvers",
]

# Each name is imported on first use, so that nobody waits for a dependency that they do not need.
_HOMES = {
    "ElasticNet": "linear.familiar.regression",
    "ElasticNetCV": "linear.familiar.regression",
    "Lasso": "linear.familiar.regression",
    "LassoCV": "linear.familiar.regression",
    "LinearClassifier": "linear.estimators",
    "LinearClassifierCV": "linear.cv_estimators",
    "LinearRegressor": "linear.estimators",
    "LinearRegressorCV": "linear.cv_estimators",
    "LinearSVC": "linear.familiar.classification",
    "LogisticRegression": "linear.familiar.classification",
    "LogisticRegressionCV": "linear.familiar.classification",
    "Path": "linear.path",
    "Program": "programs",
    "Ridge": "linear.familiar.regression",
    "SGDClassifier": "linear.sgd",
    "SGDRegressor": "linear.sgd",
    "check_gradient": "calculus",
    "fit_path": "linear.path",
    "load": "linear.saving",
    "minimize": "solvers",
    "read_mps": "programs",
    "solve_cone": "programs",
    "solve_lp": "programs",
    "solve_qp": "programs",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_HOMES.get(name, name)}")
    globals()[name] = value = getattr(module, name) if name in _HOMES else module
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
