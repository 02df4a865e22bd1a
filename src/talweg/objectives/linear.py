"""The risk of a linear model, as a function of its coefficients."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, check_flag, check_vector
from talweg._core.objectives import linear as compiled
from talweg._core.penalties.penalty import ModelPenalty
from talweg._operands import one_for_each
from talweg._threads import count_threads, serial_blas
from talweg.objectives.data import ObjectiveOnData
from talweg.objectives.spectrum import bound_hessian, gram
from talweg.penalties import CompiledPenalty

MAX_DIRECT_SIDE = 5000


class EmpiricalRisk(ObjectiveOnData):
    """``weighted_mean(loss(y, X @ w + b + offset)) + alpha / 2 * |w|²``.

    The variable x is w, followed by b if there is an intercept. A penalty or constraint given to `minimize` acts on
    all of x, so give the intercept a weight of 0 there.

    Parameters
    ----------
    X : dense or sparse, with a row for each sample. It is not copied, and must not change.
    y : the targets; for a loss of classes any two labels, of which the greater is the positive one.
    loss : a name or an object from `talweg.losses`.
    alpha : the strength of the l2 term, which leaves out the intercept.
    fit_intercept : whether x ends with an intercept.
    sample_weight, offset : one number for each row.

    Attributes
    ----------
    size : the number of variables.
    classes : the two labels, or None for a regression.
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        loss: Any = "squared",
        *,
        alpha: float = 0.0,
        fit_intercept: bool = False,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> None:
        super().__init__(X, y, loss, alpha, sample_weight)
        n_rows, n_columns = self._X.shape
        if self.classes is not None and len(self.classes) > 2:
            raise ValueError(f"y must have two classes, not {len(self.classes)}; LinearClassifier fits more")
        self._y = check_vector(self._y, "y", n_rows)
        self._offset = None if offset is None else check_vector(offset, "offset", n_rows).copy()
        self.fit_intercept = check_flag(fit_intercept, "fit_intercept")
        self.size = n_columns + self.fit_intercept

    def _compile(self, threads: int) -> compiled.LinearRisk:
        X, loss = self._X, self.loss._compile()
        return compiled.LinearRisk(
            X.matrix, lambda: X.by_rows, loss, self._y, self._weights, self._offset, self.alpha, self.fit_intercept,
            threads,
        )  # fmt: skip

    def scores(self, x: ArrayLike, X: Any = None) -> Vector:
        """``X @ w + b``, without any offset. X is by default the objective's own."""
        x = one_for_each(x, "x", self.size, "variables")
        features = self._features(X)
        return np.asarray(features.matrix @ x[: features.shape[1]] + (x[-1] if self.fit_intercept else 0))

    @property
    def is_convex(self) -> bool:
        return True

    @property
    def gradient_bound(self) -> float | None:
        """G, for a loss of bounded slope and no l2 term."""
        slope = self.loss._compile().max_slope
        return slope * math.sqrt(self._gram_norm) if slope < math.inf and not self.alpha else None

    @property
    def smoothness(self) -> float | None:
        """β, for a loss of bounded curvature."""
        curvature = self.loss._compile().max_curvature
        return curvature * self._gram_norm + self.alpha if curvature < math.inf else None

    @property
    def strong_convexity(self) -> float | None:
        return self.alpha if self.alpha and not self.fit_intercept else None

    @cached_property
    def _mean_squares(self) -> Vector:
        """Of each column, that of the intercept included."""
        return np.append(self._X.matrix.moments(self._weights)[1], np.ones(int(self.fit_intercept)))

    @cached_property
    def _gram_norm(self) -> float:
        return bound_hessian(gram(self._X, self._weights, self.fit_intercept), float(self._mean_squares.sum()))

    @property
    def _diagonal(self) -> Vector | None:
        curvature = self.loss._compile().max_curvature
        diagonal = self._mean_squares * (curvature if curvature < math.inf else 1)
        if self.alpha:
            # Most of a wide problem's eigenvalues equal alpha, and the true diagonal would pull that cluster apart.
            # Going half way takes half the iterations on text. A column in huge units is still scaled in full.
            diagonal = math.sqrt(self.alpha) * np.sqrt(self.alpha + diagonal) + diagonal / 30
        if not 0 < diagonal.max() < math.inf:
            return None
        return np.where(diagonal > 1e-300, diagonal, diagonal.max())

    def _gap(self, x: Vector, penalty: Any, threads: int) -> float | None:
        dual = penalty._compile(self.size) if isinstance(penalty, CompiledPenalty) else None
        return self._compile(threads).gap(x.ravel(), dual) if isinstance(dual, ModelPenalty) else None


class Ridge(EmpiricalRisk):
    """``weighted_mean((y - X @ w - b)²) / 2 + alpha / 2 * |w|²``. The options are those of `EmpiricalRisk`."""

    def __init__(self, X: Any, y: ArrayLike, alpha: float = 1.0, **options: Any) -> None:
        super().__init__(X, y, "squared", alpha=alpha, **options)

    def solve(self, n_threads: int | None = None) -> Vector:
        """The minimiser, by a factorisation; where there are many, the one with the least ``|w|``."""
        from talweg.linear import direct

        if min(self._X.shape) > MAX_DIRECT_SIDE:
            raise ValueError(
                f"A direct solve needs at most {MAX_DIRECT_SIDE} rows or columns, but X has shape {self._X.shape}; "
                "use minimize or LinearRegressor"
            )
        y = self._y if self._offset is None else self._y - self._offset
        with serial_blas:
            (solution,) = direct.solve(
                self._X.array, y, self._weights, [self.alpha], self.fit_intercept, count_threads(n_threads)
            )
        return np.append(solution.coef, solution.intercept)[: self.size]


class LeastSquares(Ridge):
    """``weighted_mean((y - X @ w - b)²) / 2``. The options are those of `EmpiricalRisk`."""

    def __init__(self, X: Any, y: ArrayLike, *, alpha: float = 0.0, **options: Any) -> None:
        super().__init__(X, y, alpha, **options)


class Logistic(EmpiricalRisk):
    """``weighted_mean(log(1 + exp(-y (X @ w + b)))) + alpha / 2 * |w|²``. The options are those of `EmpiricalRisk`."""

    def __init__(self, X: Any, y: ArrayLike, alpha: float = 0.0, **options: Any) -> None:
        super().__init__(X, y, "logistic", alpha=alpha, **options)


class Hinge(EmpiricalRisk):
    """``weighted_mean(max(0, 1 - y (X @ w + b))) + alpha / 2 * |w|²``: the support vector machine. It is not smooth."""

    def __init__(self, X: Any, y: ArrayLike, alpha: float = 0.0, **options: Any) -> None:
        super().__init__(X, y, "hinge", alpha=alpha, **options)
