"""Cross-validation of a checked problem: splits the rows, has each fold fitted and scored, and picks an alpha."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold, check_cv

from talweg._checks import Vector, as_array, check_flag, check_length, check_number, normalized
from talweg._progress import Progress
from talweg._threads import serial_blas
from talweg.linear.dispatch import fit_alphas, fit_folds, largest_alpha
from talweg.linear.fitting import Fractions
from talweg.linear.frames import Encoding
from talweg.linear.inputs import check_alphas
from talweg.linear.model import Fit, Model
from talweg.linear.problem import Problem
from talweg.linear.scoring import Rows, Scoring, class_numbers
from talweg.losses import Logistic, Tweedie
from talweg.penalties import MCP

_MOST_FOLDS_AT_ONCE = 16  # each needs a weight for every row
_MOST_DENSE_COEFFICIENTS = 2**25  # held at once for one fold
_NO_MODEL = Model.from_dense([], 0)


class Fold(NamedTuple):
    number: int
    train: Rows  # a row may be there several times
    test: Rows
    classes: tuple[int, ...]  # the numbers of those that it trains on
    share: float  # of the weight, that it trains on


class Curves(NamedTuple):
    """What cross-validation measured."""

    l1_ratios: list[float]
    alphas: Vector  # (ratios, alphas), falling
    scores: Vector  # (ratios, alphas, folds); NaN for a fold that was left out
    means: Vector  # (ratios, alphas)
    errors: Vector  # their standard errors

    def best(self) -> tuple[int, int]:
        """The indices of the ratio and the alpha. Of equals, the first."""
        ratio, alpha = np.unravel_index(np.nanargmax(self.means), self.means.shape)
        return int(ratio), int(alpha)

    def within_one_error(self) -> tuple[int, int]:
        """The largest alpha, at the best ratio, whose mean is within one standard error of the best."""
        ratio, alpha = self.best()
        bar = self.means[ratio, alpha] - np.nan_to_num(self.errors[ratio, alpha])
        return ratio, int(np.argmax(self.means[ratio] >= bar))


class CrossValidation:
    """X, y and `sample_weight` are as the user gave them, and have passed the checks that made `problem`."""

    def __init__(
        self,
        problem: Problem,
        encoding: Encoding | None,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        cv: Any,
        groups: Any,
        scoring: Any,
    ) -> None:
        if 0 < (size := abs(problem.y).max()) < 1e-140:
            raise ValueError(f"y is so small, at most {size:.1g}, that its held-out errors would underflow; rescale it")
        if sample_weight is not None:
            sample_weight = np.broadcast_to(np.asarray(sample_weight, dtype=np.float64), problem.y.shape)
        self.problem, self.scoring = problem, Scoring(scoring, X, encoding, sample_weight)
        self.remarks: dict[str, set[int]] = {}  # what the user must be told, and of which folds
        self.fits: list[Fit] = []  # every one, for its outcome; their models are not kept
        splits = list(_split(problem, problem.design.array if encoding is None else X, y, cv, groups))
        if not splits:
            raise ValueError("cv gave no folds. If it is a generator, an earlier fit may have used it up; pass a list.")
        if not all(np.iterable(split) and len(split) == 2 for split in splits):
            raise ValueError("cv must give pairs of (train, test) indices; for fold numbers, use PredefinedSplit")
        self.n_folds = len(splits)
        self.folds = [fold for k, split in enumerate(splits) if (fold := self._fold(k, *split))]
        self._check_any(self.folds)

    def grids(self, l1_ratios: Sequence[float], alphas: Any, min_ratio: Any) -> Vector:
        """The falling alphas for each ratio, taken from all the rows."""
        grids = []
        for problem in map(self._at_ratio, l1_ratios):
            grid = check_alphas(alphas, min_ratio, problem.settings)
            grids.append(grid.values * largest_alpha(problem) if isinstance(grid, Fractions) else np.sort(grid)[::-1])
        return np.array(grids)

    def run(
        self,
        l1_ratios: list[float],
        grids: Vector,
        progress: Any,
        *,
        is_for_sums: bool = False,
        on_fits: Callable[[int, int, slice, list[Fit]], object] | None = None,
    ) -> Curves:
        """With `is_for_sums` the penalty is weighed against the sum of the losses, as C is, so fewer rows get a
        larger alpha. `on_fits` is shown all the fits, with their indices among the folds, the ratios and the alphas.
        """
        scores = np.full((*grids.shape, self.n_folds), np.nan)
        with Progress("folds", grids.size * len(self.folds), "fit", check_flag(progress, "progress")) as bar:
            for r, l1_ratio in enumerate(l1_ratios):
                for batch in self._batches(is_for_sums):
                    problem = _with_classes(self._at_ratio(l1_ratio), batch[0].classes)
                    weights = np.array([self._training_weights(fold) for fold in batch])
                    for part in _stretches(problem, grids.shape[1]):
                        alphas = grids[r, part] / (batch[0].share if is_for_sums else 1)
                        paths = iter(fit_folds(problem, alphas, weights, bar.follow(len(alphas) * len(batch))))
                        for fold in batch:
                            fits = next(paths)
                            scores[r, part, fold.number] = self._score(problem, fold, fits)
                            if on_fits:
                                on_fits(fold.number, r, part, fits)
                            del fits  # before the next are made
                        next(paths, None)  # which ends its threads
        return Curves(l1_ratios, grids, scores, *self._summarize(scores))

    def refit(self, curves: Curves, ratio: int, alpha: int) -> Fit:
        """On all the rows. A non-convex fit depends on its start, so it follows the path as the folds did."""
        first = 0 if isinstance(self.problem.settings.penalty, MCP) else alpha
        fit = fit_alphas(self._at_ratio(curves.l1_ratios[ratio]), curves.alphas[ratio, first : alpha + 1]).fits[-1]
        self.fits.append(fit)
        return fit

    def warn_of_folds(self) -> None:
        """Call it from the function that the user called."""
        if self.remarks:
            warnings.warn(self._describe_remarks(), stacklevel=3)

    def _score(self, problem: Problem, fold: Fold, fits: list[Fit]) -> Vector:
        self.fits += [Fit(fit.alpha, _NO_MODEL, fit.outcome) for fit in fits]
        with serial_blas:
            return self.scoring(problem, fold.test, fits)

    def _fold(self, number: int, train: Any, test: Any) -> Fold | None:
        problem = self.problem
        train, test = (_check_rows(rows, problem.weights) for rows in (train, test))
        classes: tuple[int, ...] = ()
        fault = None
        if not (len(train) and len(test)):
            fault = "it has no rows with weight to train on, or none to score"
        elif problem.classes is not None:
            numbers = class_numbers(problem)
            is_present = np.bincount(numbers[train], minlength=len(problem.classes)) > 0
            classes, is_known = tuple(np.flatnonzero(is_present).tolist()), is_present[numbers[test]]
            if len(classes) == 1:
                fault = "its training rows hold only one class"
            elif not is_known.any():
                fault = "its training rows lack every held-out class"
            elif not is_known.all():  # no alpha predicts those rows any better than another
                unknown = problem.classes[np.unique(numbers[test[~is_known]])].tolist()
                self._remark(number, f"is scored without its rows of the classes {unknown}, which it cannot train on")
                test = test[is_known]
        elif isinstance(problem.settings.loss, Tweedie) and not problem.y[train].any():
            fault = "y is zero in all its training rows"
        if fault:
            self._remark(number, f"is left out: {fault}")
            return None
        return Fold(number, train, test, classes, float(f"{problem.weights[train].sum():.13g}"))  # equals stay equal

    def _batches(self, is_for_sums: bool) -> Iterator[list[Fold]]:
        """Folds that pose the same problem but for their weights."""

        def kind(fold: Fold) -> tuple[Any, ...]:
            return fold.classes, is_for_sums and fold.share

        for _, group in groupby(sorted(self.folds, key=kind), kind):
            folds = list(group)
            for first in range(0, len(folds), _MOST_FOLDS_AT_ONCE):
                yield folds[first : first + _MOST_FOLDS_AT_ONCE]

    def _training_weights(self, fold: Fold) -> Vector:
        return normalized(self.problem.weights * np.bincount(fold.train, minlength=len(self.problem.y)))

    def _at_ratio(self, l1_ratio: float) -> Problem:
        return replace(self.problem, settings=replace(self.problem.settings, l1_ratio=l1_ratio))

    def _summarize(self, scores: Vector) -> tuple[Vector, Vector]:
        """The means over the folds, and their standard errors."""
        is_scored = np.ravel(~np.isnan(scores).all(axis=(0, 1)))
        for fold in self.folds:
            if not is_scored[fold.number]:
                self._remark(fold.number, "is left out: the score is not defined on its held-out rows")
        self._check_any(np.flatnonzero(is_scored))
        scores = scores[..., is_scored]
        count = scores.shape[-1]
        with np.errstate(over="ignore", invalid="ignore"):
            means = scores.mean(axis=-1)
            # hypot, since the square of a squared error soon underflows
            errors = np.hypot.reduce(abs(scores - means[..., None]), axis=-1) / np.sqrt(count * max(count - 1, 1))
        if not np.isfinite(means).any():
            raise ValueError("No alpha has a finite score in every fold; check the scorer, and the scale of y")
        return means, errors

    def _remark(self, number: int, remark: str) -> None:
        self.remarks.setdefault(remark, set()).add(number)

    def _check_any(self, folds: Any) -> None:
        if not len(folds):
            raise ValueError(f"No fold can be used. {self._describe_remarks()}")

    def _describe_remarks(self) -> str:
        sentences = []
        for remark, numbers in self.remarks.items():
            others = f" (as are {len(numbers) - 1} more)" if len(numbers) > 1 else ""
            sentences.append(f"Fold {min(numbers)} {remark}{others}.")
        return " ".join(sentences) + " Fewer folds, or shuffled or stratified ones, may avoid this."


def splitter_for(cv: Any, labels: Any = None, groups: Any = None) -> Any:
    """What a count of folds stands for. Any other `cv` is returned as it is."""
    if not (cv is None or isinstance(cv, Integral)):
        return cv
    count = 5 if cv is None else int(cv)
    if groups is not None or labels is None:
        return (KFold if groups is None else GroupKFold)(count)
    if np.unique(labels, return_counts=True)[1].max() < count <= len(labels):  # which StratifiedKFold refuses
        return PredefinedSplit(np.argsort(labels, kind="stable").argsort() % count)
    return StratifiedKFold(count)


def _split(problem: Problem, X: Any, y: Any, cv: Any, groups: Any) -> Iterator[tuple[Any, Any]]:
    if groups is not None:
        check_length(groups := as_array(groups, "groups"), "groups", len(problem.y))
    if not (cv is None or isinstance(cv, Integral)):
        y = np.ravel(as_array(y, "y"))
        y = np.array(y.tolist()) if y.dtype == object else y
        yield from cv if isinstance(cv, list | tuple | np.ndarray) else check_cv(cv).split(X, y, groups)
        return
    # Only the rows with weight are dealt out, so that weight 0 is the same as dropping the row.
    rows = np.flatnonzero(problem.weights)
    y, groups = problem.y[rows], None if groups is None else groups[rows]
    for train, test in splitter_for(cv, None if problem.classes is None else y, groups).split(rows, y, groups):
        yield rows[train], rows[test]


def _stretches(problem: Problem, n_alphas: int) -> list[slice]:
    """A path is fitted whole, unless its models are dense and would fill the memory."""
    most = max(_MOST_DENSE_COEFFICIENTS // (problem.n_features * problem.width), 1)
    length = most if problem.settings.is_ridge else n_alphas
    return [slice(first, first + length) for first in range(0, n_alphas, length)]


def _check_rows(rows: Any, weights: Vector) -> Rows:
    """As indices, without the rows that have no weight."""
    try:
        indices: Rows = np.arange(len(weights))[np.ravel(rows) if np.size(rows) else []]
    except IndexError as error:
        raise ValueError(f"cv must give indices of the {len(weights)} rows of X: {error}") from error
    return indices if weights.all() else indices[weights[indices] > 0]


def _with_classes(problem: Problem, numbers: tuple[int, ...]) -> Problem:
    """The problem of telling only these classes apart. The rows of the others must be given no weight."""
    if problem.classes is None or len(numbers) == len(problem.classes):
        return problem
    kept = list(numbers)
    y = np.minimum(np.searchsorted(kept, problem.y), len(kept) - 1).astype(np.float64)
    offset = None if problem.offset is None else problem.offset[kept]
    if len(kept) == 2:
        y = 2 * y - 1
        if offset is not None:
            offset = offset[1:] - offset[:1] if isinstance(problem.settings.loss, Logistic) else offset[1:]
    return replace(problem, y=y, offset=offset, classes=problem.classes[kept])


def check_l1_ratios(l1_ratio: Any, name: str = "l1_ratio") -> list[float]:
    ratios = list(l1_ratio) if np.ndim(l1_ratio) else [l1_ratio]
    if not ratios:
        raise ValueError(f"{name} must be a number from 0 to 1, or a non-empty list of them")
    return [check_number(ratio, name, high=1) for ratio in ratios]
