"""Scores on a Dask array: lazy ones for the user, and held-out ones for cross-validation."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector, is_dask
from talweg.distributed import sums
from talweg.distributed.arrays import aligned, as_rows, check_dask_matrix, lengths_of, row_blocks
from talweg.distributed.blocks import Block
from talweg.distributed.problem import RemoteProblem
from talweg.distributed.rounds import Parts, Scheduler, for_each
from talweg.linear.model import Model

_BATCH_NUMBERS = 2**23  # of coefficients, or of held-out scores, in one round


def predict_lazily(model: Any, method: str, X: Any, offset: Any) -> Any:
    """A Dask array of that method's result on each block. Only lining up an offset with unknown chunks computes."""
    check_dask_matrix(X)
    model = copy.copy(model)  # a later fit must not reach it
    model.n_threads = 1
    width, n_features = model._dense_coef().shape
    row = sparse.csr_array((1, n_features if np.isnan(X.shape[1]) else X.shape[1]))
    sample = getattr(model, method)(row, None if offset is None else np.zeros((1, width) if width > 1 else 1))
    if offset is not None:
        offset = as_rows(offset, "offset")
        if is_dask(offset) and np.array_equal(offset.chunks[0], X.chunks[0], equal_nan=True):
            offset = row_blocks(offset)
        else:
            scheduler = Scheduler(X, 1)
            offset = aligned(offset, "offset", lengths_of(X, scheduler), scheduler)
    shared = Parts.of([model]).select([0] * X.numblocks[0])
    parts = for_each(_predict, row_blocks(X), offset, shared, method, sample[:0], index=(0,) * (sample.ndim - 1))
    chunks = (X.chunks[0], *((size,) for size in sample.shape[1:]))
    return da.Array(parts.graph, parts.keys[0][0], chunks, meta=sample[:0])


def _predict(X: Any, offset: Any, model: Any, method: str, empty: Any) -> Any:
    X = Block(X).array
    return getattr(model, method)(X, offset) if X.shape[0] else empty


def held_out_scores(problem: RemoteProblem, rows: NDArray[np.intp], models: Sequence[Model]) -> Iterator[Vector]:
    """As in `linear.scoring`. Many models share each round."""
    width, edges, order = problem.width, problem.edges, rows.argsort(kind="stable")
    pieces = np.split(rows[order], rows[order].searchsorted(edges[1:-1]))
    used = [k for k, piece in enumerate(pieces) if len(piece)]
    own_rows, places = Parts.of([pieces[k] - edges[k] for k in used]), order.argsort()
    count = max(_BATCH_NUMBERS // (width * max(len(rows), problem.n_features)), 1)
    for first in range(0, len(models), count):
        batch = models[first : first + count]
        coef = np.vstack([model.to_dense(problem.n_features) for model in batch]).T
        stacked = sums.Coefficients.of(np.ascontiguousarray(coef), np.concatenate([model.intercept for model in batch]))
        found = problem.scheduler.collect(sums.score_rows, problem.blocks.select(used), own_rows, stacked)
        for scores in np.hstack(found).take(places, axis=1).reshape(len(batch), width, len(rows)):
            if problem.offset is not None:
                scores += problem.offset[:, rows]
            yield scores.T if width > 1 else scores[0]


class HeldOutRows:
    """What a scorer gets in the place of X. The estimator that comes with it knows its scores on these rows."""

    def __init__(self, n_rows: int, n_features: int) -> None:
        self.shape = n_rows, n_features

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise ValueError("On Dask arrays a scorer cannot read X; it may only pass X to the estimator's methods")

    __getitem__ = __matmul__ = __array__
