"""Losses of a target y and a score z. Wherever one is asked for, its name will do.

For two classes, y is −1 for the first and 1 for the second. Likelihood losses are half the unit deviance, so that a
perfect fit scores zero.
"""

from dataclasses import dataclass, field
from math import inf
from typing import Any, ClassVar

import numpy as np

from talweg._checks import Vector, check_number
from talweg._core.losses import loss as compiled

__all__ = [
    "EpsilonInsensitive",
    "Gamma",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "ModifiedHuber",
    "Perceptron",
    "Poisson",
    "Quantile",
    "Squared",
    "SquaredEpsilonInsensitive",
    "SquaredHinge",
    "Tweedie",
]


class Loss:
    """The base of all losses. For one of your own, convex and differentiable in z, define `value` and `derivative`.

    Each method takes and returns arrays with an entry for each row. Set ``classifies = True`` for a loss of classes.
    """

    classifies: ClassVar[bool] = False
    _is_of_difference: ClassVar[bool] = False  # whether it depends on y − z alone

    def value(self, y: Vector, z: Vector) -> Vector:
        raise NotImplementedError(f"{type(self).__name__} must define value(y, z)")

    def derivative(self, y: Vector, z: Vector) -> Vector:
        """With respect to z."""
        raise NotImplementedError(f"{type(self).__name__} must define derivative(y, z)")

    def second_derivative(self, y: Vector, z: Vector) -> Vector:
        """By default, a difference of derivatives."""
        step = 1e-5 * (abs(z) + (abs(z).mean() or abs(y).mean() or 1))
        return np.asarray((self.derivative(y, z + step) - self.derivative(y, z - step)) / (2 * step))

    def predict(self, z: Vector) -> Vector:
        """What a regressor predicts at these scores."""
        return z

    def check_target(self, y: Vector) -> None:
        """Raise a ValueError if a target is outside the loss's domain."""

    def _compile(self) -> compiled.Loss:
        return compiled.PythonLoss(self._expansion)

    def _expansion(self, y: Vector, z: Vector) -> Vector:
        terms = np.empty((3, len(y)))
        y.flags.writeable = z.flags.writeable = False
        for row, method in zip(terms, (self.value, self.derivative, self.second_derivative), strict=True):
            with np.errstate(all="ignore"):  # a line search may try wild scores
                result = method(y, z)
            if np.shape(result) != y.shape and (method != self.second_derivative or np.ndim(result)):
                raise ValueError(f"{method.__qualname__} must return shape {y.shape}, not {np.shape(result)}")
            row[:] = result
        return terms


@dataclass(frozen=True)
class Squared(Loss):
    """``"squared"``: ½(y − z)²."""

    _is_of_difference = True

    def _compile(self) -> compiled.Loss:
        return compiled.SquaredLoss()


@dataclass(frozen=True)
class Huber(Loss):
    """``"huber"``: ½r² for r = |y − z| up to `delta`, and delta (r − ½ delta) beyond. `delta` is in the units of y."""

    delta: float = 1.35
    _is_of_difference = True

    def __post_init__(self) -> None:
        check_number(self.delta, "delta", low=1e-300)

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-self.delta, self.delta, softness=1)


@dataclass(frozen=True)
class Quantile(Loss):
    """``"quantile"``: the pinball loss, q (y − z) where y is above z and (1 − q) (z − y) where it is below."""

    quantile: float = 0.5
    _is_of_difference = True

    def __post_init__(self) -> None:
        if check_number(self.quantile, "quantile", high=1) in (0, 1):
            raise ValueError(f"quantile must be strictly between 0 and 1, not {self.quantile!r}")

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-self.quantile, 1 - self.quantile)


@dataclass(frozen=True)
class EpsilonInsensitive(Loss):
    """``"epsilon_insensitive"``: max(0, |y − z| − epsilon)."""

    epsilon: float = 0.1
    _is_of_difference = True

    def __post_init__(self) -> None:
        check_number(self.epsilon, "epsilon")

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-1, 1, dead_zone=self.epsilon)


@dataclass(frozen=True)
class SquaredEpsilonInsensitive(EpsilonInsensitive):
    """``"squared_epsilon_insensitive"``: max(0, |y − z| − epsilon)²."""

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-inf, inf, softness=0.5, dead_zone=self.epsilon)


@dataclass(frozen=True)
class Tweedie(Loss):
    """``"tweedie"``: half the Tweedie deviance at the mean exp(z). It is convex for a `power` from 1 to 2."""

    power: float = 1.5

    def __post_init__(self) -> None:
        check_number(self.power, "power", low=1, high=2)

    def predict(self, z: Vector) -> Vector:
        return np.exp(z)

    def check_target(self, y: Vector) -> None:
        row = int(y.argmin())
        if y[row] < 0 or (y[row] == 0 and self.power == 2):
            domain = "y > 0" if self.power == 2 else "y >= 0"
            raise ValueError(f"The {type(self).__name__} loss needs {domain}, but y[{row}] is {y[row]}")

    def _compile(self) -> compiled.Loss:
        return compiled.TweedieLoss(self.power)


@dataclass(frozen=True)
class Poisson(Tweedie):
    """``"poisson"``: μ − y − y log(μ / y), at the mean μ = exp(z)."""

    power: float = field(default=1, init=False, repr=False)


@dataclass(frozen=True)
class Gamma(Tweedie):
    """``"gamma"``: y / μ − 1 − log(y / μ), at the mean μ = exp(z)."""

    power: float = field(default=2, init=False, repr=False)


@dataclass(frozen=True)
class Logistic(Loss):
    """``"logistic"``: log(1 + exp(−y z)). Above two classes, the multinomial loss."""

    classifies = True

    def _compile(self) -> compiled.Loss:
        return compiled.LogisticLoss()


@dataclass(frozen=True)
class Hinge(Loss):
    """``"hinge"``: max(0, 1 − y z)."""

    classifies = True

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-1, 0, margin=1)


@dataclass(frozen=True)
class SquaredHinge(Loss):
    """``"squared_hinge"``: max(0, 1 − y z)²."""

    classifies = True

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-inf, 0, softness=0.5, margin=1)


@dataclass(frozen=True)
class ModifiedHuber(Loss):
    """``"modified_huber"``: the squared hinge down to y z = −1, and −4 y z below."""

    classifies = True

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-4, 0, softness=0.5, margin=1)


@dataclass(frozen=True)
class Perceptron(Loss):
    """``"perceptron"``: max(0, −y z). Only for the stochastic methods, since its minimum is the empty model."""

    classifies = True

    def _compile(self) -> compiled.Loss:
        return compiled.PiecewiseLoss(-1, 0, margin=0)


_NAMED: dict[str, Loss] = {
    "squared": Squared(),
    "huber": Huber(),
    "quantile": Quantile(),
    "epsilon_insensitive": EpsilonInsensitive(),
    "squared_epsilon_insensitive": SquaredEpsilonInsensitive(),
    "poisson": Poisson(),
    "gamma": Gamma(),
    "tweedie": Tweedie(),
    "logistic": Logistic(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "modified_huber": ModifiedHuber(),
    "perceptron": Perceptron(),
}


def resolve(loss: Any) -> Loss:
    """The loss that a name stands for, or the loss itself."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in _NAMED:
        return _NAMED[loss]
    raise ValueError(f"loss must be one of {list(_NAMED)} or a talweg.losses.Loss, not {loss!r}")
