from talweg._core.methods.driver import Method
from talweg._core.methods.problem import Problem

class LineTruncated(Method):
    def __init__(self, problem: Problem, limit: int) -> None: ...

class RegionTruncated(Method):
    def __init__(self, problem: Problem, limit: int, radius: float) -> None: ...
