"""Rows of a stream that lie far beyond all the earlier ones.

Where the loss has no bound on its slope, the step on such a row would throw every coefficient much further than the row
moves the exact fit. `fit` repairs that in later passes, but a stream may end at any time.
"""

import math
from dataclasses import replace

import numpy as np

from talweg._checks import Vector
from talweg._core.stochastic.passes import best_constant
from talweg._stochastic.descent import STREAM_LEVEL, Checkpoint, slowdown
from talweg._stochastic.risk import Order, Risk
from talweg._stochastic.scaling import ColumnSums, LossSums

LEAST_ROWS = 100  # from which a stream shows what is usual
FAR_SCORE = 10  # spreads of the earlier targets
FAR_ENTRY = 100  # typical rows, whose squares one entry outweighs
FAR_TARGET = 1000  # spreads


def _far_rows(risk: Risk, losses: LossSums, scores: Vector, spreads: float) -> Order:
    spread = math.sqrt(losses.square_slope / losses.weight) / losses.curvature(risk)
    is_far = abs(scores - losses.constant(risk)) > (spreads * spread or math.inf)
    return np.flatnonzero(is_far & (risk.all_weights() > 0))


def is_exposed(risk: Risk, columns: ColumnSums) -> bool:
    return risk.loss.max_slope == math.inf and columns.rows >= LEAST_ROWS


def absorb_far_entries(risk: Risk, start: Checkpoint, columns: ColumnSums) -> Checkpoint:
    """Fit each row that a far entry gives a far score, by the coefficients of such entries alone.

    The exact fit does the same, since the row outweighs all that was known of them. `columns` are without these rows.
    """
    intercept = start.intercept or 0.0
    far = _far_rows(risk, start.losses, risk.matrix @ start.coef + intercept, FAR_SCORE)
    if not len(far):
        return start
    scaling, coef = columns.scaling(risk.fit_intercept), start.coef.copy()
    rows, stiffness = scaling.rows(risk), np.broadcast_to(scaling.stiffness, coef.shape)
    intercept += scaling.lift(coef)
    for k in far[:, None]:
        places, values = rows.entries(k)
        terms, y, aim = values * coef[places], risk.y[k], best_constant(risk.loss, risk.y[k[0]])
        score, aim = terms.sum() + intercept, aim if math.isfinite(aim) else start.losses.constant(risk)
        if risk.loss.total(y, np.array([score]), np.ones(1)) <= risk.loss.total(y, np.array([aim]), np.ones(1)):
            continue  # such as far on the right side of a margin
        excess = score - aim
        is_far = (values**2 > FAR_ENTRY * stiffness[places]) & (2 * len(terms) * abs(terms) > abs(excess))
        shares = abs(terms[is_far]) / abs(terms[is_far]).sum()
        coef[places[is_far]] -= excess * shares / values[is_far]
    return start._replace(coef=coef, intercept=intercept - scaling.lift(coef))


def damp_far_targets(risk: Risk, start: Checkpoint, columns: ColumnSums) -> tuple[Risk, Order]:
    """Weigh rows with a far target down to about the effect that they have on the exact fit. Also returns them.

    With exp(z) in the loss there is no need, since a step moves the score by 1 at most.
    """
    if risk.classifies or risk.loss.max_curvature == math.inf:
        return risk, np.empty(0, np.int64)
    if not len(far := _far_rows(risk, start.losses, risk.y, FAR_TARGET)):
        return risk, far
    entries, weights = columns.entries / columns.weight, risk.weights_of(np.arange(len(risk.y)))
    exact_level = (entries + 1) / columns.rows
    weights[far] *= np.minimum(exact_level * slowdown(columns.rows, entries, risk.matrix.shape[1]) / STREAM_LEVEL, 1)
    return replace(risk, weights=weights), far
