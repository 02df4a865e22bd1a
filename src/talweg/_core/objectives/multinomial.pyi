import numpy as np
from numpy.typing import NDArray

from talweg._core.objectives.risk import Risk

_Vector = NDArray[np.float64]

class MultinomialRisk(Risk):
    def __init__(
        self, classes: int, y: _Vector, weights: _Vector, offset: _Vector | None, has_intercept: bool, threads: int
    ) -> None: ...
