from talweg._checks import Vector

class Face:
    def __init__(self, lower: Vector, upper: Vector, l1: Vector) -> None: ...
