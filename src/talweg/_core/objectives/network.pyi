from talweg._checks import Vector
from talweg._core.losses.loss import Loss
from talweg._core.matrix.matrix import Matrix
from talweg._core.objectives.objective import Objective

class Network(Objective):
    def __init__(
        self,
        X: Matrix,
        y: Vector | None,
        weights: Vector | None,
        loss: Loss,
        widths: tuple[int, ...],
        activation: str,
        has_biases: bool,
        alpha: float,
        threads: int,
    ) -> None: ...
    def predict(self, x: Vector) -> Vector: ...
