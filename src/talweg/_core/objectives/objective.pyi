from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector

MAX_DENSE: int

class Objective:
    size: int
    n_rows: int
    threads: int
    has_hessian: bool
    has_hessian_product: bool
    has_line: bool
    def value_at(self, x: Vector) -> float: ...
    def evaluate_at(self, x: Vector) -> tuple[float, Vector]: ...
    def batch_at(self, x: Vector, rows: NDArray[np.int64]) -> tuple[float, Vector]: ...
    def hessian_at(self, x: Vector) -> Vector: ...
    def hessian_product_at(self, x: Vector, vector: Vector) -> Vector: ...
    def check_size(self, size: int) -> None: ...

class PythonObjective(Objective):
    calls: int
    def __init__(
        self, fun: Any, jac: Any, hess: Any, hessp: Any, args: tuple[Any, ...], shape: tuple[int, ...], threads: int
    ) -> None: ...
