from typing import Any

import numpy as np
from numpy.typing import NDArray

class Matrix:
    entries_read: float

class ArrayMatrix(Matrix):
    is_finite: bool
    is_in_range: bool
    shape: tuple[int, int]
    passes: float
    def __init__(
        self,
        values: NDArray[Any],
        positions: NDArray[Any] | None,
        starts: NDArray[np.int64],
        length: int,
        by_rows: bool,
        threads: int,
        trusts_values: bool = False,
    ) -> None: ...
    def on_threads(self, threads: int) -> ArrayMatrix: ...
    def has_duplicates(self) -> bool: ...
    def __matmul__(self, coef: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def moments(self, weights: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def sizes(self, weights: NDArray[np.float64]) -> NDArray[np.float64]: ...
