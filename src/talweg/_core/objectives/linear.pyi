from collections.abc import Callable

from talweg._checks import Vector
from talweg._core.losses.loss import Loss
from talweg._core.matrix.matrix import Matrix
from talweg._core.objectives.objective import Objective
from talweg._core.penalties.penalty import ModelPenalty

class LinearImage(Objective):
    def constant_product(self, vector: Vector) -> Vector: ...
    def power_method(self, vector: Vector, tol: float, limit: int) -> tuple[float, float]: ...

class Quadratic(LinearImage):
    def __init__(self, H: Matrix, c: Vector, constant: float, threads: int) -> None: ...

class LinearRisk(LinearImage):
    def __init__(
        self,
        X: Matrix,
        by_rows: Callable[[], Matrix],
        loss: Loss,
        y: Vector,
        weights: Vector,
        offset: Vector | None,
        alpha: float,
        has_intercept: bool,
        threads: int,
    ) -> None: ...
    def gap(self, x: Vector, penalty: ModelPenalty) -> float | None: ...
