import numpy as np
from numpy.typing import NDArray

from talweg._core.matrix.matrix import Matrix
from talweg._core.objectives.risk import Risk

class DualAscent:
    def __init__(self, X: Matrix, risk: Risk, ease: NDArray[np.float64] | None) -> None: ...
    def solution(self) -> tuple[NDArray[np.float64], float]: ...
    def maximize(self, l2: float, goal: float, patience: float) -> float: ...
