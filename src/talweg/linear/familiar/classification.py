"""LogisticRegression, its cross-validated form, and LinearSVC. C multiplies the sum of the losses."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import get_scorer

from talweg._checks import Vector, check_count, check_flag, check_number, normalized
from talweg.linear.base import Classifier
from talweg.linear.dispatch import fit_alphas
from talweg.linear.familiar.common import Familiar
from talweg.linear.fitting import join_classes, warn_of_trouble
from talweg.linear.model import Fit, Model, Outcome
from talweg.linear.problem import Problem
from talweg.linear.validation import CrossValidation, check_l1_ratios, splitter_for


def _alpha(C: Any, problem: Problem, name: str = "C") -> float:
    return 0.0 if np.isscalar(C) and np.inf == C else problem.row_weight / check_number(C, name, low=1e-300)


def _l1_ratio(penalty: Any, l1_ratio: Any) -> Any:
    """The older parameter `penalty` wins where it is given."""
    if penalty not in ("deprecated", "l1", "l2", "elasticnet", None):
        raise ValueError(f"penalty must be 'l1', 'l2', 'elasticnet' or None, not {penalty!r}")
    if penalty == "elasticnet" and l1_ratio is None:
        raise ValueError("penalty='elasticnet' needs an l1 ratio")
    if penalty in ("deprecated", "elasticnet") and l1_ratio is not None:
        return l1_ratio
    return float(penalty == "l1")


def _is_unset(value: Any) -> bool:
    return isinstance(value, str) and value == "warn"


class LogisticRegression(Classifier, Familiar):
    """Minimises C × sum(log loss) + l1_ratio |w|₁ + (1 − l1_ratio) |w|² / 2, as scikit-learn's does.

    Above two classes the loss is multinomial. The intercept is never penalised. `tol` bounds the relative duality
    gap, which `gap_` reports. `dual`, `intercept_scaling`, `random_state`, `solver` and `verbose` have no effect.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to an array, a sparse matrix or a data frame."""
        l1_ratio = _l1_ratio(self.penalty, self.l1_ratio)
        problem, encoding = self._translate(X, y, sample_weight, loss="logistic", l1_ratio=l1_ratio)
        alpha = 0.0 if self.penalty is None else _alpha(self.C, problem)
        (fit,), _ = fit_alphas(problem, np.array([alpha]), self._start(problem, problem.width))
        warn_of_trouble([fit], problem.settings)
        self._keep_fit(fit, problem, encoding)
        self.n_iter_ = np.array([fit.outcome.steps])
        return self


class LinearSVC(Classifier, Familiar):
    """Minimises C × sum(hinge or squared hinge loss) + |w|² / 2, or + |w|₁; each class against the rest above two.

    Unlike scikit-learn's, the intercept is not penalised. `tol` bounds the relative duality gap, which `gap_` reports.
    `dual`, `intercept_scaling`, `verbose` and `random_state` have no effect.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: Any = "auto",
        tol: float = 1e-6,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to an array, a sparse matrix or a data frame."""
        if self.multi_class != "ovr":
            raise ValueError(f"multi_class={self.multi_class!r} is not available; 'ovr' is")
        for name, allowed in (("penalty", ("l1", "l2")), ("loss", ("hinge", "squared_hinge"))):
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}")
        check_number(self.C, "C", low=1e-300)
        problem, encoding = self._translate(X, y, sample_weight, loss=self.loss, l1_ratio=float(self.penalty == "l1"))
        is_whole = problem.width == 1 or self.class_weight is None
        parts = [problem] if is_whole else [_weigh_own_class(problem, k, sample_weight) for k in range(problem.width)]
        fits = [fit_alphas(part, np.array([_alpha(self.C, part)])).fits[0] for part in parts]
        warn_of_trouble(fits, problem.settings)
        self._keep_fit(join_classes(*fits), problem, encoding)
        return self


def _weigh_own_class(problem: Problem, k: int, sample_weight: Any) -> Problem:
    """Class k against the rest as LIBLINEAR poses it, where the rest do not get their classes' weights."""
    given = np.broadcast_to(1.0 if sample_weight is None else np.asarray(sample_weight, float), problem.y.shape)
    weights = np.where(problem.y == k, problem.weights / problem.row_weight, given)
    return replace(problem.one_against_the_rest(k), weights=normalized(weights), row_weight=1 / float(weights.sum()))


class LogisticRegressionCV(Classifier, Familiar):
    """`LogisticRegression` with the C and l1 ratio of the best cross-validated score, as in scikit-learn.

    The defaults marked "warn" act as scikit-learn 1.9's do, without its warnings: an l2 penalty, accuracy, and the
    legacy attributes. `verbose` shows a progress bar. `coefs_paths_` is dense: for wide data, prefer
    `LinearClassifierCV`.
    """

    def __init__(
        self,
        *,
        Cs: int | ArrayLike = 10,
        l1_ratios: Any = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-6,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: Any = "warn",
    ) -> None:
        self._store_parameters(locals())

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to an array, a sparse matrix or a data frame. `groups` goes to the splitter."""
        if self.penalty is None:
            raise ValueError("With penalty=None there is no C to choose; use LogisticRegression")
        given = None if _is_unset(self.l1_ratios) else self.l1_ratios
        ratios = check_l1_ratios(_l1_ratio(self.penalty, given), "l1_ratios")
        refits = check_flag(self.refit, "refit")
        problem, encoding = self._translate(X, y, sample_weight, loss="logistic", l1_ratio=ratios[0])
        Cs = np.logspace(-4, 4, check_count(self.Cs, "Cs")) if isinstance(self.Cs, Integral) else np.asarray(self.Cs)
        if Cs.ndim != 1 or not len(Cs):
            raise ValueError(f"Cs must be a count or a non-empty list of values, not {self.Cs!r}")
        alphas = np.array([_alpha(C, problem, "Each of the Cs") for C in Cs.tolist()])
        order = np.argsort(-alphas, kind="stable")

        cv = splitter_for(self.cv, problem.y, groups)
        search = CrossValidation(problem, encoding, X, y, sample_weight, cv=cv, groups=groups, scoring=self._scoring())
        paths = _FoldPaths(problem, search.n_folds, len(ratios), order)
        grids = np.tile(alphas[order], (len(ratios), 1))
        curves = search.run(ratios, grids, bool(self.verbose), is_for_sums=True, on_fits=paths.record)
        scores = np.moveaxis(curves.scores[:, order.argsort()], 2, 0)
        if refits:
            # Of equal scores scikit-learn takes the first C as they were given, and then the first ratio.
            by_C = curves.means[:, order.argsort()].T
            chosen_Cs, chosen_ratios = np.unravel_index([np.nanargmax(by_C.round(14))], by_C.shape)
            fit = search.refit(curves, chosen_ratios[0], order.argsort()[chosen_Cs[0]])
        else:
            chosen_Cs, chosen_ratios, fit = paths.average_of_best(scores)
        search.warn_of_folds()
        warn_of_trouble(search.fits, problem.settings)

        self._keep_fit(fit, problem, encoding)
        self.Cs_, self.l1_ratios_ = Cs, np.array([None] if given is None else ratios)
        self.C_: Any = float(Cs[chosen_Cs].mean())
        self.l1_ratio_: Any = float(np.mean(np.take(ratios, chosen_ratios)))
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths.coefs[..., : problem.n_features + problem.settings.fit_intercept]
        self.n_iter_ = paths.steps
        if self.use_legacy_attributes:
            self._use_legacy_attributes(has_ratios=given is not None)
        return self

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:  # type: ignore[override]
        """By the scorer that chose C."""
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(get_scorer(self._scoring())(self, X, y, **options))

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring is None or _is_unset(self.scoring) else self.scoring

    def _use_legacy_attributes(self, has_ratios: bool) -> None:
        """An entry for each class, or for the second of two. The ratios' axis, if any, follows that of the Cs."""

        def arranged(array: NDArray[Any]) -> NDArray[Any]:
            return array.swapaxes(1, 2) if has_ratios else array[:, 0]

        labels = self.classes_[-len(self.coef_) :].tolist()
        self.scores_ = {label: arranged(self.scores_) for label in labels}
        self.coefs_paths_ = {label: arranged(self.coefs_paths_[..., k, :]) for k, label in enumerate(labels)}
        self.n_iter_ = arranged(self.n_iter_)[None]
        self.C_ = np.full(len(labels), self.C_)
        self.l1_ratio_ = np.full(len(labels), self.l1_ratio_ if has_ratios else None)


class _FoldPaths:
    """Every fit of every fold, dense, with the Cs in the user's order. NaN for a fold that lacks a class."""

    def __init__(self, problem: Problem, n_folds: int, n_ratios: int, order: NDArray[np.intp]) -> None:
        self.problem, self.order = problem, order
        self.steps = np.zeros((n_folds, n_ratios, len(order)), dtype=np.int32)
        self.coefs = np.full((*self.steps.shape, problem.width, problem.n_features + 1), np.nan)

    def record(self, fold: int, ratio: int, part: slice, fits: list[Fit]) -> None:
        for k, fit in zip(self.order[part], fits, strict=True):
            self.steps[fold, ratio, k] = fit.outcome.steps
            if fit.model.width == self.problem.width:
                coefs = self.coefs[fold, ratio, k]
                coefs[:, :-1], coefs[:, -1] = fit.model.to_dense(self.problem.n_features), fit.model.intercept

    def average_of_best(self, scores: Vector) -> tuple[Any, Any, Fit]:
        """The indices of each fold's best C and ratio, and the mean of those models, which has no gap of its own."""
        folds = np.flatnonzero(~np.isnan(self.coefs[:, 0, 0, 0, 0]) & ~np.isnan(scores).all(axis=(1, 2)))
        if not len(folds):
            raise ValueError("refit=False needs a fold that trains on every class")
        by_C = scores[folds].swapaxes(1, 2)
        Cs, ratios = np.unravel_index(np.nanargmax(by_C.reshape(len(folds), -1).round(14), axis=1), by_C.shape[1:])
        mean = self.coefs[folds, ratios, Cs].mean(axis=0)
        return Cs, ratios, Fit(np.nan, Model.from_dense(mean[:, :-1], mean[:, -1]), Outcome(np.nan, "none", 1, None))
