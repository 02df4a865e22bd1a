from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_Vector = NDArray[np.float64]

class Loss:
    is_native: bool
    is_quadratic: bool
    is_smooth: bool
    has_straight_parts: bool
    max_slope: float
    max_curvature: float
    def total(self, y: _Vector, z: _Vector, weights: _Vector) -> float: ...

class SquaredLoss(Loss): ...
class LogisticLoss(Loss): ...

class PiecewiseLoss(Loss):
    def __init__(
        self, low: float, high: float, softness: float = 0, dead_zone: float = 0, margin: float | None = None
    ) -> None: ...

class TweedieLoss(Loss):
    def __init__(self, power: float) -> None: ...

class PythonLoss(Loss):
    def __init__(self, expansion: Callable[[_Vector, _Vector], _Vector]) -> None: ...
