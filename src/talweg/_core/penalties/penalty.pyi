import numpy as np
from numpy.typing import NDArray

class SeparablePenalty: ...

class ElasticNet(SeparablePenalty):
    def __init__(self, l1: float, l2: float, units: NDArray[np.float64] | None = None) -> None: ...
