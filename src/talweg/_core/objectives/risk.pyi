import numpy as np
from numpy.typing import NDArray

from talweg._core.losses.loss import Loss

class Risk:
    def __init__(
        self, loss: Loss, y: NDArray[np.float64], weights: NDArray[np.float64], has_intercept: bool, threads: int
    ) -> None: ...
