from talweg._checks import Vector
from talweg._core.objectives.objective import Objective

class Differenced(Objective):
    def __init__(
        self, inner: Objective, start: Vector, lower: Vector | None = None, upper: Vector | None = None
    ) -> None: ...

class Ridged(Objective):
    def __init__(self, inner: Objective, weights: Vector) -> None: ...
