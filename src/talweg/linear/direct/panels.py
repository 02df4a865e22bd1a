"""Work in pieces that bound the memory, share out over threads and leave room for Ctrl-C."""

from collections.abc import Callable
from typing import TypeVar

from talweg._threads import map_in_threads

Result = TypeVar("Result")

MAX_PANEL_FLOPS = 2 * 10**9
MAX_INLINE_SIDE = 600  # cubic work on a larger matrix keeps Ctrl-C waiting


def split(length: int, step: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most `step` items."""
    return [slice(start, start + step) for start in range(0, length, step)]


def panel_length(width: int, entries: int) -> int:
    """The length of a panel of about `entries` entries, or longer where its Gram matrix needs that for speed."""
    width = max(width, 1)
    return max(entries // width, min(2 * width, MAX_PANEL_FLOPS // width**2), 1)


def interruptibly(call: Callable[[], Result], side: int) -> Result:
    """Make a call that releases the GIL and is cubic in `side`, on a thread that Ctrl-C can abandon if it is long."""
    if side <= MAX_INLINE_SIDE:
        return call()
    (result,) = map_in_threads(lambda _: call(), [None], n_threads=1)
    return result
