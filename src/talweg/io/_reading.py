"""One read of a set of files: its checked arguments, and the columns that the files share."""

import warnings
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from talweg._checks import check_flag
from talweg._threads import count_threads
from talweg.io._blocks import Block, Pile, read_blocks
from talweg.io._files import File, is_path, name_of

_MAX_FEATURES = 2**63 - 1


class Layout(NamedTuple):
    """What `scan_libsvm` finds in a set of files."""

    n_features: int
    zero_based: bool
    n_rows: tuple[int, ...]  # of each file
    n_entries: tuple[int, ...]


class Reading:
    """The checked arguments of a read."""

    def __init__(self, files: Any, n_features: Any, zero_based: Any, qid: Any, dtype: Any, n_threads: Any) -> None:
        is_one = is_path(files) or hasattr(files, "read") or not isinstance(files, Iterable)
        self.files: list[Any] = [files] if is_one else list(files)
        if not self.files:
            raise ValueError("files is empty: there is nothing to read")
        is_count = isinstance(n_features, Integral) and not isinstance(n_features, bool)
        if not (n_features is None or (is_count and 0 <= n_features <= _MAX_FEATURES)):
            raise ValueError(f"n_features must be an integer from 0 to 2**63 - 1, not {n_features!r}")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
        self.n_features = None if n_features is None else int(n_features)
        self.base = None if zero_based is None else 1 - check_flag(zero_based, "zero_based")
        self.qid, self.dtype, self.threads = check_flag(qid, "qid"), dtype, count_threads(n_threads)

    def blocks(self, file: File) -> Iterator[Block]:
        high = _MAX_FEATURES if self.n_features is None else self.n_features - (self.base == 0)
        return read_blocks(file, self.base or 0, high, self.qid, self.threads)

    def pile(self) -> Pile:
        return Pile(1 if self.base is None else self.base, self.dtype, self.qid)

    def settle(self, lowest: int, highest: int) -> tuple[int, int]:
        """Fix the base and the width, given the range of all the indices."""
        if self.base is None and self.n_features is not None:
            names = ", ".join(map(name_of, self.files))
            if lowest == 0 and highest == self.n_features:
                raise ValueError(f"{names}: the indices run from 0 to {highest}, too many for n_features={highest}")
            if lowest > 0 and 0 < highest < self.n_features:
                warnings.warn(
                    f"{names}: neither index 0 nor index {self.n_features} appears, so the indices could count from 0 "
                    "or from 1. They were read from 1, which shifts every column if the file that set n_features "
                    "counts from 0. Pass zero_based, or read the files together with read_libsvm_files.",
                    stacklevel=4,
                )
        if self.base is None:
            self.base = min(lowest, 1)
        if self.n_features is None:
            self.n_features = max(highest + 1 - self.base, 0)
        return self.base, self.n_features

    def whole(self) -> list[tuple[Any, ...]]:
        piles = [self.pile() for _ in self.files]
        for file, pile in zip(self.files, piles, strict=True):
            for block in self.blocks(file):
                pile.add(block, 0, len(block.labels))
        base, n_features = self.settle(min(pile.lowest for pile in piles), max(pile.highest for pile in piles))
        return [pile.finish(base, n_features) for pile in piles]

    def scan(self) -> Layout:
        lowest, highest = 1, -1
        rows, entries = [0] * len(self.files), [0] * len(self.files)
        for k, file in enumerate(self.files):
            for block in self.blocks(file):
                lowest, highest = min(lowest, block.lowest), max(highest, block.highest)
                rows[k] += len(block.labels)
                entries[k] += int(block.starts[-1])
        base, n_features = self.settle(lowest, highest)
        return Layout(n_features, base == 0, tuple(rows), tuple(entries))

    def batches(self, size: int, base: int, n_features: int) -> Iterator[tuple[Any, ...]]:
        pile = self.pile()
        for file in self.files:
            for block in self.blocks(file):
                first = 0
                while first < len(block.labels):
                    last = min(first + size - len(pile), len(block.labels))
                    pile.add(block, first, last)
                    first = last
                    if len(pile) == size:
                        yield pile.finish(base, n_features)
                        pile = self.pile()
        if len(pile):
            yield pile.finish(base, n_features)
