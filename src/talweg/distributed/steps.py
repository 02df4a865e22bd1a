"""Where to go next: by a working set while one fits on the client, and otherwise by Newton-CG on the workers."""

import dask
import numpy as np
from dask.utils import parse_bytes
from numpy.typing import NDArray

from talweg._checks import Vector
from talweg.distributed import kernels, sums
from talweg.distributed.blocks import Features
from talweg.distributed.risk import TINY, Point, Risk
from talweg.distributed.strips import Strips, count_strips
from talweg.distributed.subproblems import Aim, Columns, Gram, Penalty, Proposal

ADMITTED_PRESSURE = 0.8  # taking a column that may be needed is cheaper than another round
FIRST_ROOM = 1024
NEWTON_STEPS = 2  # that a working set is likely to need
FEW_ENTRIES = 2**20  # above which the client never takes more than half of X
DIAGONAL_SHARE = 0.3  # where the penalty outweighs the data, the full diagonal would scatter equal eigenvalues
ROUND_WORK = 3e7  # the latency of a round, in entries read
SURE_PRODUCTS = 10  # that any step by conjugate gradients is likely to take
STREAMED_ENTRIES = 2**26  # below which X would fit in any memory
PATIENCE = 50  # products, for each doubling of the client's allowance


class Allowance:
    """The bytes that a subproblem may take on the client. They grow if doing without them is slow.

    They start lower for a large X with no cluster, since the client is then the process that X is too large for.
    """

    def __init__(self, risk: Risk) -> None:
        setting = dask.config.get("talweg.client-memory", "2 GiB")
        try:
            self.most = parse_bytes(setting)
        except (ValueError, AttributeError):
            raise ValueError(f"talweg.client-memory must be a size such as '2 GiB', not {setting!r}") from None
        is_streamed = not risk.scheduler.is_cluster and risk.entries > STREAMED_ENTRIES
        self.first, self.products = max(risk.entries / 8, 2**24 if is_streamed else 2**29), 0

    @property
    def bytes(self) -> float:
        return float(min(self.first * 2.0 ** min(self.products // PATIENCE, 64), self.most))


class WorkingSet:
    """The features in use, and those that most want to be. They travel in whichever form is the smaller."""

    def __init__(self, risk: Risk, allowance: Allowance) -> None:
        self.risk, self.allowance, self.gram = risk, allowance, Gram(risk)
        self.columns: Columns | None = None
        self.members: Features = np.zeros(0, np.int32)

    def propose(self, point: Point, penalty: Penalty, aim: Aim, rough: Aim) -> Proposal | None:
        """None if they fit in neither."""
        risk, support = self.risk, np.flatnonzero((point.coef != 0).any(axis=1))
        candidates, violators = self._rank(point, penalty, support)
        newcomers = len(np.setdiff1d(candidates[:violators], self.members, assume_unique=True))
        room = min(FIRST_ROOM, 16 + risk.n_rows) if risk.is_sparse else 32 + risk.n_features // 16
        room = max(room, len(support) * (2 if risk.is_sparse else 1))
        if newcomers or not np.isin(support, self.members).all():
            self.members = np.union1d(support, candidates[:room]).astype(np.int32)
        is_whole = not newcomers or violators <= room

        if self._prefers_columns():
            self.columns, self.gram = self.columns or Columns(risk), Gram(risk)
            is_settled = is_whole and newcomers <= len(self.members) // 4 + 16
            proposal = self.columns.propose(point, penalty, self.members, aim if is_settled else rough)
            return proposal._replace(is_sharp=is_settled)
        self.columns = None
        if len(self.members) > (most := Gram.most_features(risk, self.allowance.bytes)):
            if (room := most - len(support)) < min(violators, len(support) // 2 + 1):
                self.gram = Gram(risk)
                return None
            self.members, is_whole = np.union1d(support, candidates[:room]).astype(np.int32), violators <= room
        is_exact = risk.loss.is_quadratic and is_whole
        return self.gram.propose(point, penalty, self.members, aim if is_exact else rough)._replace(is_sharp=is_whole)

    def _rank(self, point: Point, penalty: Penalty, support: NDArray[np.intp]) -> tuple[Features, int]:
        """The features at zero that are under pressure, the worst first, and how many of them must move."""
        gradient = point.centred_gradient
        pressures = kernels.pressures(penalty.whole, gradient.ravel()).reshape(gradient.shape).max(axis=1)
        pressures[support] = 0
        candidates = np.flatnonzero(pressures > ADMITTED_PRESSURE)
        steepness = abs(gradient[candidates]).max(axis=1) / np.sqrt(self.risk.squares[candidates] + TINY)
        ranked = candidates[np.lexsort((-steepness, -pressures[candidates]))]
        return ranked.astype(np.int32), int(np.count_nonzero(pressures[candidates] > 1))

    def _prefers_columns(self) -> bool:
        """By the bytes still to be moved. Columns come once, and a Gram matrix for each Newton step."""
        risk, members, memory = self.risk, self.members, self.allowance.bytes
        rival = Gram.bytes_for(risk, len(members))
        rival = np.inf if rival > memory else rival * (1 if risk.loss.is_quadratic else NEWTON_STEPS)
        if not len(members) or (not self.columns and Columns.bytes_for(risk, members[:0]) > min(rival, memory)):
            return False

        def may_hold(features: Features) -> bool:
            is_part = risk.entries <= FEW_ENTRIES or 2 * risk.column_entries[features].sum() <= risk.entries
            return bool(is_part and Columns.bytes_for(risk, features) <= memory)

        if self.columns and may_hold(np.union1d(members, self.columns.features)):
            missing = np.setdiff1d(members, self.columns.features)
            return Columns.bytes_for(risk, missing) - Columns.bytes_for(risk, members[:0]) <= rival
        self.columns = None
        return may_hold(members) and Columns.bytes_for(risk, members) <= rival


class Smooth:
    """For a penalty without kinks. Once products have cost what the whole Gram matrix would, that takes over."""

    def __init__(self, risk: Risk, allowance: Allowance) -> None:
        self.risk, self.allowance, self.gram = risk, allowance, Gram(risk)
        self.strips: Strips | None = None
        self.may_deal, self.last_ridge = True, 0.0
        size, length = risk.n_features * risk.width, risk.entries / risk.n_rows
        pairs = risk.entries * length * risk.width**2 / (2 if risk.is_sparse else 16)
        cost = (pairs + 20 * size**2 + size**3 / 100) / (2 * risk.entries * risk.width + ROUND_WORK)
        self.products_allowed = (1 if risk.loss.is_quadratic else 3) * cost - SURE_PRODUCTS

    def propose(self, point: Point, penalty: Penalty, reduction: float, goal: float) -> Proposal:
        risk, allowance = self.risk, self.allowance
        if proposal := self._by_strips(point, penalty, goal):
            return proposal
        gram_bytes, limit = Gram.bytes_for(risk, risk.n_features), self.products_allowed - allowance.products
        if limit < 1 and gram_bytes <= allowance.bytes:
            return self.gram.propose(point, penalty, np.arange(risk.n_features, dtype=np.int32), Aim(0, 0))
        limit = np.inf if gram_bytes > allowance.most else limit if limit >= 1 else PATIENCE
        gradient = point.centred_gradient + penalty.ridges * point.coef
        return newton_cg(risk, allowance, point, penalty.ridges, gradient, True, reduction, limit)

    def _by_strips(self, point: Point, penalty: Penalty, goal: float) -> Proposal | None:
        """One try for each alpha, until one falls short. They keep their own solution, so can use no other start."""
        ridge, strips = float(penalty.ridges[0, 0]), self.strips
        if not (self.may_deal and ridge > 0 and self.risk.loss.is_native) or ridge == self.last_ridge:
            return None
        if strips is None and not point.coef.any() and (penalty.ridges == ridge).all():
            strips = Strips(self.risk, count) if (count := count_strips(self.risk, self.allowance.most)) else None
        proposal = strips.propose(point.intercept, ridge, goal) if strips else None
        self.may_deal, self.last_ridge = bool(proposal and proposal.is_sharp), ridge
        self.strips = strips if self.may_deal else None
        self.risk.dealt = self.strips.X if self.strips else None
        return proposal and proposal._replace(is_sharp=False)


def step_on_face(
    risk: Risk, allowance: Allowance, point: Point, penalty: Penalty, reduction: float, damping: float
) -> Proposal:
    """Two-metric projection (Gafni and Bertsekas 1984), for more coefficients than the client can take columns for.

    Between its kinks the penalty is smooth. Coefficients that are about to reach one go straight there, and the others
    take a Newton step, which stops at the kinks. It is damped, since they may outnumber the rows.
    """
    coef = point.coef
    gradient, low, high = kernels.face(penalty.whole, coef.ravel(), point.centred_gradient.ravel()).reshape(
        3, *coef.shape
    )
    with np.errstate(all="ignore"):
        reach = coef - gradient / (penalty.ridges + point.curvature * _spreads(risk) + TINY)
    is_moving = (low < reach) & (reach < high)
    ridges = penalty.ridges + damping * point.curvature * _spreads(risk)
    proposal = newton_cg(risk, allowance, point, ridges, gradient, is_moving, reduction, PATIENCE)
    new = np.where(is_moving, proposal.coef, reach.clip(low, high))
    step = proposal.intercept_step - risk.means @ (new - proposal.coef)
    return proposal._replace(coef=new, intercept_step=step, bounds=(low, high))


def newton_cg(
    risk: Risk,
    allowance: Allowance,
    point: Point,
    ridges: Vector,
    gradient: Vector,
    is_moving: NDArray[np.bool_] | bool,
    reduction: float,
    limit: float,
) -> Proposal:
    """Each product is a round. The unknowns are the coefficients' step, then the intercepts' for centred columns."""
    (p, width), means = point.coef.shape, risk.means

    def multiply(vector: Vector, out: Vector) -> None:
        coef, result = vector[:-width].reshape(p, width), out[:-width].reshape(p, width)
        direction = sums.Coefficients.of(coef.copy(), vector[-width:] - means @ coef)
        product, totals = risk.sum(sums.multiply_hessian, point.rows, direction, passes=2)
        np.multiply(ridges, coef, out=result)
        result += product
        result -= means[:, None] * totals
        out[-width:] = totals * risk.settings.fit_intercept

    diagonal = (ridges + DIAGONAL_SHARE * point.curvature * _spreads(risk)) * is_moving
    diagonal = np.append(diagonal, np.full(width, point.curvature))
    scales = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-300)
    right, limit = -np.append(gradient, point.slopes), int(min(limit, 100 + 4 * min(p * width, risk.n_rows)))
    solution, is_reached, products = kernels.conjugate_gradient(multiply, right, scales, reduction, limit)
    allowance.products += products
    step = solution[:-width].reshape(p, width)
    return Proposal(slice(None), point.coef + step, solution[-width:] - means @ step, is_reached and reduction <= 1e-3)


def _spreads(risk: Risk) -> Vector:
    return np.asarray(risk.variances if risk.settings.fit_intercept else risk.squares)[:, None]
