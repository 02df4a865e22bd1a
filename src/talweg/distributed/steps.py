"""Where to go next: by a working set for a penalty with kinks, and by Newton-CG for a smooth one."""

import dask
import numpy as np
from dask.utils import parse_bytes

from talweg._checks import Vector
from talweg.distributed import kernels, sums
from talweg.distributed.blocks import Features
from talweg.distributed.risk import TINY, Point, Risk
from talweg.distributed.strips import Strips, count_strips
from talweg.distributed.subproblems import Aim, Columns, Gram, Penalty, Proposal

ADMITTED_PRESSURE = 0.8  # taking a column that may be needed is cheaper than another round
FIRST_ROOM = 1024
DIAGONAL_SHARE = 0.3  # where the penalty outweighs the data, the full diagonal would scatter equal eigenvalues
ROUND_WORK = 3e7  # the latency of a round, in entries read
SURE_PRODUCTS = 10  # that any step by conjugate gradients is likely to take


def client_memory() -> int:
    """The bytes that a working set's problem may take."""
    setting = dask.config.get("talweg.client-memory", "2 GiB")
    try:
        if (size := parse_bytes(setting)) > 0:
            return int(size)
    except (ValueError, AttributeError):
        pass
    raise ValueError(f"Dask's setting talweg.client-memory must be a size such as '2 GiB', not {setting!r}")


class WorkingSet:
    """The features in use, and those that most want to be. They travel in whichever form is the smaller."""

    def __init__(self, risk: Risk, memory: int) -> None:
        self.risk, self.memory, self.gram = risk, memory, Gram(risk)
        self.columns: Columns | None = None
        self.members: Features = np.zeros(0, np.int32)

    def propose(self, point: Point, penalty: Penalty, aim: Aim, rough: Aim) -> Proposal:
        risk = self.risk
        newcomers, waiting = self._admit(point, penalty)
        members, gram_bytes = self.members, Gram.bytes_for(risk, len(self.members))
        is_worth_counting = len(members) and gram_bytes > Columns.bytes_for(risk, members[:0])
        if is_worth_counting and Columns.bytes_for(risk, members) <= min(gram_bytes, self.memory):
            if self.columns and Columns.bytes_for(risk, np.union1d(members, self.columns.features)) > self.memory:
                self.columns = None
            self.columns, self.gram = self.columns or Columns(risk), Gram(risk)
            is_settled = not waiting and newcomers <= len(members) // 4 + 16
            proposal = self.columns.propose(point, penalty, members, aim if is_settled else rough)
            return proposal._replace(is_sharp=is_settled)
        self.columns = None
        if gram_bytes > self.memory:
            members, waiting = self._most_urgent(point, penalty), True
        is_exact = risk.loss.is_quadratic and not waiting
        return self.gram.propose(point, penalty, members, aim if is_exact else rough)._replace(is_sharp=not waiting)

    def _admit(self, point: Point, penalty: Penalty) -> tuple[int, bool]:
        """Renew the members if any outsider must come in. Return how many did, and whether more are waiting."""
        pressures = kernels.pressures(penalty.whole, point.centred_gradient.ravel())
        pressures = pressures.reshape(point.coef.shape).max(axis=1)
        support = np.flatnonzero((point.coef != 0).any(axis=1))
        candidates = np.setdiff1d(np.flatnonzero(pressures > ADMITTED_PRESSURE), support, assume_unique=True)
        violators = candidates[pressures[candidates] > 1]
        newcomers = len(np.setdiff1d(violators, self.members, assume_unique=True))
        if not newcomers and np.isin(support, self.members).all():
            return 0, False
        room = min(FIRST_ROOM, 16 + self.risk.n_rows) if self.risk.is_sparse else 32 + self.risk.n_features // 16
        room = max(room, len(support) * (2 if self.risk.is_sparse else 1))
        steepness = abs(point.centred_gradient[candidates]).max(axis=1) / np.sqrt(self.risk.squares[candidates] + TINY)
        chosen = candidates[np.lexsort((-steepness, -pressures[candidates]))[:room]]
        self.members = np.union1d(support, chosen).astype(np.int32)
        return newcomers, len(violators) > room

    def _most_urgent(self, point: Point, penalty: Penalty) -> Features:
        """As many members as there is memory for. The others are held for this step: block coordinate descent."""
        members = self.members
        coef, gradient = point.coef[members], point.centred_gradient[members]
        violations = kernels.violations(penalty.on(members), coef.ravel(), gradient.ravel()).reshape(coef.shape)
        urgency = abs(violations).max(axis=1) / np.sqrt(self.risk.squares[members] + TINY)
        return np.sort(members[np.argsort(-urgency, kind="stable")[: Gram.most_features(self.risk, self.memory)]])


class Truncated:
    """Each product with the Hessian is a round. Once they have cost what the Gram matrix would, that takes over."""

    def __init__(self, risk: Risk, memory: int) -> None:
        self.risk, self.gram, self.products_left = risk, Gram(risk), np.inf
        self.memory, self.may_deal, self.last_ridge = memory, True, 0.0
        self.strips: Strips | None = None
        if Gram.bytes_for(risk, risk.n_features) <= memory:
            size, length = risk.n_features * risk.width, risk.entries / risk.n_rows
            pairs = risk.entries * length * risk.width**2 / (2 if risk.is_sparse else 16)
            cost = (pairs + 20 * size**2 + size**3 / 100) / (2 * risk.entries * risk.width + ROUND_WORK)
            self.products_left = (1 if risk.loss.is_quadratic else 3) * cost - SURE_PRODUCTS

    def propose(self, point: Point, penalty: Penalty, reduction: float, goal: float) -> Proposal:
        risk, (p, width) = self.risk, point.coef.shape
        if proposal := self._by_strips(point, penalty, goal):
            return proposal
        if self.products_left < 1:
            return self.gram.propose(point, penalty, np.arange(p, dtype=np.int32), Aim(0, 0))
        # The unknowns are the step of the coefficients, and then that of the intercepts for centred columns.
        means, ridges, has_intercept = risk.means, penalty.ridges, risk.settings.fit_intercept

        def multiply(vector: Vector, out: Vector) -> None:
            coef, result = vector[:-width].reshape(p, width), out[:-width].reshape(p, width)
            direction = sums.Coefficients(None, coef.copy(), vector[-width:] - means @ coef)
            product, totals = risk.sum(sums.multiply_hessian, point.rows, direction, passes=2)
            np.multiply(ridges, coef, out=result)
            result += product
            result -= means[:, None] * totals
            out[-width:] = totals * has_intercept

        spreads = risk.variances if has_intercept else risk.squares
        diagonal = ridges + DIAGONAL_SHARE * point.curvature * spreads[:, None]
        diagonal = np.append(diagonal, np.full(width, point.curvature))
        scales = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-300)
        right = -np.append(point.centred_gradient + ridges * point.coef, point.slopes)
        limit = int(min(self.products_left, 100 + 4 * min(p * width, risk.n_rows)))
        solution, is_reached, products = kernels.conjugate_gradient(multiply, right, scales, reduction, limit)
        self.products_left -= products
        step = solution[:-width].reshape(p, width)
        is_sharp = is_reached and reduction <= 1e-3
        return Proposal(slice(None), point.coef + step, solution[-width:] - means @ step, is_sharp)

    def _by_strips(self, point: Point, penalty: Penalty, goal: float) -> Proposal | None:
        """One try for each alpha, until one falls short. They keep their own solution, so can use no other start."""
        ridge, strips = float(penalty.ridges[0, 0]), self.strips
        if not (self.may_deal and ridge > 0 and self.risk.loss.is_native) or ridge == self.last_ridge:
            return None
        if strips is None and not point.coef.any() and (penalty.ridges == ridge).all():
            strips = Strips(self.risk, count) if (count := count_strips(self.risk, self.memory)) else None
        proposal = strips.propose(point.intercept, ridge, goal) if strips else None
        self.may_deal, self.last_ridge = bool(proposal and proposal.is_sharp), ridge
        self.strips = strips if self.may_deal else None
        return proposal and proposal._replace(is_sharp=False)
