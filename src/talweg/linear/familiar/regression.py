"""Lasso, ElasticNet, Ridge and the first two's cross-validated forms."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from talweg._checks import Vector, as_array, check_number, check_vector
from talweg.linear.base import Regressor
from talweg.linear.dispatch import fit_alphas
from talweg.linear.familiar.common import Familiar
from talweg.linear.fitting import join_classes, warn_of_trouble
from talweg.linear.model import Fit
from talweg.linear.problem import Problem
from talweg.linear.validation import CrossValidation, check_l1_ratios, splitter_for


class _ByTarget(Regressor, Familiar):
    """Fits each column of a 2-D y by itself."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to an array, a sparse matrix or a data frame. y may have a column for each of several targets."""
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        y = None if y is None else as_array(y, "y")
        targets = list(y.T) if y is not None and y.ndim == 2 and y.size else [y]
        first, encoding = self._translate(X, targets[0], sample_weight, l1_ratio=self._l1_ratio())
        problems = [first, *(replace(first, y=check_vector(target, "y", len(first.y))) for target in targets[1:])]
        alphas, starts = self._alphas(first, len(targets)), self._starts(first, len(targets))
        fits = [
            fit_alphas(problem, np.array([alpha]), start).fits[0]
            for problem, alpha, start in zip(problems, alphas, starts, strict=True)
        ]
        warn_of_trouble(fits, first.settings)

        self._keep_fit(joined := join_classes(*fits), first, encoding)
        if np.ndim(y) == 2:
            self.intercept_ = joined.model.intercept
        self._keep_details(problems, fits)
        return self

    def _starts(self, problem: Problem, count: int) -> list[Any]:
        start = self._start(problem, count)
        return [None if start is None else start.of_class(k) for k in range(count)]

    def _l1_ratio(self) -> Any:
        raise NotImplementedError

    def _alphas(self, problem: Problem, count: int) -> list[float]:
        raise NotImplementedError

    def _keep_details(self, problems: list[Problem], fits: list[Fit]) -> None:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _absolute_gap(problem: Problem, fit: Fit) -> float:
    """A bound on the gap in the objective's units. The empty model's objective is no less, and needs no pass over X."""
    y = problem.y - problem.weights @ problem.y if problem.settings.fit_intercept else problem.y
    with np.errstate(over="ignore"):
        return fit.outcome.gap and fit.outcome.gap * float((problem.weights * y) @ y) / 2


class ElasticNet(_ByTarget):
    """Minimises mean((y − X @ w − b)²) / 2 + alpha × (l1_ratio |w|₁ + (1 − l1_ratio) |w|² / 2), as scikit-learn's does.

    `tol` bounds the relative duality gap, which `gap_` reports. `precompute`, `copy_X`, `random_state` and
    `selection` have no effect.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-6,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, check_input: bool = True) -> Self:
        """Fit to an array, a sparse matrix or a data frame, which is always checked. y may have several columns."""
        return self._fit(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_array(self._dense_coef())

    def _l1_ratio(self) -> Any:
        return self.l1_ratio

    def _alphas(self, problem: Problem, count: int) -> list[float]:
        return [check_number(self.alpha, "alpha")] * count

    def _keep_details(self, problems: list[Problem], fits: list[Fit]) -> None:
        gaps = list(map(_absolute_gap, problems, fits))
        self.dual_gap_ = gaps[0] if len(fits) == 1 else np.array(gaps)
        if len(fits) > 1:
            self.n_iter_ = [fit.outcome.steps for fit in fits]


class Lasso(ElasticNet):
    """Minimises mean((y − X @ w − b)²) / 2 + alpha |w|₁, as scikit-learn's does. See `ElasticNet`."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-6,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store_parameters(locals())


class Ridge(_ByTarget):
    """Minimises sum((y − X @ w − b)²) + alpha |w|², as scikit-learn's does. `alpha` may have an entry for each target.

    `tol` bounds the relative duality gap, which `gap_` reports. `copy_X`, `solver` and `random_state` have no effect.
    """

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-6,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _l1_ratio(self) -> Any:
        return 0

    def _alphas(self, problem: Problem, count: int) -> list[float]:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, count):
            raise ValueError(f"alpha has {len(alphas)} entries, but y has {count} target(s)")
        return [check_number(alpha, "alpha") * problem.row_weight for alpha in alphas] * (count // len(alphas))

    def _keep_details(self, problems: list[Problem], fits: list[Fit]) -> None:
        self.n_iter_, self.solver_ = np.array([fit.outcome.steps for fit in fits]), "talweg"


class _CrossValidated(Regressor, Familiar):
    alphas_: Vector

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to an array, a sparse matrix or a data frame. `groups` goes to the splitter."""
        ratios = check_l1_ratios(getattr(self, "l1_ratio", 1.0))
        problem, encoding = self._translate(X, y, sample_weight, l1_ratio=ratios[0])
        cv = splitter_for(self.cv, groups=groups)
        search = CrossValidation(problem, encoding, X, y, sample_weight, cv=cv, groups=groups, scoring=None)
        grids = search.grids(ratios, self.alphas, check_number(self.eps, "eps", 1e-300, 1))
        curves = search.run(ratios, grids, bool(self.verbose))
        ratio, alpha = curves.best()
        fit = search.refit(curves, ratio, alpha)
        search.warn_of_folds()
        warn_of_trouble(search.fits, problem.settings)

        self._keep_fit(fit, problem, encoding)
        self.alpha_, self.dual_gap_ = fit.alpha, _absolute_gap(problem, fit)
        self.alphas_ = grids if len(ratios) > 1 and not np.ndim(self.alphas) else grids[0]
        self.mse_path_ = np.squeeze(-2 * curves.scores)
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[ratio]
        return self


class ElasticNetCV(_CrossValidated):
    """`ElasticNet` with the alpha and l1 ratio of least cross-validated squared error, as in scikit-learn.

    `verbose` shows a progress bar. `LinearRegressorCV` has other losses, scorers and the one-standard-error rule.
    """

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store_parameters(locals())


class LassoCV(_CrossValidated):
    """`Lasso` with the alpha of least cross-validated squared error, as in scikit-learn. See `ElasticNetCV`."""

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store_parameters(locals())
