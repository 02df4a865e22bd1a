"""From what a user passes, data frames included, to a checked problem and its alphas."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, as_array, as_floats, check_count, check_number, is_dask
from talweg.linear.fitting import Fractions
from talweg.linear.frames import Encoding, encode
from talweg.linear.problem import Problem, check_problem
from talweg.linear.settings import Settings, check_settings

PerFeature = ArrayLike | Mapping[Any, float] | None

_DEFAULTS: dict[str, Any] = {
    "loss": "squared",
    "penalty": "l1",
    "l1_ratio": 1.0,
    "penalty_factor": None,
    "lower": None,
    "upper": None,
    "standardize": False,
    "fit_intercept": True,
    "tol": 1e-6,
    "max_iter": 1000,
    "n_threads": None,
}
_NEUTRAL = {"penalty_factor": 1.0, "lower": -np.inf, "upper": np.inf}  # for a feature that a dictionary leaves out


def prepare(
    parameters: Mapping[str, Any], X: Any, y: Any, sample_weight: Any = None, offset: Any = None
) -> tuple[Problem, Encoding | None]:
    """The parameters have `LinearClassifier`'s names. Others are ignored, and missing ones take their defaults."""
    options = {name: parameters.get(name, default) for name, default in _DEFAULTS.items()}
    is_remote = is_dask(X)
    X, encoding = (X, None) if is_remote else encode(X)
    if encoding is None:
        for name, value in (options | getattr(options["penalty"], "__dict__", {})).items():
            if name in (*_NEUTRAL, "groups", "weights") and isinstance(value, dict):
                raise ValueError(f"{name} can be given by name only if X is a data frame; give one for each feature")
    else:
        for name, neutral in _NEUTRAL.items():
            options[name] = encoding.for_each_feature(options[name], name, neutral)
        options["penalty"] = encoding.spread_penalty(options["penalty"])
    data = X, y, check_settings(**options), sample_weight, offset, parameters.get("class_weight")
    if is_remote:
        from talweg.distributed.problem import check_remote_problem

        return check_remote_problem(*data), None
    return check_problem(*data), encoding


def check_alphas(alphas: Any, min_ratio: Any, settings: Settings) -> Vector | Fractions:
    """A count becomes a falling grid. Values keep their order."""
    if isinstance(alphas, Integral):
        if min_ratio is None:
            min_ratio = 1e-7 if settings.is_ridge else 1e-2
        last = check_number(min_ratio, "min_ratio", 1e-300, 1)
        return Fractions(last ** (np.arange(count := check_count(alphas, "alphas")) / max(count - 1, 1)))
    values = as_floats(as_array(alphas, "alphas"), "alphas")
    if values.ndim != 1 or not len(values):
        raise ValueError(f"alphas must be a count or a non-empty list of values, not {alphas!r}")
    for extreme in (values.min(), values.max()):
        check_number(float(extreme), "Each of the alphas")
    return values
