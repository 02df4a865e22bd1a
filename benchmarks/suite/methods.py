"""`minimize` on Python functions: the overhead on a tiny problem, and the sweeps on a large one."""

import numpy as np

from talweg import check_gradient, constraints, minimize, penalties


def make_chain(size):
    """A smooth convex function whose variables are coupled to their neighbours, with its gradient."""
    target = np.random.default_rng(0).normal(size=size)

    def function(x):
        height, gradient = np.sqrt(1 + (x - target) ** 2), 4 * x
        gradient -= 2 * np.roll(x, 1) + 2 * np.roll(x, -1)
        return height.sum() + (x * gradient).sum() / 2, gradient + (x - target) / height

    return function


class Tiny:
    param_names = ("method",)
    params = (["gd", "accelerated", "newton", "trust-region", "bfgs", "lbfgs", "newton-cg"],)

    def setup(self, _):
        self.function, self.x0 = make_chain(10), np.zeros(10)

    def time_minimize(self, method):
        minimize(self.function, self.x0, jac=True, method=method)


class Large:
    param_names = ("terms",)
    params = (["none", "bounds", "l1", "l1 ball"],)

    def setup(self, terms):
        self.function, self.x0 = make_chain(100_000), np.zeros(100_000)
        self.terms = {
            "none": {},
            "bounds": {"bounds": (0, 1)},
            "l1": {"penalty": penalties.L1(0.1)},
            "l1 ball": {"constraint": constraints.L1Ball(10_000)},
        }[terms]

    def time_minimize(self, _):
        minimize(self.function, self.x0, jac=True, tol=1e-4, **self.terms)


class Differences:
    def setup(self):
        self.function, self.x0 = make_chain(10), np.zeros(10)

    def time_minimize_with_no_gradient(self):
        minimize(lambda x: self.function(x)[0], self.x0)

    def time_check_gradient(self):
        check_gradient(self.function, self.x0, jac=True)


def timeraw_import_and_minimize():
    return "import talweg; talweg.minimize(lambda x: x @ x, [1.0, 2.0])"
