"""Opening files, and working through their pieces in order on several threads."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from itertools import chain, islice
from typing import IO, Any, TypeVar

from talweg._threads import map_in_threads

File = str | os.PathLike[str] | IO[bytes]
Piece = TypeVar("Piece")
Result = TypeVar("Result")

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def is_path(file: object) -> bool:
    return isinstance(file, str | bytes | os.PathLike)


def name_of(file: Any) -> str:
    return os.fsdecode(file) if is_path(file) else str(getattr(file, "name", "<stream>"))


def opened(file: Any, mode: str) -> AbstractContextManager[IO[bytes]]:
    """A path is opened by its suffix. An open file is left open."""
    if is_path(file):
        codec = _CODECS.get(os.path.splitext(name_of(file))[1].lower(), "builtins")
        return import_module(codec).open(file, mode)  # type: ignore[no-any-return]
    if not hasattr(file, "read" if mode == "rb" else "write"):
        raise ValueError(f"file must be a path or an open binary file, not {type(file).__name__}")
    return nullcontext(file)


def map_in_order(function: Callable[[Piece], Result], pieces: Iterator[Piece], threads: int) -> Iterator[Result]:
    """`map`, which keeps only a piece or two for each thread in memory."""
    first = list(islice(pieces, 2))
    is_serial = threads == 1 or len(first) < 2
    pieces = chain(first, pieces)
    return map(function, pieces) if is_serial else map_in_threads(function, pieces, threads)
