from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector
from talweg._core.losses.loss import Loss
from talweg._core.matrix.matrix import Matrix
from talweg._core.objectives.risk import Risk
from talweg._core.penalties.penalty import ModelPenalty

def has_straight_parts(loss: Loss) -> bool: ...
def best_constant(loss: Loss, mean: float) -> float: ...
def expand_rows(
    loss: Loss, y: Vector, weights: Vector, scores: Vector, damping: float
) -> tuple[float, Vector, Vector]: ...
def gap_of_rows(loss: Loss, y: Vector, weights: Vector, scores: Vector, slope: Vector, scale: float) -> float: ...
def transposed_product(X: Matrix, vectors: Vector) -> Vector: ...
def add_sparse_gram(X: Matrix, marks: NDArray[np.int32], count: int, weights: Vector, table: Vector) -> None: ...
def deal_columns(
    values: Vector, columns: NDArray[np.int32], starts: NDArray[np.int64], count: int
) -> tuple[Vector, NDArray[np.int32], NDArray[np.int64]]: ...
def pressures(penalty: ModelPenalty, gradient: Vector) -> Vector: ...
def face(penalty: ModelPenalty, coef: Vector, gradient: Vector) -> Vector: ...
def penalty_change(penalty: ModelPenalty, coef: Vector, step: Vector) -> float: ...
def ridges(penalty: ModelPenalty, size: int) -> Vector: ...

class RemoteRisk(Risk):
    def __init__(
        self,
        loss: Loss,
        has_intercept: bool,
        value: float,
        null_value: float,
        total_curvature: float,
        score_squares: float,
        gap_at: Callable[[float], float],
    ) -> None: ...
    def relative_gap(
        self,
        penalty: ModelPenalty,
        numbers: NDArray[np.int32] | None,
        coef: Vector,
        gradient: Vector,
        sums: Vector,
        squares: Vector,
        lenience: float,
    ) -> float: ...

def conjugate_gradient(
    multiply: Callable[[Vector, Vector], object], right: Vector, scales: Vector, reduction: float, limit: int
) -> tuple[Vector, bool, int]: ...
