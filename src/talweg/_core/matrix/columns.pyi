import numpy as np
from numpy.typing import NDArray

from talweg._core.matrix.matrix import Matrix

def relaid(X: Matrix, kept: NDArray[np.int32] | None, by_rows: bool) -> Matrix: ...
