"""A case's results in brief."""

import math
from typing import NamedTuple

from timing import format_seconds


class Verdict(NamedTuple):
    ours: float  # seconds; infinite if talweg did not finish
    default: float | None  # the same at its default settings
    peer: str | None
    theirs: float
    is_bound: bool  # no peer finished, and `theirs` is the time that they were given

    @property
    def ratio(self):
        return self.theirs / self.ours

    def format_ratio(self, seconds=None):
        ratio = self.theirs / (seconds or self.ours)
        digits = 0 if ratio >= 10 else 1 if ratio >= 2 else 2
        return "–" if self.peer is None else "> " * self.is_bound + f"{ratio:.{digits}f}"


def judge(case):
    ours = case["talweg"].get("seconds", math.inf), case["talweg"].get("default_seconds")
    peers = case["peers"].items()
    finished = [(result["seconds"], name) for name, result in peers if "seconds" in result]
    late = [(result["cap"], name) for name, result in peers if result.get("out") == "too slow" and "cap" in result]
    seconds, name = min(finished or late, default=(math.nan, None))
    return Verdict(*ours, name, seconds, not finished)


def describe(name, case):
    verdict, results = judge(case), {"talweg": case["talweg"]} | case["peers"]
    cells = {name: result.get("out") or format_seconds(result["seconds"]) for name, result in results.items()}
    if verdict.default:
        cells["talweg"] += f" ({format_seconds(verdict.default)} by default)"
    return f"{name}  {verdict.format_ratio()}x  " + " | ".join(f"{name} {cell}" for name, cell in cells.items())
