"""Losses of a target y and a score z. Wherever one is asked for, its name will do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from talweg._core.losses import loss as compiled

__all__ = ["Logistic", "Loss", "Squared"]


class Loss(ABC):
    """The base of all losses."""

    classifies: ClassVar[bool] = False

    @abstractmethod
    def _compile(self) -> compiled.Loss: ...


@dataclass(frozen=True)
class Squared(Loss):
    """``"squared"``: ½(y − z)²."""

    def _compile(self) -> compiled.Loss:
        return compiled.SquaredLoss()


@dataclass(frozen=True)
class Logistic(Loss):
    """``"logistic"``: log(1 + exp(−y z)), where y is −1 for the first class and 1 for the second."""

    classifies = True

    def _compile(self) -> compiled.Loss:
        return compiled.LogisticLoss()


_NAMED: dict[str, Loss] = {"squared": Squared(), "logistic": Logistic()}


def resolve(loss: object) -> Loss:
    """The loss that a name stands for, or the loss itself."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in _NAMED:
        return _NAMED[loss]
    raise ValueError(f"loss must be one of {list(_NAMED)} or an object from talweg.losses, not {loss!r}")
