from talweg._checks import Vector
from talweg._core.objectives.objective import Objective
from talweg._core.penalties.penalty import Penalty

class Problem:
    nfev: int
    njev: int
    nhev: int
    def __init__(
        self,
        objective: Objective,
        penalty: Penalty | None,
        constraint: Penalty | None,
        scales: Vector | None,
        scaled_prox: Penalty | None,
    ) -> None: ...

class Entrywise(Penalty):
    def __init__(self, single: Penalty, scales: Vector) -> None: ...
