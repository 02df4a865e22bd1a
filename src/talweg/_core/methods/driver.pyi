from collections.abc import Callable

from talweg._checks import Vector
from talweg._core.methods.problem import Problem

HISTORY_FIELDS: tuple[str, ...]

class Method:
    def __init__(self, problem: Problem) -> None: ...

class Driver:
    nit: int
    optimality: float
    x: Vector
    gradient: Vector
    value: float
    residual: float
    history: Vector
    def __init__(
        self,
        method: Method,
        observer: Callable[[Driver], bool] | None,
        tol: float,
        max_iter: int,
        max_seconds: float,
        xtol: float,
        gtol: float,
        ftol: float,
        min_step: float,
    ) -> None: ...
    def run(self, start: Vector) -> str: ...
