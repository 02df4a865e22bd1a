"""A linear model's data, checked where it lies."""

import warnings
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from talweg import penalties
from talweg._checks import is_dask
from talweg.distributed import blocks
from talweg.distributed.arrays import aligned, as_rows, check_dask_matrix, row_blocks
from talweg.distributed.blocks import Shape
from talweg.distributed.rounds import Parts, Scheduler, for_each
from talweg.distributed.targets import Targets, against_the_rest, beside, check_targets, encode, tally
from talweg.linear.problem import Problem, check_problem
from talweg.linear.settings import Settings

_PENALTIES = penalties.L1, penalties.SquaredL2, penalties.ElasticNet


@dataclass(frozen=True)
class RemoteProblem(Problem):
    """`design` has X's columns and no entries. While `targets` is None, the inherited vectors have an entry for each
    row, as in memory. Otherwise they only stand in for those on the workers.
    """

    scheduler: Scheduler
    blocks: Parts  # those that have rows
    shapes: list[Shape]
    targets: Parts | None = None

    @property
    def edges(self) -> Any:
        """The first row of each block, and then the number of rows."""
        return np.cumsum([0, *(shape.rows for shape in self.shapes)])

    def one_against_the_rest(self, k: int) -> "RemoteProblem":
        part: Any = super().one_against_the_rest(k)
        return replace(part, targets=self.targets and for_each(against_the_rest, self.targets, k))  # type: ignore[no-any-return]

    def with_targets(self) -> tuple["RemoteProblem", Parts]:
        """The blocks that have weight, and their targets."""
        if self.targets is not None:
            return self, self.targets
        edges = self.edges
        spans = list(map(slice, edges[:-1], edges[1:]))
        kept = [k for k, span in enumerate(spans) if self.weights[span].any()]
        targets = [
            Targets(self.y[span], self.weights[span], None if self.offset is None else self.offset[:, span])
            for span in (spans[k] for k in kept)
        ]
        problem = replace(self, blocks=self.blocks.select(kept), shapes=[self.shapes[k] for k in kept])
        return problem, self.scheduler.keep(beside, problem.blocks, Parts.of(targets))


def check_remote_problem(
    X: Any, y: Any, settings: Settings, sample_weight: Any, offset: Any, class_weight: Any
) -> RemoteProblem:
    """If any of y, the weights and the offset is a Dask array, the client holds nothing for each row."""
    _check_support(settings)
    check_dask_matrix(X)
    if y is None:
        raise ValueError("A linear model requires y to be passed, but the target y is None")
    scheduler = Scheduler(X, settings.threads)
    parts = scheduler.keep(blocks.Block, row_blocks(X))
    shapes = scheduler.collect(blocks.measure, parts)
    lengths = [shape.rows for shape in shapes]
    if not (kept := np.flatnonzero(lengths).tolist()):
        raise ValueError("X is empty: it has 0 sample(s) while a minimum of 1 is required.")
    if len(widths := {shapes[k].columns for k in kept}) > 1:
        raise ValueError(f"The blocks of X must have the same columns, but their widths are {sorted(widths)}")
    n_features = widths.pop()

    if not any(map(is_dask, (y, sample_weight, offset))):
        local = check_problem(_no_entries(sum(lengths), n_features), y, settings, sample_weight, offset, class_weight)
        targets = None
    else:

        def split(values: Any, name: str) -> Parts:
            return aligned(as_rows(values, name), name, lengths, scheduler).select(kept)

        if as_rows(y, "y").shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() to silence this."
            warnings.warn(message, DataConversionWarning, stacklevel=5)
        edges = np.cumsum([0, *lengths])
        weights = 1.0 if sample_weight is None else sample_weight
        given = scheduler.keep(
            check_targets,
            Parts.of([range(edges[k], edges[k + 1]) for k in kept]),
            split(y, "y"),
            weights if isinstance(weights, Real) else split(weights, "sample_weight"),
            None if offset is None else split(offset, "offset"),
            settings.loss,
        )
        local, weighted, keys = _summarize(scheduler, given, n_features, settings, class_weight)
        if offset is not None:
            local = replace(local, offset=_check_offset_shape(as_rows(offset, "offset").shape, local.width))
        kept = [kept[k] for k in weighted]
        targets = for_each(encode, given.select(weighted), keys, settings.loss.classifies)
        targets = scheduler.keep(beside, parts.select(kept), targets)
    return RemoteProblem(
        **vars(local), scheduler=scheduler, blocks=parts.select(kept), shapes=[shapes[k] for k in kept], targets=targets
    )


def _check_support(settings: Settings) -> None:
    if not settings.loss._compile().is_smooth:
        raise ValueError(
            f"The {type(settings.loss).__name__} loss is not available on Dask arrays, since it has a kink. "
            "'huber' and 'squared_hinge' are smooth."
        )
    if type(settings.penalty) not in _PENALTIES:
        raise ValueError(
            f"The {type(settings.penalty).__name__} penalty is not available on Dask arrays. "
            "The l1 and l2 penalties and the elastic net are."
        )


def _summarize(
    scheduler: Scheduler, given: Parts, n_features: int, settings: Settings, class_weight: Any
) -> tuple[Problem, list[int], Parts]:
    """A problem with a row for each label of each block, which has the classes and class weights of the whole.

    Also return which blocks have weight, and the keys that encode them.
    """
    tallies = scheduler.collect(tally, given, settings.loss.classifies)
    if not (largest := max(own for own, _, _ in tallies)):
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero")
    labels = np.concatenate([labels for _, labels, _ in tallies])
    weights = np.concatenate([own / largest * sums for own, _, sums in tallies])
    local = check_problem(_no_entries(len(labels), n_features), labels, settings, weights, None, class_weight)
    weighted, keys, first = [], [], 0
    for k, (own, names, sums) in enumerate(tallies):
        span = slice(first, first := first + len(names))
        if local.weights[span].any():
            weighted.append(k)
            keys.append((own, names, local.y[span], local.weights[span] / np.where(sums > 0, sums, 1)))
    return replace(local, row_weight=local.row_weight / largest), weighted, Parts.of(keys)


def _check_offset_shape(shape: tuple[Any, ...], width: int) -> Any:
    """Return a stand-in."""
    if width == 1 and len(shape) != 1:
        raise ValueError(f"offset should be a 1d array, but has shape {shape}")
    if width > 1 and shape[1:] != (width,):
        raise ValueError(f"offset needs a column for each of the {width} classes, but has shape {shape}")
    return np.zeros((width, 1))


def _no_entries(n_rows: int, n_features: int) -> Any:
    return (sparse.csr_array if n_rows < n_features else sparse.csc_array)((n_rows, n_features))
