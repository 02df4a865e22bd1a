from talweg._core.methods.driver import Method
from talweg._core.methods.problem import Problem

class PlainNewton(Method):
    def __init__(self, problem: Problem, threads: int) -> None: ...

class LineNewton(Method):
    def __init__(self, problem: Problem, threads: int) -> None: ...

class RegionNewton(Method):
    def __init__(self, problem: Problem, threads: int, radius: float) -> None: ...
