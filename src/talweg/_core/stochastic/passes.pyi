from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector
from talweg._core.losses.loss import Loss
from talweg._core.stochastic.visits import Rows
from talweg._stochastic.risk import Risk

class Rule(IntEnum):
    PLAIN = 0
    PASSIVE_1 = 1
    PASSIVE_2 = 2
    SCALED = 3

def best_constant(loss: Loss, mean: float) -> float: ...
def expand(loss: Loss, y: Vector, z: Vector, weights: Vector) -> tuple[float, float]: ...

class Pass:
    intercept: float
    is_cancelled: bool
    def __init__(self, rows: Rows, risk: Risk) -> None: ...

class Descent(Pass):
    stride: int
    until_sample: int
    samples: int
    is_finite: bool
    def start(
        self,
        coef: Vector,
        intercept: float,
        rule: Rule,
        batch_size: int,
        stiffness: Vector | None,
        shift: float,
        curvature: float,
        intercept_stiffness: float,
        intercept_share: float,
    ) -> None: ...
    def average_into(self, sums: Vector, stride: int) -> None: ...
    def set_shift(self, shift: float, kept: float) -> None: ...
    def penalty(self) -> float: ...
    def coef(self) -> Vector: ...
    def run(self, order: NDArray[np.int64], steps: Vector, scores: Vector) -> None: ...
    def score(self, order: NDArray[np.int64]) -> Vector: ...

class Deferred(Pass):
    def coef(self) -> Vector: ...

class Saga(Deferred):
    def start(
        self, coef: Vector, intercept: float, steps: Vector | float, intercept_step: float, factors: Vector
    ) -> None: ...
    def scale_steps(self, factor: float) -> None: ...
    def run(self, order: NDArray[np.int64]) -> None: ...

class SparseAdaGrad(Deferred):
    def start(self, coef: Vector, intercept: float, steps: Vector, intercept_step: float, batch_size: int) -> None: ...
    def run(self, order: NDArray[np.int64]) -> None: ...
