from enum import IntEnum

from talweg._core.methods.driver import Method
from talweg._core.methods.problem import Problem

class Rule(IntEnum):
    FIXED = 0
    BACKTRACKING = 1
    ADAPTIVE = 2
    SHRINKING = 3

class ProximalMethod(Method):
    def __init__(self, problem: Problem, rule: Rule, step: float, factor: float) -> None: ...

class ProximalGradient(ProximalMethod): ...
class Subgradient(ProximalMethod): ...

class Accelerated(ProximalMethod):
    def __init__(
        self, problem: Problem, rule: Rule, step: float, factor: float, restarts: bool, stays_inside: bool
    ) -> None: ...
