from typing import Literal

import numpy as np
from numpy.typing import NDArray

from talweg._core.matrix.matrix import Matrix
from talweg._core.objectives.risk import Risk
from talweg._core.penalties.penalty import SeparablePenalty

class Engine:
    def __init__(self, X: Matrix, risk: Risk, trusts_scales: bool) -> None: ...
    def null_gradient(self) -> NDArray[np.float64]: ...
    def propose(
        self, penalty: SeparablePenalty, columns: NDArray[np.int32], coef: NDArray[np.float64], intercept: float
    ) -> None: ...
    def solve(
        self, penalty: SeparablePenalty, tolerance: float, max_steps: int
    ) -> tuple[float, int, Literal["no minimum", "out of steps", "stalled"] | None]: ...
    def solution(self) -> tuple[NDArray[np.int32], NDArray[np.float64], float]: ...
