"""The matrix that the engine reads: X as it was given, or a copy that is quicker to read."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._core.matrix.columns import relaid
from talweg._core.matrix.matrix import Matrix
from talweg._design import check_design
from talweg.linear.model import Model
from talweg.linear.problem import Problem
from talweg.losses import Squared
from talweg.penalties import Penalty, Setting


@dataclass(frozen=True)
class Layout:
    matrix: Matrix
    setting: Setting
    kept: NDArray[np.int32] | None = None  # the features that it has, if not all

    def for_path(self, problem: Problem, last_alpha: float, steepest: float, start: Model | None) -> "Layout":
        """Products are quickest when the vector that they read at random is the short one, so a wide X goes by columns
        and a tall one by rows. While no row's slope is above `steepest`, rare features cannot enter, and are left out.
        """
        X = problem.design.array
        if not sparse.issparse(X):
            return self
        if X.shape[0] >= X.shape[1]:
            goes_by_rows = X.format == "csc" and isinstance(problem.settings.loss, Squared)
            return Layout(relaid(self.matrix, None, by_rows=True), self.setting) if goes_by_rows else self
        in_reach = self._in_reach(problem, last_alpha, steepest)
        if start is not None:
            in_reach[start.columns // start.width] = True
        in_reach[0] = True  # never none
        kept = np.flatnonzero(in_reach).astype(np.int32)
        if X.format == "csc" and 2 * len(kept) > len(in_reach):
            return self
        matrix = relaid(self.matrix, kept, by_rows=False)
        if len(kept) == len(in_reach):
            return Layout(matrix, self.setting)
        return Layout(matrix, self.setting.of_features(kept, problem.width), kept)

    def _in_reach(self, problem: Problem, alpha: float, steepest: float) -> NDArray[np.bool_]:
        penalty = problem.settings.penalty
        if not _is_featurewise(penalty):
            return np.ones(problem.n_features, bool)
        setting = self.setting.of_features(slice(None), 1)
        unlimited = setting._replace(lower=None, upper=None).at(alpha, problem.settings.l1_ratio)
        largest_gradient = (1 + 1e-9) * steepest * problem.design.matrix.sizes(problem.weights)
        in_reach = penalty._in_model(unlimited).would_move(largest_gradient)
        return in_reach | (setting.origin() != 0) if setting.is_limited else in_reach


def without_empty_columns(problem: Problem) -> tuple[Problem, NDArray[np.int32] | None]:
    """If X is far wider than it has entries, so that no cost follows its width. Also return the features kept."""
    X, settings = problem.design.array, problem.settings
    if not (sparse.issparse(X) and 0 < 8 * X.nnz < X.shape[1] and _is_featurewise(settings.penalty)):
        return problem, None
    is_forced = (settings.lower is not None and settings.lower.max() > 0) or (
        settings.upper is not None and settings.upper.min() < 0
    )
    if is_forced:  # the limits move even empty columns from zero
        return problem, None
    X = X.tocoo(copy=False)
    kept, columns = np.unique(X.col, return_inverse=True)
    design = check_design(sparse.csr_array((X.data, (X.row, columns)), (X.shape[0], len(kept))), settings.threads)
    arrays = {name: getattr(settings, name) for name in ("penalty_factor", "lower", "upper")}
    settings = replace(settings, **{name: array[kept] for name, array in arrays.items() if array is not None})
    return replace(problem, design=design, settings=settings), kept.astype(np.int32)


def _is_featurewise(penalty: Penalty) -> bool:
    """Whether it is the same on any subset of the features."""
    return penalty._is_separable and getattr(penalty, "weights", None) is None
