"""Penalties, with their proximal operators, for `minimize` and for the linear models.

In a linear model a penalty takes the place of |w|₁, so alpha and l1_ratio multiply its strength.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from talweg._checks import Vector, as_array, as_floats, check_number, check_point, not_finite_error
from talweg._core.penalties import group, separable
from talweg._core.penalties import penalty as compiled
from talweg._core.penalties.standalone import Form, Standalone

__all__ = ["L1", "MCP", "SCAD", "ElasticNet", "GroupLasso", "L2Norm", "Penalty", "SparseGroupLasso", "SquaredL2"]


class Setting(NamedTuple):
    """How a linear model applies a penalty: scale × penalty(v) + ridge |v|² / 2, at v = units × w.

    Each array has an entry for each coefficient. A feature has `width` of them in a row, one for each class.
    """

    size: int
    width: int = 1
    scale: float = 1.0
    ridge: float = 0.0
    y_scale: float = 1.0  # the engine's coefficients are the user's over this, and its objective over its square
    units: Vector | None = None
    factors: Vector | None = None
    lower: Vector | None = None
    upper: Vector | None = None

    @property
    def is_limited(self) -> bool:
        return self.lower is not None or self.upper is not None

    def origin(self) -> Vector:
        """The allowed coefficients nearest to zero."""
        return self.confine(np.zeros(self.size))

    def confine(self, coef: Vector) -> Vector:
        coef = coef if self.lower is None else np.maximum(coef, self.lower)
        return coef if self.upper is None else np.minimum(coef, self.upper)

    def at(self, alpha: float, l1_ratio: float) -> "Setting":
        return Setting(self.size, self.width, alpha * l1_ratio, alpha * (1 - l1_ratio), *self[4:])

    def of_features(self, features: Any, width: int) -> "Setting":
        """For some of the features, with this many classes."""
        count = len(range(self.size // self.width)[features] if isinstance(features, slice) else features)
        arrays = [None if array is None else array[:: self.width][features].repeat(width) for array in self[5:]]
        return Setting(count * width, width, self.scale, self.ridge, self.y_scale, *arrays)

    def l1(self, strength: float) -> float:
        return min(self.scale * strength / self.y_scale, 1e300)

    def per_coefficient(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        if len(values) * self.width != self.size:
            raise ValueError(f"{name} has {len(values)} entries, but there are {self.size // self.width} features")
        return values.repeat(self.width) if self.width > 1 else values


class Penalty:
    """The base of all penalties. For one of your own, define `value` and `prox`; they are given a flat x."""

    _is_separable: ClassVar[bool] = False

    def value(self, x: ArrayLike) -> float:
        """The penalty at x."""
        raise NotImplementedError(f"{type(self).__name__} must define value(x)")

    def prox(self, x: ArrayLike, step: float = 1.0) -> Vector:
        """The z that minimises |z − x|² / (2 step) + value(z)."""
        raise NotImplementedError(f"{type(self).__name__} must define prox(x, step)")

    def _compile(self, size: int) -> compiled.Penalty:
        return self._in_model(Setting(size))

    def _in_model(self, setting: Setting) -> compiled.ModelPenalty:
        return compiled.PythonPenalty(self.value, self.prox, setting.size, setting.scale, setting.ridge, setting.units)

    def _zeroing_scale(self, setting: Setting, coef: Vector, gradient: Vector) -> float:
        """The least `setting.scale` that holds the penalised coefficients still. For a user's own, the l1 norm's."""
        return L1()._zeroing_scale(setting, coef, gradient)


class CompiledPenalty(Penalty):
    """One whose `value` and `prox` are compiled. They take an x of any shape."""

    def value(self, x: ArrayLike) -> float:
        point = check_point(x, "x")
        return self._compile(point.size).evaluate(point.ravel())

    def prox(self, x: ArrayLike, step: float = 1.0) -> Vector:
        return self._standalone.apply(self, x, step)

    @cached_property
    def _standalone(self) -> Standalone:
        return Standalone()

    @property
    def _form(self) -> Form:
        return Form.ENTRYWISE if self._is_separable and getattr(self, "weights", None) is None else Form.GENERAL

    def _zeroing_scale(self, setting: Setting, coef: Vector, gradient: Vector) -> float:
        unit = self._in_model(setting._replace(scale=setting.y_scale, ridge=0))
        return setting.y_scale * unit.largest_pressure(coef, gradient)


def check_factors(values: ArrayLike, name: str) -> Vector:
    """Finite, non-negative and flat."""
    factors = as_floats(as_array(values, name), name).ravel()
    if not np.isfinite(factors).all():
        raise not_finite_error(factors, name)
    if (factors < 0).any():
        raise ValueError(f"{name} must not be negative, but entry {factors.argmin()} is {factors.min()}")
    return factors


def _elastic_net(setting: Setting, l1: float, l2: float = 0, weights: Vector | None = None) -> tuple[Any, ...]:
    """The arguments of the compiled class."""
    factors = setting.factors
    if weights is not None and factors is not None:
        weights = weights * factors
    l1_factors, l2 = factors if weights is None else weights, setting.scale * l2 + setting.ridge
    return setting.l1(l1), l2, l1_factors, factors, setting.units, setting.lower, setting.upper


@dataclass(frozen=True, eq=False)
class L1(CompiledPenalty):
    """strength × Σ weightⱼ |xⱼ|."""

    strength: float = 1.0
    weights: ArrayLike | None = None
    _is_separable = True

    def __post_init__(self) -> None:
        check_number(self.strength, "strength")

    def _in_model(self, setting: Setting) -> compiled.ModelPenalty:
        weights = self.weights
        if weights is not None:
            weights = setting.per_coefficient(check_factors(weights, "weights"), "weights")
        return separable.ElasticNet(*_elastic_net(setting, self.strength, weights=weights))


@dataclass(frozen=True)
class SquaredL2(CompiledPenalty):
    """strength × ½|x|²."""

    strength: float = 1.0
    _is_separable = True

    def __post_init__(self) -> None:
        check_number(self.strength, "strength")

    def _in_model(self, setting: Setting) -> compiled.ModelPenalty:
        return separable.ElasticNet(*_elastic_net(setting, 0, self.strength))


@dataclass(frozen=True)
class ElasticNet(CompiledPenalty):
    """strength × (l1_ratio |x|₁ + (1 − l1_ratio) ½|x|²)."""

    strength: float = 1.0
    l1_ratio: float = 0.5
    _is_separable = True

    def __post_init__(self) -> None:
        check_number(self.strength, "strength")
        check_number(self.l1_ratio, "l1_ratio", high=1)

    def _in_model(self, setting: Setting) -> compiled.ModelPenalty:
        l1, l2 = self.strength * self.l1_ratio, self.strength * (1 - self.l1_ratio)
        return separable.ElasticNet(*_elastic_net(setting, l1, l2))


@dataclass(frozen=True)
class MCP(CompiledPenalty):
    """The minimax concave penalty (Zhang 2010): its slope falls from `strength` at 0 to none at gamma × strength.

    It is not convex, so a fit finds a stationary point. It suits columns of unit variance: see ``standardize``.
    """

    strength: float = 1.0
    gamma: float = 3.0
    _is_separable = True
    _knee: ClassVar[int] = 0

    def __post_init__(self) -> None:
        check_number(self.strength, "strength")
        if check_number(self.gamma, "gamma") <= self._knee + 1:
            raise ValueError(f"gamma must be above {self._knee + 1} for {type(self).__name__}, not {self.gamma!r}")

    def _in_model(self, setting: Setting) -> compiled.ModelPenalty:
        return separable.FoldedConcave(self.gamma, self._knee, *_elastic_net(setting, self.strength))


@dataclass(frozen=True)
class SCAD(MCP):
    """The smoothly clipped absolute deviation (Fan and Li 2001): as `MCP`, but the slope holds until `strength`."""

    gamma: float = 3.7
    _knee = 1


@dataclass(frozen=True)
class L2Norm(CompiledPenalty):
    """strength × |x|."""

    strength: float = 1.0
    _form = Form.RADIAL

    def __post_init__(self) -> None:
        check_number(self.strength, "strength")

    def _in_model(self, setting: Setting) -> compiled.ModelPenalty:
        radius = np.array([setting.l1(self.strength)])
        return group.GroupLasso(np.zeros(setting.size, np.int32), radius, 0, setting.ridge, setting.units)


@dataclass(frozen=True, eq=False)
class GroupLasso(CompiledPenalty):
    """strength × Σ weight |x_group|, which keeps or drops each group whole.

    Parameters
    ----------
    groups : array-like
        A label for each feature, or a list of lists of indices in which each feature appears once. In a multinomial
        model a group spans all the classes.
    weights : array-like, optional
        One for each group, in the order of the sorted labels or of the lists; 0 leaves a group unpenalised. The
        default is the square root of the number of features in the group.
    """

    groups: Any
    strength: float = 1.0
    weights: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_number(self.strength, "strength")
        indices = _group_indices(self.groups)
        sizes = np.bincount(indices)
        weights = np.sqrt(sizes) if self.weights is None else check_factors(self.weights, "weights")
        if len(weights) != len(sizes):
            raise ValueError(f"weights has {len(weights)} entries, but there are {len(sizes)} groups")
        vars(self)["_layout"] = indices, weights

    def _in_model(self, setting: Setting, l1_share: float = 0) -> compiled.ModelPenalty:
        (indices, weights), strength = vars(self)["_layout"], setting.l1(self.strength)
        radii = strength * (1 - l1_share) * weights
        indices = setting.per_coefficient(indices, "groups")
        return group.GroupLasso(indices, radii, strength * l1_share, setting.ridge, setting.units)


@dataclass(frozen=True, eq=False)
class SparseGroupLasso(GroupLasso):
    """l1_share of the l1 norm, and the rest of `GroupLasso`: it also drops features within a group."""

    l1_share: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.l1_share, "l1_share", high=1)

    def _in_model(self, setting: Setting, l1_share: float = 0) -> compiled.ModelPenalty:
        return super()._in_model(setting, self.l1_share)

    def _zeroing_scale(self, setting: Setting, coef: Vector, gradient: Vector) -> float:
        # Pressure is not inversely proportional to this penalty's scale, so bisect below the scale for its l1 part.
        if not self.l1_share:
            return super()._zeroing_scale(setting, coef, gradient)
        low, high = 0.0, L1(self.strength * self.l1_share)._zeroing_scale(setting, coef, gradient)
        while high - low > 1e-9 * high:
            middle = (low + high) / 2
            holds = self._in_model(setting._replace(scale=middle, ridge=0)).largest_pressure(coef, gradient) <= 1
            low, high = (low, middle) if holds else (middle, high)
        return high


def _group_indices(groups: Any) -> NDArray[np.int32]:
    """For each feature, the number of its group."""
    if isinstance(groups, Mapping):  # by the names of a data frame's columns, which a linear model puts in order
        groups = list(groups.values())
    if not bool(np.iterable(groups)) or not len(groups):
        raise ValueError(f"groups must be a label for each feature or lists of indices, not {groups!r}")
    if not np.ndim(next(iter(groups))):
        return np.unique(np.asarray(groups), return_inverse=True)[1].astype(np.int32)
    members = np.concatenate([np.ravel(members) for members in groups])
    if members.dtype.kind not in "iu" or not np.array_equal(np.sort(members), np.arange(len(members))):
        raise ValueError("groups must list each feature's index exactly once, with no empty group")
    return np.repeat(np.arange(len(groups), dtype=np.int32), list(map(len, groups)))[members.argsort()]


_NAMED: dict[str, Penalty] = {"l1": L1(), "mcp": MCP(), "scad": SCAD()}


def resolve(penalty: Any) -> Penalty:
    """The penalty that a name stands for, or the penalty itself."""
    if isinstance(penalty, Penalty):
        return penalty
    if isinstance(penalty, str) and penalty in _NAMED:
        return _NAMED[penalty]
    hint = "; for ridge, set l1_ratio=0" if isinstance(penalty, str) and penalty in ("l2", "ridge") else ""
    raise ValueError(f"penalty must be one of {list(_NAMED)} or a talweg.penalties.Penalty, not {penalty!r}{hint}")
