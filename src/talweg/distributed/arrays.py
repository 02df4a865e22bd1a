"""From Dask and NumPy arrays to blocks of whole rows that line up."""

from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef

from talweg._checks import as_array, is_dask
from talweg.distributed import blocks
from talweg.distributed.rounds import Parts, Scheduler, merged, new_keys


def check_dask_matrix(X: Any) -> None:
    if not isinstance(X, da.Array):
        raise ValueError(f"X is a Dask {type(X).__name__}, not a Dask array; convert it, as with X.to_dask_array()")
    if X.ndim != 2:
        raise ValueError(f"X must be a 2D array, but has shape {X.shape}")


def row_blocks(array: Any) -> Parts:
    """Chunks that lie side by side are joined."""
    chunks = array.to_delayed().ravel()
    parts = Parts(dict(chunks[0].dask), [chunk.key for chunk in chunks])
    across = len(chunks) // array.numblocks[0]
    return parts if across == 1 else merged(blocks.side_by_side, parts, across)


def as_rows(values: Any, name: str) -> Any:
    """A Dask array if it is any Dask collection, and otherwise a NumPy one."""
    array: Any = values
    if not is_dask(values):
        array = as_array(values, name)
    elif hasattr(values, "to_dask_array"):  # which would turn categories and nullable numbers into objects, and warn
        array = values.map_partitions(blocks.from_frame, meta=np.empty((0,) * values.ndim))
        if array.ndim == 2:
            array = da.Array(array.dask, array.name, (array.chunks[0], (len(values.columns),)), meta=array._meta)
    elif not isinstance(values, da.Array):
        raise ValueError(f"{name} is a Dask {type(values).__name__}, not a Dask array")
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} needs an entry for each row, but has shape {array.shape}")
    return array


def lengths_of(array: Any, scheduler: Scheduler) -> list[int]:
    """Of the blocks of rows. Unknown ones take a round."""
    if np.isnan(array.shape[0]):
        return scheduler.collect(blocks.count_rows, row_blocks(array))
    return list(array.chunks[0])


def aligned(array: Any, name: str, lengths: list[int], scheduler: Scheduler) -> Parts:
    """The result of `as_rows`, cut into blocks of these lengths."""
    own = lengths_of(array, scheduler) if is_dask(array) else [len(array)]
    if sum(own) != sum(lengths):
        raise ValueError(f"Inconsistent numbers of samples: X has {sum(lengths)} rows, but {name} has {sum(own)}")
    if not is_dask(array):
        return Parts.of(np.split(array, np.cumsum(lengths)[:-1]))
    source = row_blocks(array)
    if own == lengths:
        return source
    starts, edges = np.cumsum([0, *own]), np.cumsum([0, *lengths])
    firsts = np.minimum(starts.searchsorted(edges[:-1], "right") - 1, len(own) - 1)
    lasts = np.maximum(starts.searchsorted(edges[1:]), firsts + 1)
    keys = new_keys("cut", len(lengths))
    tasks = {
        key: Task(key, blocks.cut, int(edge - starts[first]), length, *map(TaskRef, source.keys[first:last]))
        for key, edge, length, first, last in zip(keys, edges, lengths, firsts, lasts, strict=False)
    }
    return Parts(source.graph | tasks, keys)
