"""What the comparison scripts share: clocks, and the results that they keep."""

import json
import os
import platform
import re
import time
import timeit
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    """Our seconds beside a peer's."""

    name: str
    size: str
    ours: float
    peer: str
    theirs: float
    note: str = ""

    def __str__(self):
        times = f"{self.peer} {format_seconds(self.theirs)}, talweg {format_seconds(self.ours)}"
        return f"{self.name}, {self.size}: {times}: {self.theirs / self.ours:.1f}x{self.note}"


def format_seconds(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{scale * seconds:.3g}'):g} {unit}"


def timed(function, *arguments):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def best_time(function, repeats):
    return min(timeit.repeat(function, number=1, repeat=repeats))


def best_times(*functions, seconds=1.0):
    """They take turns, so that each meets the same disturbances."""
    counts = [max(int(0.01 / timeit.timeit(function, number=1)), 1) for function in functions]
    best, end = [float("inf")] * len(functions), timeit.default_timer() + seconds
    while timeit.default_timer() < end:
        for k, (function, count) in enumerate(zip(functions, counts, strict=True)):
            best[k] = min(best[k], timeit.timeit(function, number=count) / count)
    return best


def describe_machine():
    details = Path("/proc/cpuinfo")
    name = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    return f"{os.cpu_count()} cores of {name[1] if name else platform.machine()}, Python {platform.python_version()}"


def record(path, case, result, versions=None):
    """Adds one case to a JSON file, or replaces it, so that a run can be stopped or made in parts."""
    book = json.loads(path.read_text()) if path.exists() else {"machine": "", "versions": {}, "cases": {}}
    book["machine"] = describe_machine()
    book["versions"] |= versions or {}
    book["cases"][case] = json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.4g}"))
    cases = ",\n".join(f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in book.pop("cases").items())
    path.write_text(f'{json.dumps(book)[:-1]}, "cases": {{\n{cases}\n}}}}\n')  # a line for each case
