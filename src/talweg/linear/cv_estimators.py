"""The linear models that choose their own penalty, by cross-validation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from talweg.distributed import gathered
from talweg.linear.base import Classifier, Regressor
from talweg.linear.estimators import CertifiedModel
from talweg.linear.fitting import warn_of_trouble
from talweg.linear.inputs import PerFeature
from talweg.linear.validation import CrossValidation, check_l1_ratios
from talweg.losses import Loss
from talweg.penalties import Penalty

_SHARED_DOC = """
    Each fold fits a path on its training rows, which alone set the scales of ``standardize``, and is scored on the
    others. The chosen model is then fitted to all the rows. Parameters and attributes that are not listed here are
    those of `LinearRegressor`.

    Parameters
    ----------
    l1_ratio : float or list of float
    alphas, min_ratio
        As for `fit_path`. Each l1 ratio gets a grid of its own, from all the rows.
    cv : int, splitter or list of (train, test) indices
        A count makes folds without shuffling: by group if `fit` is given groups, or else stratified for a classifier.
    scoring : str or callable, optional
        Any scikit-learn scorer. The default is minus the mean loss. Weights and offsets count in either.
    rule : "min" or "1se"
        Choose the least loss (the best score), or the largest alpha within one standard error of it.
    progress : bool
        Whether to show a progress bar, on standard error.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice.
    alpha_min_, alpha_1se_ : float
        What each rule chooses.
    alphas_ : ndarray of shape (n_alphas,)
        Falling. If `l1_ratio` is a list, this and the arrays below have a first axis for it.
    scores_ : ndarray of shape (n_alphas, n_folds)
        Higher is better. NaN for a fold that had to be left out.
    mean_scores_, score_errors_ : ndarray of shape (n_alphas,)
        The mean over the folds, and its standard error.
    """


class _CrossValidated(CertifiedModel):
    def __init__(
        self,
        loss: str | Loss = "squared",
        *,
        penalty: str | Penalty = "l1",
        l1_ratio: float | ArrayLike = 1.0,
        alphas: int | ArrayLike = 100,
        min_ratio: float | None = None,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        penalty_factor: PerFeature = None,
        lower: PerFeature = None,
        upper: PerFeature = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        handle_unknown: str = "error",
        n_threads: int | None = None,
        progress: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit to an array, a sparse matrix, a data frame or a Dask array. `groups` goes to the splitter."""
        if self.rule not in ("min", "1se"):
            raise ValueError(f"rule must be 'min' or '1se', not {self.rule!r}")
        ratios = check_l1_ratios(self.l1_ratio)
        y, sample_weight, offset, groups = map(gathered, (y, sample_weight, offset, groups))  # folds are dealt here
        problem, encoding = self._prepare(X, y, sample_weight, offset, l1_ratio=ratios[0])
        search = CrossValidation(
            problem, encoding, X, y, sample_weight, cv=self.cv, groups=groups, scoring=self.scoring
        )
        curves = search.run(ratios, search.grids(ratios, self.alphas, self.min_ratio), self.progress)
        best, simplest = curves.best(), curves.within_one_error()
        fit = search.refit(curves, *(best if self.rule == "min" else simplest))
        search.warn_of_folds()
        warn_of_trouble(search.fits, problem.settings)

        self._keep_fit(fit, problem, encoding)
        self.alpha_, self.l1_ratio_ = fit.alpha, ratios[best[0]]
        self.alpha_min_, self.alpha_1se_ = float(curves.alphas[best]), float(curves.alphas[simplest])
        arrays = (array if np.ndim(self.l1_ratio) else array[0] for array in curves[1:])
        self.alphas_, self.scores_, self.mean_scores_, self.score_errors_ = arrays
        return self


class LinearRegressorCV(Regressor, _CrossValidated):
    __doc__ = "`LinearRegressor`, with alpha and the l1 ratio chosen by cross-validation.\n" + _SHARED_DOC


class LinearClassifierCV(Classifier, _CrossValidated):
    __doc__ = "`LinearClassifier`, with alpha and the l1 ratio chosen by cross-validation.\n" + _SHARED_DOC

    def __init__(
        self,
        loss: str | Loss = "logistic",
        *,
        penalty: str | Penalty = "l1",
        l1_ratio: float | ArrayLike = 1.0,
        alphas: int | ArrayLike = 100,
        min_ratio: float | None = None,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        penalty_factor: PerFeature = None,
        lower: PerFeature = None,
        upper: PerFeature = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        handle_unknown: str = "error",
        n_threads: int | None = None,
        progress: bool = False,
        class_weight: Any = None,
    ) -> None:
        self._store_parameters(locals())
