from talweg._checks import Vector
from talweg._core.methods.driver import Method
from talweg._core.methods.line_search import Face
from talweg._core.methods.problem import Problem

class QuasiNewton(Method):
    def inverse_times(self, vector: Vector) -> Vector: ...

class BFGS(QuasiNewton):
    def inverse_hessian(self) -> Vector | None: ...

class LBFGS(QuasiNewton):
    def __init__(self, problem: Problem, face: Face | None, memory: int) -> None: ...
