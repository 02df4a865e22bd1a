from typing import Any

from numpy.typing import NDArray

PADDING: bytes

def parse(text: bytes, low: int, high: int, wants_qids: bool) -> tuple[int, dict[str, int], tuple[Any, ...]]: ...
def format_rows(
    labels: NDArray[Any],
    qids: NDArray[Any] | None,
    starts: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    base: int,
) -> memoryview: ...
