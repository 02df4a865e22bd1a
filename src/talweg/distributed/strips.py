"""A plain l2 penalty on wide sparse X, where a vector with a number for each column is too dear to send in each round.

The optimum is Xᵀa for some a with a number for each row. So the workers deal the columns out among themselves, once,
and a round gives XXᵀa. Each round adds the gradient to a set of directions, and the engine solves the problem on their
span: a working set of directions, which takes no more rounds than conjugate gradients would on a quadratic.
"""

from math import ceil

import numpy as np

from talweg._checks import Vector
from talweg._core.engine.engine import Engine
from talweg._core.penalties.separable import ElasticNet
from talweg._design import check_design
from talweg.distributed import kernels, targets
from talweg.distributed.dealt import Dealt
from talweg.distributed.risk import EPS, Risk
from talweg.distributed.subproblems import Proposal, solve

LEAST_FEATURES = 2**17  # below which their vectors cost a round less than its latency does
MOST_DIRECTIONS = 64  # for each class
MOST_ROUNDS = 100  # for one alpha, after which the columns' scales must be what is holding it back
MOST_PIECES = 10_000  # each is a task
STRIP_ENTRIES = 2 * 10**7


def count_strips(risk: Risk, memory: int) -> int:
    """0 if they would not pay. They copy X, which a local scheduler would do again in every round."""
    is_wide = risk.n_features >= max(LEAST_FEATURES, 4 * risk.n_rows)
    fits = 24 * MOST_DIRECTIONS * risk.width * risk.n_rows <= memory
    if not (is_wide and fits and all(shape.is_sparse for shape in risk.problem.shapes)):
        return 0
    threads = risk.scheduler.cluster_threads
    count = threads and threads * ceil(risk.entries / (threads * STRIP_ENTRIES))
    return count if count * len(risk.blocks.keys) <= MOST_PIECES and count <= risk.n_features else 0


class Strips:
    """The directions Xᵀa are orthonormal."""

    def __init__(self, risk: Risk, count: int) -> None:
        self.problem = problem = risk.with_rows(targets.all_rows)
        rows = targets.Targets(problem.y, problem.weights, problem.offset)
        self.X = Dealt(risk.scheduler, risk.blocks, risk.n_features, count, rows)
        self.risk, self.intercept = risk, risk.first_intercept
        self.bases, self.images = np.empty((2, MOST_DIRECTIONS * risk.width, risk.n_rows))  # each a, and its XXᵀa
        self.coef = np.zeros((0, risk.width))  # of the directions
        risk.passes += 3

    def propose(self, intercept: Vector, ridge: float, goal: float) -> Proposal:
        """It is sharp if it meets the goal. The intercept's step is from the one given."""
        gap = 1.0
        for _ in range(MOST_ROUNDS):
            gap_within = self._solve(ridge, max(0.1 * goal, 0.003 * min(gap, 1)))
            value, slope = self._expand()
            objective = value + ridge * float(np.vdot(self.coef, self.coef)) / 2
            coef, growth = self.coef, self._extend(slope)
            gap = gap_within + self.risk.relative(growth / (2 * ridge), objective)
            if not gap > 0.8 * goal or (len(coef) == len(self.coef) and gap_within <= 0.1 * goal):
                break
        combination = np.ascontiguousarray(self.bases[: len(self.coef)].T @ self.coef)
        result = self.X.multiply_transposed(combination)
        self.risk.passes += 1
        return Proposal(slice(None), result, self.intercept - intercept, is_sharp=gap <= goal)

    def _solve(self, ridge: float, tol: float) -> float:
        """On the span of the directions. Return the gap there."""
        if not (size := len(self.coef)):
            return 1.0
        settings, penalty = self.risk.settings, ElasticNet(0, ridge)
        loss, matrix = settings.loss._compile(), check_design(self.images[:size].T, settings.threads).matrix
        engine = Engine(matrix, self.problem.risk(loss), trusts_scales=True)
        model, gap, _ = solve(engine, penalty, self.coef, tol)
        self.coef, self.intercept = model.to_dense(size).T, model.intercept
        if size + self.risk.width > len(self.bases):  # start again from the span of the solution
            rotation, self.coef = np.linalg.qr(self.coef)
            for vectors in (self.bases, self.images):
                vectors[: len(self.coef)] = rotation.T @ vectors[:size]
        return gap

    def _expand(self) -> tuple[float, Vector]:
        problem = self.problem
        scores = self.coef.T @ self.images[: len(self.coef)] + self.intercept[:, None]
        if problem.offset is not None:
            scores += np.where(problem.weights > 0, problem.offset, 0)
        return kernels.expand_rows(self.risk.loss, problem.y, problem.weights, scores, 1)[:2]

    def _extend(self, slope: Vector) -> float:
        """Add the part of each class's gradient that lies outside the span. Return its squared length."""
        size = len(self.coef)
        for _ in range(2):  # once leaves too much rounding
            slope = slope - (slope @ self.images[:size].T) @ self.bases[:size]
        self.risk.passes += 2
        images = self.X.multiply_outer(np.ascontiguousarray(slope.T)).T
        images = np.where(self.problem.weights > 0, images, 0)
        squares, axes = np.linalg.eigh(slope @ images.T)
        is_new = squares > np.sqrt(EPS) * abs(squares).max()
        rotation = (axes[:, is_new] / np.sqrt(squares[is_new])).T
        new = slice(size, size + len(rotation))
        self.bases[new], self.images[new] = rotation @ slope, rotation @ images
        self.coef = np.vstack([self.coef, np.zeros((len(rotation), self.risk.width))])
        return float(abs(squares).sum())
