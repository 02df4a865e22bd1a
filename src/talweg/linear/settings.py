"""The parameters that every linear model has, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg import losses, penalties
from talweg._checks import Vector, as_array, as_floats, check_count, check_flag, check_number
from talweg._threads import count_threads


@dataclass(frozen=True)
class Settings:
    loss: losses.Loss
    penalty: penalties.Penalty
    l1_ratio: float
    penalty_factor: Vector | None
    lower: Vector | None  # for each feature, or one for all
    upper: Vector | None
    standardize: bool
    fit_intercept: bool
    tol: float
    max_iter: int
    threads: int

    @property
    def is_ridge(self) -> bool:
        """Whether the penalty is a pure l2 one, which zeroes nothing."""
        penalty = self.penalty
        is_l2 = isinstance(penalty, penalties.ElasticNet) and penalty.l1_ratio == 0
        return self.l1_ratio == 0 or is_l2 or isinstance(penalty, penalties.SquaredL2)


def check_settings(
    *,
    loss: Any,
    penalty: Any,
    l1_ratio: Any,
    penalty_factor: Any,
    lower: Any,
    upper: Any,
    standardize: Any,
    fit_intercept: Any,
    tol: Any,
    max_iter: Any,
    n_threads: Any,
) -> Settings:
    settings = Settings(
        losses.resolve(loss),
        penalties.resolve(penalty),
        check_number(l1_ratio, "l1_ratio", high=1),
        None if penalty_factor is None else penalties.check_factors(penalty_factor, "penalty_factor"),
        _check_limit(lower, "lower", -np.inf),
        _check_limit(upper, "upper", np.inf),
        check_flag(standardize, "standardize"),
        check_flag(fit_intercept, "fit_intercept"),
        check_number(tol, "tol"),
        check_count(max_iter, "max_iter"),
        count_threads(n_threads),
    )
    _check_pairing(settings)
    return settings


def _check_limit(limit: Any, name: str, unlimited: float) -> Vector | None:
    if limit is None:
        return None
    values = as_floats(as_array(limit, name), name)
    if values.ndim > 1 or np.isnan(values).any() or (values == -unlimited).any():
        raise ValueError(f"{name} must be a number or one for each feature, and neither NaN nor {-unlimited}")
    return None if values.size and (values == unlimited).all() else values


def _check_pairing(settings: Settings) -> None:
    loss, penalty = settings.loss, settings.penalty
    names = type(loss).__name__, type(penalty).__name__
    if isinstance(loss, losses.Perceptron):
        raise ValueError("The perceptron loss is least for the empty model; use 'hinge', or SGDClassifier")
    if not penalty._is_separable:
        for option in ("penalty_factor", "lower", "upper"):
            if getattr(settings, option) is not None:
                raise ValueError(f"{option} works with the l1, l2, MCP and SCAD penalties, not with {names[1]}")
    has_dual = isinstance(penalty, penalties.CompiledPenalty) and not isinstance(penalty, penalties.MCP)
    if not has_dual and not loss._compile().is_smooth:
        raise ValueError(
            f"The {names[0]} loss has a kink, so it needs a built-in convex penalty, not {names[1]}. "
            "'huber' and 'squared_hinge' are smooth, and take any penalty."
        )
