"""The test functions of Moré, Garbow and Hillstrom (1981): sums of squares, each with its standard start.

Only the residuals are written out. Gradients come from a complex step, and Hessians from differences of gradients.
"""

import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy import arange, array, cos, exp, sin, sqrt


class Function(NamedTuple):
    name: str
    residuals: object  # takes points as columns, and returns residuals as columns
    start: np.ndarray
    minima: tuple  # the published values, local ones included

    def value(self, x):
        with np.errstate(all="ignore"):
            return float((self.residuals(x[:, None]) ** 2).sum())

    def gradient(self, x):
        with np.errstate(all="ignore"):
            r = self.residuals(x[:, None] + 1e-100j * np.eye(len(x)))
            return 2e100 * (r.real * r.imag).sum(axis=0)

    def hessian(self, x):
        steps = 1e-6 * np.maximum(abs(x), 1e-3)
        with np.errstate(all="ignore"):
            H = array([self.gradient(x + s) - self.gradient(x - s) for s in np.diag(steps)]) / (2 * steps[:, None])
            return (H + H.T) / 2

    def is_solved(self, value):
        """To the six digits of the published value."""
        return any(abs(value - least) <= 1e-5 * least + 1e-9 for least in self.minima)

    def is_stationary(self, x):
        """No step along the gradient, or along an axis, gains a thousandth of the value."""
        value, gradient = self.value(x), self.gradient(x)
        if self.is_solved(value) or not gradient.any():
            return True
        directions = [gradient / abs(gradient).max(), *np.diag(np.sign(gradient))]
        steps = abs(x).max() * 0.3 ** arange(2, 30)
        return not any(self.value(x - step * d) < 0.999 * value for d in directions for step in steps)


class Score(NamedTuple):
    solved: list
    false_successes: list
    calls: Counter  # for each function: of its value, gradient and Hessian together


# Our method, SciPy's, and whether both are given the Hessian.
COUNTERPARTS = [
    ("lbfgs", "L-BFGS-B", False),
    ("bfgs", "BFGS", False),
    ("newton", "trust-exact", True),
    ("trust-region", "trust-exact", True),
    ("newton-cg", "Newton-CG", True),
]


def score(minimize, method, needs_hessian):
    """Of either library's `minimize` with its default settings."""
    solved, false_successes, calls = [], [], Counter()

    def counted(function):
        return lambda x: calls.update([f.name]) or function(x)

    for f in FUNCTIONS:
        derivatives = {"jac": counted(f.gradient), "hess": counted(f.hessian) if needs_hessian else None}
        with warnings.catch_warnings(action="ignore"):
            result = minimize(counted(f.value), f.start, method=method, **derivatives)
        if f.is_solved(result.fun):
            solved.append(f.name)
        elif result.success and not f.is_stationary(result.x):
            false_successes.append(f.name)
    return Score(solved, false_successes, calls)


FUNCTIONS = []


def problem(start, *minima):
    def register(residuals):
        FUNCTIONS.append(Function(residuals.__name__, residuals, array(start, float), minima or (0,)))
        return residuals

    return register


def column(*values):
    return array(values, float)[:, None]


def upto(m):
    return arange(1.0, m + 1)[:, None]


def stack(*rows):
    return np.vstack(rows)


def padded(x):
    return stack(0 * x[0], x, 0 * x[0])


@problem([-1.2, 1])
def rosenbrock(x):
    return stack(10 * (x[1::2] - x[::2] ** 2), 1 - x[::2])


@problem([0.5, -2], 0, 48.9842)
def freudenstein_roth(x):
    return stack(-13 + x[0] + ((5 - x[1]) * x[1] - 2) * x[1], -29 + x[0] + ((x[1] + 1) * x[1] - 14) * x[1])


@problem([0, 1])
def powell_badly_scaled(x):
    return stack(1e4 * x[0] * x[1] - 1, exp(-x[0]) + exp(-x[1]) - 1.0001)


@problem([1, 1])
def brown_badly_scaled(x):
    return stack(x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2)


@problem([1, 1])
def beale(x):
    return column(1.5, 2.25, 2.625) - x[0] * (1 - stack(x[1], x[1] ** 2, x[1] ** 3))


@problem([0.3, 0.4], 124.362)
def jennrich_sampson(x):
    i = upto(10)
    return 2 + 2 * i - exp(i * x[0]) - exp(i * x[1])


@problem([-1, 0, 0])
def helical_valley(x):
    turn = np.arctan(x[1] / x[0]) / (2 * np.pi) + 0.5 * (x[0].real < 0)
    return stack(10 * (x[2] - 10 * turn), 10 * (sqrt(x[0] ** 2 + x[1] ** 2) - 1), x[2])


@problem([1, 1, 1], 8.21487e-3, 17.4286)
def bard(x):
    y = column(0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.10, 4.39)
    u = upto(15)
    return y - x[0] - u / ((16 - u) * x[1] + np.minimum(u, 16 - u) * x[2])


@problem([0.4, 1, 0], 1.12793e-8)
def gaussian(x):
    half = [0.0009, 0.0044, 0.0175, 0.0540, 0.1295, 0.2420, 0.3521]
    return x[0] * exp(-x[1] * ((8 - upto(15)) / 2 - x[2]) ** 2 / 2) - column(*half, 0.3989, *half[::-1])


@problem([0.02, 4000, 250], 87.9458)
def meyer(x):
    y = column(34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744, 8261, 7030, 6005, 5147, 4427, 3820, 3307, 2872)
    return x[0] * exp(x[1] / (45 + 5 * upto(16) + x[2])) - y


@problem([5, 2.5, 0.15])
def gulf(x):
    t = upto(99) / 100
    offset = 25 + (-50 * np.log(t)) ** (2 / 3) - x[1]
    return exp(-((offset * np.sign(offset.real)) ** x[2]) / x[0]) - t


@problem([0, 10, 20])
def box(x):
    t = upto(10) / 10
    return exp(-t * x[0]) - exp(-t * x[1]) - x[2] * (exp(-t) - exp(-10 * t))


@problem([3, -1, 0, 1])
def powell_singular(x):
    a, b, c, d = (x[k::4] for k in range(4))
    return stack(a + 10 * b, sqrt(5) * (c - d), (b - 2 * c) ** 2, sqrt(10) * (a - d) ** 2)


@problem([-3, -1, -3, -1])
def wood(x):
    a, b, c, d = x
    return stack(10 * (b - a**2), 1 - a, sqrt(90) * (d - c**2), 1 - c, sqrt(10) * (b + d - 2), (b - d) / sqrt(10))


@problem([0.25, 0.39, 0.415, 0.39], 3.07505e-4, 1.02734e-3)
def kowalik_osborne(x):
    y = column(0.1957, 0.1947, 0.1735, 0.1600, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246)
    u = column(4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625)
    return y - x[0] * (u**2 + u * x[1]) / (u**2 + u * x[2] + x[3])


@problem([25, 5, -5, -1], 85822.2)
def brown_dennis(x):
    t = upto(20) / 5
    return (x[0] + t * x[1] - exp(t)) ** 2 + (x[2] + x[3] * sin(t) - cos(t)) ** 2


OSBORNE_1 = """844 908 932 936 925 908 881 850 818 784 751 718 685 658 628 603 580 558 538 522 506 490 478 467 457 448
    438 431 424 420 414 411 406"""
OSBORNE_2 = """1366 1191 1112 1013 991 885 831 847 786 725 746 679 608 655 616 606 602 626 651 724 649 649 694 644 624
    661 612 558 533 495 500 423 395 375 372 391 396 405 428 429 523 562 607 653 672 708 633 668 645 632 591 559 597 625
    739 710 729 720 636 581 428 292 162 98 54"""
Y_1, Y_2 = (column(*text.split()) / 1000 for text in (OSBORNE_1, OSBORNE_2))


@problem([0.5, 1.5, -1, 0.01, 0.02], 5.46489e-5)
def osborne_1(x):
    t = 10 * (upto(33) - 1)
    return Y_1 - x[0] - x[1] * exp(-t * x[3]) - x[2] * exp(-t * x[4])


@problem([1, 2, 1, 1, 1, 1], 0, 5.65565e-3)
def biggs(x):
    t = upto(13) / 10
    y = exp(-t) - 5 * exp(-10 * t) + 3 * exp(-4 * t)
    return x[2] * exp(-t * x[0]) - x[3] * exp(-t * x[1]) + x[5] * exp(-t * x[4]) - y


@problem([1.3, 0.65, 0.65, 0.7, 0.6, 3, 5, 7, 2, 4.5, 5.5], 4.01377e-2)
def osborne_2(x):
    t = (upto(65) - 1) / 10
    return Y_2 - x[0] * exp(-t * x[4]) - sum(x[k] * exp(-((t - x[k + 7]) ** 2) * x[k + 4]) for k in (1, 2, 3))


@problem([0] * 6, 2.28767e-3)
def watson(x):
    powers = (upto(29) / 29) ** arange(len(x))
    slope = (powers[:, :-1] * arange(1, len(x))) @ x[1:]
    return stack(slope - (powers @ x) ** 2 - 1, x[0], x[1] - x[0] ** 2 - 1)


@problem([-1.2, 1] * 5)
def extended_rosenbrock(x):
    return rosenbrock(x)


@problem([3, -1, 0, 1] * 3)
def extended_powell(x):
    return powell_singular(x)


@problem(range(1, 11), 7.08765e-5)
def penalty_1(x):
    return stack(sqrt(1e-5) * (x - 1), (x**2).sum(axis=0) - 0.25)


@problem([0.5] * 10, 2.93660e-4)
def penalty_2(x):
    i, e, a = upto(10), exp(x / 10), sqrt(1e-5)
    pairs = e[1:] + e[:-1] - exp(i[1:] / 10) - exp(i[:-1] / 10)
    return stack(x[0] - 0.2, a * pairs, a * (e[1:] - exp(-0.1)), ((11 - i) * x**2).sum(axis=0) - 1)


@problem(1 - arange(1, 11) / 10)
def variably_dimensioned(x):
    total = (upto(10) * (x - 1)).sum(axis=0)
    return stack(x - 1, total, total**2)


@problem([0.1] * 10, 0, 2.79506e-5)
def trigonometric(x):
    return 10 - cos(x).sum(axis=0) + upto(10) * (1 - cos(x)) - sin(x)


@problem([0.5] * 10, 0, 1)
def brown_almost_linear(x):
    return stack(x[:-1] + x.sum(axis=0) - 11, x.prod(axis=0) - 1)


GRID = upto(10) / 11


@problem((GRID * (GRID - 1)).ravel())
def boundary_value(x):
    return 2 * x - padded(x)[:-2] - padded(x)[2:] + (x + GRID + 1) ** 3 / (2 * 11**2)


@problem((GRID * (GRID - 1)).ravel())
def integral_equation(x):
    kernel = np.minimum(GRID, GRID.T) * (1 - np.maximum(GRID, GRID.T))
    return x + kernel @ (x + GRID + 1) ** 3 / 22


@problem([-1] * 10)
def broyden_tridiagonal(x):
    return (3 - 2 * x) * x - padded(x)[:-2] - 2 * padded(x)[2:] + 1


@problem([-1] * 10)
def broyden_banded(x):
    offset = upto(10).T - upto(10)
    return x * (2 + 5 * x**2) + 1 - ((offset >= -5) & (offset <= 1) & (offset != 0)) @ (x * (1 + x))


@problem([1] * 10, 10)
def linear_full_rank(x):
    return stack(x, 0 * x) - x.sum(axis=0) / 10 - 1


@problem([1] * 10, 20 * 19 / (2 * 41))
def linear_rank_1(x):
    return upto(20) * (upto(10) * x).sum(axis=0) - 1


@problem([1] * 10, (400 + 60 - 6) / (2 * 37))
def linear_rank_1_with_zeros(x):
    return column(0, *range(1, 19), 0) * (upto(10) * x)[1:-1].sum(axis=0) - 1


@problem(arange(1, 9) / 9, 3.51687e-3)
def chebyquad(x):
    integrals = column(*(0 if i % 2 else -1 / (i * i - 1) for i in range(1, 9)))
    return np.polynomial.chebyshev.chebvander(2 * x - 1, 8).mean(axis=0).T[1:] - integrals
