"""X dealt out among the workers by columns, so that no sum over them has a number for each column."""

import operator

import numpy as np

from talweg._checks import Vector
from talweg.distributed import blocks, sums
from talweg.distributed.blocks import Block
from talweg.distributed.rounds import Each, Parts, Scheduler, for_each, merged
from talweg.distributed.targets import Targets


class Dealt:
    """Strip s has the columns s, s + count, and so on. On the client it stands for one block that has all the rows."""

    def __init__(self, scheduler: Scheduler, by_rows: Parts, n_features: int, count: int, targets: Targets) -> None:
        dealt, n_blocks = for_each(blocks.deal_columns, by_rows, count), len(by_rows.keys)
        numbers = Parts.of(range(count)).select(np.arange(count).repeat(n_blocks).tolist())
        pieces = for_each(operator.getitem, dealt.select([*range(n_blocks)] * count), numbers)
        self.strips = scheduler.spread(merged(blocks.stack, pieces, n_blocks))
        self.scheduler, self.count, self.targets, self.shape = scheduler, count, targets, (len(targets.y), n_features)

    def multiply(self, coef: Vector) -> Vector:
        parts = Each(np.ascontiguousarray(coef[s :: self.count]) for s in range(self.count))
        return np.asarray(self.scheduler.reduce(Block.multiply, self.strips, parts))

    def multiply_transposed(self, vectors: Vector) -> Vector:
        result = np.empty((self.shape[1], vectors.shape[1]))
        for s, part in enumerate(self.scheduler.collect(Block.multiply_transposed, self.strips, vectors)):
            result[s :: self.count] = part
        return result

    def multiply_outer(self, vectors: Vector) -> Vector:
        """XXᵀ vectors, in one round."""
        return np.asarray(self.scheduler.reduce(sums.multiply_outer, self.strips, vectors))
