"""The matrix that the engine reads: X as it was given or, for a long path, a copy that is quicker to read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._core.matrix.columns import relaid
from talweg._core.matrix.matrix import Matrix
from talweg.linear.model import Model
from talweg.linear.problem import Problem
from talweg.losses import Squared
from talweg.penalties import Setting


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
        if not (penalty._is_separable and getattr(penalty, "weights", None) is None):
            return np.ones(problem.n_features, bool)
        setting = self.setting.of_features(slice(None), 1)
        unlimited = setting._replace(lower=None, upper=None).at(alpha, problem.settings.l1_ratio)
        largest_gradient = (1 + 1e-9) * steepest * problem.design.matrix.sizes(problem.weights)
        in_reach = penalty._in_model(unlimited).would_move(largest_gradient)
        return in_reach | (setting.origin() != 0) if setting.is_limited else in_reach

    def to_whole(self, model: Model) -> Model:
        if self.kept is None:
            return model
        features, classes = np.divmod(model.columns, model.width)
        return model._replace(columns=self.kept[features] * model.width + classes)

    def to_part(self, model: Model) -> Model:
        if self.kept is None:
            return model
        features, classes = np.divmod(model.columns, model.width)
        return model._replace(columns=(self.kept.searchsorted(features) * model.width + classes).astype(np.int32))
