from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector
from talweg._core.methods.driver import Method
from talweg._core.methods.problem import Problem
from talweg._stochastic.walks import Walk

class Update: ...

class Momentum(Update):
    def __init__(self, momentum: float, looks_ahead: bool) -> None: ...

class AdaGrad(Update): ...

class Adam(Update):
    def __init__(self, beta1: float, beta2: float, epsilon: float) -> None: ...

class SagaTable(Update):
    def __init__(self, shares: Vector) -> None: ...

class Minibatches:
    averages: bool
    def __init__(
        self,
        problem: Problem,
        update: Update,
        select: Callable[[NDArray[np.int64]], None] | None,
        batch_size: int,
        scales: Vector,
        separable: Vector | None,
    ) -> None: ...
    def reset(self, x: Vector) -> None: ...
    def point(self) -> Vector: ...
    def run(self, order: NDArray[np.int64], batches: NDArray[np.int64], steps: Vector) -> None: ...

class Passes(Method):
    def __init__(self, problem: Problem, walk: Walk) -> None: ...
