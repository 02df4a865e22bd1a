import numpy as np
from numpy.typing import NDArray

from talweg._core.losses.loss import Loss

_Vector = NDArray[np.float64]

class Risk:
    value: float
    null_value: float
    total_curvature: float
    def __init__(
        self, loss: Loss, y: _Vector, weights: _Vector, offset: _Vector | None, has_intercept: bool, threads: int
    ) -> None: ...
    def steepest(self) -> float: ...
