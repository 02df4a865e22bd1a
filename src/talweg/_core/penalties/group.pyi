import numpy as np
from numpy.typing import NDArray

from talweg._core.penalties.penalty import BlockPenalty

_Vector = NDArray[np.float64]

class GroupLasso(BlockPenalty):
    def __init__(
        self, groups: NDArray[np.int32], radii: _Vector, l1: float, l2: float, units: _Vector | None = None
    ) -> None: ...
