from enum import IntEnum
from typing import Any

from talweg._checks import Vector

class Form(IntEnum):
    GENERAL = 0
    ENTRYWISE = 1
    RADIAL = 2

class Standalone:
    def apply(self, term: Any, x: Any, step: float) -> Vector: ...
