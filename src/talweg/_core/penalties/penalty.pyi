from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Vector = NDArray[np.float64]

class Penalty:
    def evaluate(self, x: _Vector) -> float: ...
    def apply_prox(self, x: _Vector, step: float) -> None: ...

class ModelPenalty(Penalty):
    strength: float
    has_dual: bool
    is_smooth: bool
    has_free_columns: bool
    def free_columns(self, size: int) -> NDArray[np.bool_]: ...
    def would_move(self, gradient: _Vector) -> NDArray[np.bool_]: ...
    def largest_pressure(self, coef: _Vector, gradient: _Vector) -> float: ...

class BlockPenalty(ModelPenalty): ...

class PythonPenalty(BlockPenalty):
    def __init__(
        self,
        value: Callable[[_Vector], float],
        prox: Callable[[_Vector, float], ArrayLike],
        size: int,
        scale: float = 1,
        ridge: float = 0,
        units: _Vector | None = None,
    ) -> None: ...
