"""One block's y, weights and offset, and the tasks that check, survey and convert them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector, as_array, as_floats, check_vector, not_finite_error
from talweg.losses import Loss


class Targets(NamedTuple):
    """As in `Problem`; the weights of all the blocks sum to 1."""

    y: Vector
    weights: Vector
    offset: Vector | None


def check_targets(rows: range, y: Any, weights: Any, offset: Any, loss: Loss) -> Targets:
    """The labels, the weights and the offset's shape stay as they were given."""
    n = len(rows)
    weights = check_vector(np.full(n, weights) if np.ndim(weights) == 0 else weights, "sample_weight", n)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, but row {rows[weights.argmin()]} has {weights.min()}")
    y = as_array(y, "y")
    y = y[:, 0] if y.shape == (n, 1) else y
    if y.ndim != 1 or len(y) != n:
        raise ValueError(f"y should be a 1d array with an entry for each row, but has shape {y.shape} for {n} rows")
    if not loss.classifies or y.dtype.kind == "f":
        check_vector(y, "y", n)
    y = y if weights.all() else np.where(weights > 0, y, y[weights.argmax()])
    if not loss.classifies:
        y = check_vector(y, "y", n)
        try:
            if weights.any():
                loss.check_target(y)
        except ValueError as error:
            raise ValueError(f"{error}, counting from row {rows.start}") from None
    if offset is not None and not np.isfinite(offset := as_floats(as_array(offset, "offset"), "offset")).all():
        raise not_finite_error(offset, "offset")
    return Targets(y, weights, offset)


def tally(given: Targets, classifies: bool) -> tuple[float, NDArray[Any], Vector]:
    """The largest weight, each label, and its weight in units of that. Without classes, the top y stands for all."""
    if not (largest := float(given.weights.max())):
        return 0, given.y[:0], np.zeros(0)
    if not classifies:
        return largest, given.y.max(keepdims=True), (given.weights / largest).sum(keepdims=True)
    try:
        labels, numbers = np.unique(given.y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error
    sums: Any = np.bincount(numbers, given.weights / largest)
    if labels.dtype.kind == "f" and (labels % 1).any():  # three such labels are enough to be refused
        few = np.sort(np.argsort(labels % 1 == 0, kind="stable")[:3])
        labels, sums = labels[few], sums[few]
    return largest, labels, sums


def encode(given: Targets, key: tuple[float, NDArray[Any], Vector, Vector], classifies: bool) -> Targets:
    """The key has the largest weight, and for each label of the tally its code and the factor for its weights."""
    largest, labels, codes, factors = key
    numbers = labels.searchsorted(given.y) if classifies else 0
    offset = None if given.offset is None else np.ascontiguousarray(given.offset.reshape(len(given.y), -1).T)
    return Targets(codes[numbers] if classifies else given.y, given.weights / largest * factors[numbers], offset)


def beside(_block: object, targets: Targets) -> Targets:
    """Depending on the block brings the targets to its worker."""
    y, weights, offset = targets
    return Targets(y, weights, None if offset is None else np.ascontiguousarray(offset))


def against_the_rest(targets: Targets, k: int) -> Targets:
    y, weights, offset = targets
    return Targets(2.0 * (y == k) - 1, weights, None if offset is None else offset[k : k + 1])


def survey_targets(targets: Targets, is_of_difference: bool, width: int) -> tuple[float, float, Vector, Vector]:
    """The range of y; the weighted sum of y, or each class's share; the weighted sums of the offset and its square."""
    y, weights, offset = convert_targets(targets, 0, 1) if is_of_difference else targets
    sums: Any = np.bincount(y.astype(np.intp), weights, width) if width > 1 else (weights * y).sum(keepdims=True)
    offset = np.zeros((width, 1)) if offset is None else np.where(weights > 0, offset, 0)
    moments = np.array([(weights * offset).sum(axis=1), (weights * offset**2).sum(axis=1)])
    return float(y.min()), float(y.max()), sums, moments


def convert_targets(targets: Targets, shift: float, scale: float) -> Targets:
    """For a loss of y − z, which takes the offset into y."""
    y, weights, offset = targets
    y = y if offset is None else y - offset[0]
    y = np.where(weights > 0, y, y[weights.argmax()])
    return Targets(y / scale - shift / scale, weights, None)


def all_rows(targets: Targets) -> Targets:
    return targets


def weighted_rows(targets: Targets) -> Targets:
    y, weights, offset = targets
    kept = weights > 0
    return Targets(y[kept], weights[kept], None if offset is None else offset[:, kept])
