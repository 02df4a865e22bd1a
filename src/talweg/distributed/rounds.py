"""Rounds of tasks over the blocks of rows, on whichever scheduler Dask would use.

Tasks are pure, and a sum is taken in a tree that depends only on the number of blocks. Where a task runs, and how often
Dask must run it again, therefore changes no bit of a result.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof
from dask.task_spec import DataNode, Task, TaskRef

from talweg._checks import realigned

FAN_IN = 4
_SHARED_BYTES = 2**21  # an argument whose copies would take more is sent once, and the workers pass it on

logger = logging.getLogger("talweg.distributed")
Graph = dict[Any, Any]


@dataclass(frozen=True)
class Parts:
    """A value for each block, and the tasks or futures that give them."""

    graph: Graph
    keys: list[Any]

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Parts":
        keys = new_keys("part", len(values))
        return cls({key: DataNode(key, value) for key, value in zip(keys, values, strict=True)}, keys)

    def select(self, blocks: Sequence[int]) -> "Parts":
        return Parts(self.graph, [self.keys[k] for k in blocks])


class Each(list[Any]):
    """A value for each block, which travels in that block's task and so goes straight to its worker."""


def for_each(function: Callable[..., Any], *arguments: Any, index: tuple[int, ...] = ()) -> Parts:
    """Lazily, the function of each block's own value of those arguments that are Parts or Each, and of the others.

    The keys end with `index`, so that they can be those of a Dask array.
    """
    graph: Graph = {}
    count = next(len(argument.keys) for argument in arguments if isinstance(argument, Parts))
    columns = []
    for argument in arguments:
        if not isinstance(argument, Parts | Each) and count * sizeof(argument) > _SHARED_BYTES:
            argument = Parts.of([argument]).select([0] * count)
        if isinstance(argument, Parts):
            graph |= argument.graph
            columns.append(list(map(TaskRef, argument.keys)))
        else:
            columns.append(argument if isinstance(argument, Each) else [argument] * count)
    keys = [key + index for key in new_keys(function.__name__, count)]
    tasks = {key: Task(key, _call, function, *own) for key, *own in zip(keys, *columns, strict=True)}
    return Parts(graph | tasks, keys)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map(realigned, arguments))


def merged(function: Callable[..., Any], parts: Parts, size: int) -> Parts:
    """Lazily, the function of each run of this many parts."""
    runs = [parts.keys[first : first + size] for first in range(0, len(parts.keys), size)]
    keys = new_keys(function.__name__, len(runs))
    tasks = {key: Task(key, function, *map(TaskRef, run)) for key, run in zip(keys, runs, strict=True)}
    return Parts(parts.graph | tasks, keys)


def add(*terms: Any) -> Any:
    """The sum of numbers or arrays, or of tuples of them."""
    if isinstance(terms[0], tuple):
        return tuple(add(*column) for column in zip(*terms, strict=True))
    total = terms[0] + terms[1] if len(terms) > 1 else terms[0]
    for term in terms[2:]:
        total += term
    return total


def greatest(*terms: Any) -> Any:
    return np.max(terms, axis=0)


class Scheduler:
    def __init__(self, collection: Any, threads: int) -> None:
        self.get: Any = get_scheduler(collections=[collection])
        self.client: Any = getattr(self.get, "__self__", None)
        self.is_cluster = hasattr(self.client, "scheduler_info")
        self.threads, self.sent, self.last = threads, 0, None
        self.cluster_threads = len(self._slots())  # as the fit began, so that losing a worker changes no plan

    def keep(self, function: Callable[..., Any], *arguments: Any) -> Parts:
        """`for_each`, for many rounds. A cluster holds the values; a local scheduler streams them afresh each time."""
        parts = self._plan(function, arguments)
        if not self.is_cluster:
            return parts
        return Parts(dict(zip(parts.keys, self._run(parts, sync=False), strict=True)), parts.keys)

    def spread(self, parts: Parts) -> Parts:
        """Have a cluster hold these values evenly over its threads, for as long as their workers live."""
        tasks, slots, futures = [parts.graph[key] for key in parts.keys], self._slots(), {}
        inputs = Parts(parts.graph, [key for task in tasks for key in task.dependencies])
        held = dict(zip(inputs.keys, self._run(inputs, sync=False), strict=True))
        for k, task in enumerate(tasks):
            own = Parts({key: held[key] for key in task.dependencies} | {task.key: task}, [task.key])
            place = {"workers": slots[k % len(slots)], "allow_other_workers": True} if slots else {}
            futures[task.key] = self._run(own, sync=False, **place)[0]
        return Parts(futures, parts.keys)

    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """One round, which brings back each block's result."""
        return self._round(function, self._plan(function, arguments))

    def reduce(self, function: Callable[..., Any], *arguments: Any, by: Callable[..., Any] = add) -> Any:
        """One round, which brings back the blocks' results combined."""
        parts = self._plan(function, arguments)
        while len(parts.keys) > 2:
            parts = merged(by, parts, FAN_IN)
        return by(*self._round(function, parts))

    def _slots(self) -> list[str]:
        """A worker for each thread of the cluster."""
        threads = self.client.nthreads() if self.is_cluster else {}
        return [worker for k in range(max(threads.values(), default=0)) for worker in threads if k < threads[worker]]

    def _plan(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Parts:
        self.sent += sum(sizeof(argument) for argument in arguments if not isinstance(argument, Parts))
        return for_each(function, *arguments)

    def _round(self, function: Callable[..., Any], parts: Parts) -> list[Any]:
        start = time.perf_counter()
        if self.is_cluster:
            # Dask sends messages in batches, so this round would wait if the last one's release went just before it.
            self.last = self._run(parts, sync=False)
            results = list(map(realigned, self.client.gather(self.last)))
        else:
            results = list(self._run(parts))
        figures = function.__name__, self.sent, sizeof(results), time.perf_counter() - start
        logger.debug("%s: sent %d bytes, received %d, in %.3f s", *figures)
        self.sent = 0
        return results

    def _run(self, parts: Parts, **options: Any) -> Any:
        if not self.is_cluster:
            return self.get(parts.graph, parts.keys, num_workers=dask.config.get("num_workers", None) or self.threads)
        # Coefficients travel in the graph, where Dask can recover them from. Scattered data dies with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            # A plain dictionary would be hashed, with all the coefficients in it.
            return self.get(HighLevelGraph.from_collections(uuid4().hex, parts.graph), parts.keys, **options)


def new_keys(name: str, count: int) -> list[tuple[str, int]]:
    name = f"talweg-{name.strip('_')}-{uuid4().hex}"
    return [(name, k) for k in range(count)]
