import numpy as np
from numpy.typing import NDArray

from talweg._core.penalties.penalty import ModelPenalty

_Optional = NDArray[np.float64] | None

class ElasticNet(ModelPenalty):
    def __init__(
        self,
        l1: float,
        l2: float,
        l1_factors: _Optional = None,
        l2_factors: _Optional = None,
        units: _Optional = None,
        lower: _Optional = None,
        upper: _Optional = None,
    ) -> None: ...

class FoldedConcave(ElasticNet):
    def __init__(self, gamma: float, knee: float, *elastic_net: float | _Optional) -> None: ...
