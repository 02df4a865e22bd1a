"""What every entrant returns, and may raise."""

from typing import NamedTuple

import numpy as np


class Unsupported(Exception):
    """The library cannot state this problem."""


class Answer(NamedTuple):
    coefs: object  # a row for each alpha, with each class's coefficients in turn
    intercepts: object
    alpha: float | None = None  # the choice of a cross-validation, which has one row
    seconds: float | None = None  # if they were measured in another process


def answer(model, alpha=None):
    return Answer([np.ravel(model.coef_)], [model.intercept_], alpha)


def require(condition):
    if not condition:
        raise Unsupported


def ladder_to(p, steps=20):
    """Path solvers often reach one small alpha fastest through a short path from above."""
    if p.has("path") or p.has("l2"):
        return p.alphas
    return np.geomspace(p.alphas[0] * p.task.depth, p.alphas[0], steps)
