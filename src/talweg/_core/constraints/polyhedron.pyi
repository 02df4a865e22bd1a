from talweg._checks import Vector
from talweg._core.constraints.sets import Projection
from talweg._core.matrix.matrix import Matrix

class Polyhedron(Projection):
    def __init__(self, A: Matrix, b: Vector) -> None: ...
