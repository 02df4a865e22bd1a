"""Reading a set of LIBSVM files into Dask arrays. The text is parsed once, into binary blocks on disk."""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from talweg._checks import check_count
from talweg.io._blocks import Pile, as_csr
from talweg.io._files import is_path, name_of
from talweg.io._reading import Reading

_FORMAT = 1  # of the cache
_ROW_ENTRIES = 4  # a row takes about as much memory in a fit as this many entries


class _Parsed(NamedTuple):
    folder: str
    rows: list[int]  # of each block
    lowest: int
    highest: int


def read_libsvm_dask(
    files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    n_features: int | None = None,
    zero_based: bool | None = None,
    dtype: DTypeLike = np.float64,
    block_entries: int = 2_000_000,
    cache: str | os.PathLike[str] | None = None,
) -> tuple[Any, Any]:
    """Read LIBSVM files of any size into Dask arrays X and y, with one width and one first index for all.

    Each file is parsed now, by one task. The arrays then load its blocks from disk whenever Dask asks for them.
    `n_features`, `zero_based` and `dtype` are as for `read_libsvm`.

    Parameters
    ----------
    files : path or list of paths
        Their rows are stacked in this order.
    block_entries : int
        About how many non-zeros go in each block of X, at 12 bytes each.
    cache : path, optional
        A folder for the blocks, which every worker must see. A later call reuses those of the files that have not
        changed. The default is a temporary folder, which is removed when this process ends.

    Returns
    -------
    X : dask.array.Array, with blocks of scipy.sparse.csr_array
    y : dask.array.Array
    """
    try:
        import dask
        import dask.array as da
    except ImportError as error:
        raise ImportError("read_libsvm_dask needs Dask: pip install 'talweg[dask]'") from error
    from talweg.distributed.rounds import Parts, Scheduler, for_each

    reading = Reading(files, n_features, zero_based, False, dtype, None)
    size = check_count(block_entries, "block_entries")
    for file in reading.files:
        if not is_path(file):
            raise ValueError(f"Workers open the files themselves, so each must be a path, not a {type(file).__name__}")
        os.stat(file)  # a missing file fails before any is parsed
    if cache is None:
        cache = tempfile.mkdtemp(prefix="talweg-", dir=dask.config.get("temporary-directory", None))
        atexit.register(_remove, cache, os.getpid())
    os.makedirs(cache, exist_ok=True)

    paths = Parts.of([os.path.abspath(name_of(file)) for file in reading.files])
    options = reading.n_features, zero_based, np.dtype(dtype).name, size
    parsed = Scheduler(da.empty(0), reading.threads).collect(_parse, paths, os.path.abspath(cache), options)
    base, width = reading.settle(min(file.lowest for file in parsed), max(file.highest for file in parsed))
    stems = Parts.of([os.path.join(file.folder, str(k)) for file in parsed for k in range(len(file.rows))])
    rows = tuple(count for file in parsed for count in file.rows)
    X, y = for_each(_load_rows, stems, base, width, index=(0,)), for_each(_load_labels, stems)
    return (
        da.Array(X.graph, X.keys[0][0], (rows, (width,)), meta=sparse.csr_array((0, 0), dtype=dtype)),
        da.Array(y.graph, y.keys[0][0], (rows,), meta=np.empty(0)),
    )


def _parse(path: str, cache: str, options: tuple[Any, Any, str, int]) -> _Parsed:
    """The blocks appear all at once, so a task that dies, or that runs twice, leaves nothing half written."""
    if not os.path.isdir(cache):
        raise ValueError(f"A worker cannot see the folder {cache}; pass as cache one that all the workers share")
    status = os.stat(path)
    identity = repr((_FORMAT, path, status.st_size, status.st_mtime_ns, options))
    folder = Path(cache, hashlib.sha256(identity.encode()).hexdigest()[:32])
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            (draft := Path(scratch, "blocks")).mkdir()
            (draft / "layout.json").write_text(json.dumps(_write_blocks(path, draft, *options)))
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return _Parsed(str(folder), *json.loads((folder / "layout.json").read_text()))


def _write_blocks(
    path: str, folder: Path, n_features: Any, zero_based: Any, dtype: str, size: int
) -> tuple[list[int], int, int]:
    """Indices are kept as they were written, since another file may yet show where they start."""
    rows: list[int] = []
    pile, room, lowest, highest = Pile(0, dtype, False), size, 1, -1

    def write(pile: Pile) -> None:
        with open(folder / f"{len(rows)}.rows", "wb") as file:
            for part in (pile.values, pile.indices, pile.starts):
                np.save(file, part.finish())
        np.save(folder / f"{len(rows)}.npy", pile.labels.finish())
        rows.append(len(pile))

    for block in Reading([path], n_features, zero_based, False, dtype, 1).blocks(path):
        lowest, highest = min(lowest, block.lowest), max(highest, block.highest)
        first, count = 0, len(block.labels)
        costs = block.starts[: count + 1] + _ROW_ENTRIES * np.arange(count + 1)
        while first < count:
            last = min(int(costs.searchsorted(costs[first] + room)), count)
            pile.add(block, first, last)
            first, room = last, room - int(costs[last] - costs[first])
            if room <= 0:
                write(pile)
                pile, room = Pile(0, dtype, False), size
    if len(pile) or not rows:
        write(pile)
    return rows, int(lowest), int(highest)


def _load_rows(stem: str, base: int, n_features: int) -> Any:
    with open(stem + ".rows", "rb") as file:
        values, indices, starts = np.load(file), np.load(file), np.load(file)
    indices -= base
    return as_csr(values, indices, starts, n_features)


def _load_labels(stem: str) -> Any:
    return np.load(stem + ".npy")


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        shutil.rmtree(folder, ignore_errors=True)
