"""From a file to blocks of parsed rows, and from blocks to a matrix."""

import lzma
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._core.io.libsvm import PADDING, parse
from talweg.io._files import File, map_in_order, name_of, opened

PIECE_BYTES = 1 << 19  # the text and its arrays stay in cache
_QUOTED_BYTES = 120

# Only to name the cause once a file has failed to parse.
_SIGNATURES = {
    rb"\x1f\x8b": "compressed with gzip; pass a path that ends in .gz, or gzip.open(file)",
    rb"BZh": "compressed with bzip2; pass a path that ends in .bz2, or bz2.open(file)",
    rb"\xfd7zXZ": "compressed with xz; pass a path that ends in .xz, or lzma.open(file)",
    rb"PK\x03\x04|\x28\xb5\x2f\xfd|(?s:.{257})ustar": "a zip, zstd or tar archive; unpack it first",
    rb"\xff\xfe|\xfe\xff|\0{0,3}[^\0]\0[^\0]?\0|\0\0\xfe\xff": "UTF-16 or UTF-32 text; save it as UTF-8",
}

# In the order of the parser's faults.
_FAULTS = (
    "the label {field} is not a single number",
    "{field} is not 'qid:' and an integer",
    "there is no qid after the label",
    "{field} is not an index:value pair with a 64-bit integer index",
    "the value in {field} is not a number",
    "index {index} appears twice",
    "index {index} is below {low}, where the indices start{if_zero}",
    "index {index} is above {high}, the last that n_features allows",
)


class Block(NamedTuple):
    """Rows with the indices as written, and the range of those."""

    labels: NDArray[np.float64]
    qids: NDArray[np.int64] | None
    starts: NDArray[np.int64]
    indices: NDArray[np.int64]
    values: NDArray[np.float64]
    lowest: int
    highest: int


def _texts(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """Pieces that hold whole lines, in the form that the parser takes."""
    held: list[bytes | memoryview] = []
    try:
        while piece := stream.read(PIECE_BYTES):
            if isinstance(piece, str):
                raise ValueError(f"{name} must be opened in binary mode")
            if cut := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1:
                yield b"".join([*held, memoryview(piece)[:cut], b"\n" * piece.endswith(b"\r", 0, cut), PADDING])
                held = []
            held.append(piece[cut:])
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):  # the system's fault, not the content's
            raise
        raise ValueError(f"{name} cannot be read: {error}") from error
    if any(held):
        yield b"".join([*held, b"\n", PADDING])


def _quote(text: bytes, start: int, ends: bytes) -> str:
    part = re.split(ends, text[start : start + _QUOTED_BYTES + 1])[0]
    return repr(part[:_QUOTED_BYTES].decode(errors="replace")) + "..." * (len(part) > _QUOTED_BYTES)


def _refuse_other_formats(start: bytes, name: str) -> None:
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, start.removesuffix(PADDING)):
            raise ValueError(f"{name} is {kind}")


def read_blocks(file: File, low: int, high: int, wants_qids: bool, threads: int) -> Iterator[Block]:
    """Indices outside [low, high] are an error."""
    line = 1
    with opened(file, "rb") as stream:
        texts = _texts(stream, name_of(file))
        for text, (fault, found, arrays) in map_in_order(
            lambda t: (t, parse(t, low, high, wants_qids)), texts, threads
        ):
            if fault and line == 1:
                _refuse_other_formats(text, name_of(file))
            line += found["lines"]
            if fault:
                cause = _FAULTS[fault - 1].format(
                    field=_quote(text, found["field"], rb"\s"),
                    index=found["index"],
                    low=low,
                    high=high,
                    if_zero="; pass zero_based=True if the file counts from 0" * (found["index"] == 0),
                )
                content = _quote(text, found["line"], rb"[\r\n]")
                raise ValueError(f"{name_of(file)}, line {line}: {cause}. The line is {content}")
            yield Block._make((*arrays, found["lowest"], found["highest"]))


def as_csr(values: NDArray[Any], indices: NDArray[Any], starts: NDArray[np.int64], n_features: int) -> Any:
    """Of parsed rows, which are sorted and have no index twice. The indices stay as narrow as they are, if they can."""
    narrow_starts = starts.astype(indices.dtype) if len(indices) < 2**31 else starts
    X = sparse.csr_array((values, indices, narrow_starts), shape=(len(starts) - 1, n_features))
    X.has_canonical_format = True
    return X


class _Growing:
    """An array that grows in place, which for a large one moves no memory."""

    def __init__(self, dtype: Any) -> None:
        self.array: NDArray[Any] = np.empty(0, dtype)
        self.size = 0

    def extend(self, items: NDArray[Any], shift: int = 0) -> None:
        start, self.size = self.size, self.size + len(items)
        if self.size > len(self.array):
            self.array.resize(self.size + start // 8, refcheck=False)
        added = self.array[start : self.size]
        added[:] = items
        if shift:
            added += shift

    def finish(self) -> NDArray[Any]:
        self.array.resize(self.size, refcheck=False)
        return self.array


class Pile:
    """Gathers rows, with their indices taken to count from `base`."""

    def __init__(self, base: int, dtype: Any, wants_qids: bool) -> None:
        self.base, self.lowest, self.highest = base, 1, -1
        self.labels, self.qids = _Growing(np.float64), _Growing(np.int64) if wants_qids else None
        self.starts, self.indices, self.values = _Growing(np.int64), _Growing(np.int32), _Growing(dtype)
        self.starts.extend(np.zeros(1))

    def __len__(self) -> int:
        return self.labels.size

    def add(self, block: Block, first: int, last: int) -> None:
        self.lowest, self.highest = min(self.lowest, block.lowest), max(self.highest, block.highest)
        if self.highest >= 2**31:
            self.indices.array = self.indices.array.astype(np.int64, copy=False)
        entries = slice(block.starts[first], block.starts[last])
        self.starts.extend(block.starts[first + 1 : last + 1], self.values.size - entries.start)
        self.indices.extend(block.indices[entries], -self.base)
        self.values.extend(block.values[entries])
        self.labels.extend(block.labels[first:last])
        if self.qids is not None and block.qids is not None:
            self.qids.extend(block.qids[first:last])

    def finish(self, base: int, n_features: int) -> tuple[Any, ...]:
        """X, y and perhaps the qids, now that the true base is known."""
        indices = self.indices.finish()
        if base != self.base:
            indices += self.base - base
        X = as_csr(self.values.finish(), indices, self.starts.finish(), n_features)
        return (X, self.labels.finish()) + (() if self.qids is None else (self.qids.finish(),))
