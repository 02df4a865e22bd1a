"""Built-in objectives, projections and proximal operators, on tiny inputs and on large ones."""

import numpy as np
from scipy import sparse

from talweg import constraints, minimize, objectives, penalties


def make_problem(layout, rows=10_000):
    rng = np.random.default_rng(0)
    if layout == "dense":
        X = rng.normal(size=(rows, 100))
    else:
        X = sparse.random_array((rows, 20_000), density=0.003, format=layout, random_state=rng)
    return X, np.sign(X @ rng.normal(size=X.shape[1]) + rng.normal(size=rows))


class LinearObjectives:
    param_names = ("layout",)
    params = (["dense", "csr", "csc"],)

    def setup(self, layout):
        self.X, self.y = make_problem(layout)
        self.objective = objectives.Logistic(self.X, self.y, 1e-4, fit_intercept=True)
        self.x = np.zeros(self.objective.size)

    def time_gradient(self, _):
        self.objective.gradient(self.x)

    def time_hessian_product(self, _):
        self.objective.hessian_product(self.x, self.x + 1)

    def time_smoothness(self, _):
        return objectives.Logistic(self.X, self.y).smoothness

    def time_top_singular_vector(self, _):
        objectives.top_singular_vectors(self.X)

    def time_lbfgs(self, _):
        minimize(self.objective, self.x, method="lbfgs")


class Networks:
    param_names = ("activation", "layout")
    params = (["sigmoid", "tanh", "relu"], ["dense", "csr"])

    def setup(self, activation, layout):
        self.network = objectives.NeuralNetwork(*make_problem(layout), (32, 32), activation)
        self.x = self.network.initial_parameters()

    def time_gradient(self, *_):
        self.network.gradient(self.x)

    def time_hessian_product(self, *_):
        self.network.hessian_product(self.x, self.x)


class Operators:
    """Those whose cost is in proportion to the size."""

    param_names = ("operator", "size")
    params = (
        ["Box", "L2Ball", "L1Ball", "Simplex", "SumAtMost", "Ellipsoid", "L1", "ElasticNet", "L2Norm", "GroupLasso"],
        [10, 1_000_000],
    )

    def setup(self, operator, size):
        self.x = np.random.default_rng(0).normal(size=size)
        arguments = {"Box": (-1, 1), "Ellipsoid": (abs(self.x),), "GroupLasso": (np.arange(size) // 5,)}
        kind = getattr(constraints, operator, None) or getattr(penalties, operator)
        self.operator = kind(*arguments.get(operator, (1.0,)))

    def time_prox(self, *_):
        self.operator.prox(self.x, 0.5)


class MatrixConstraints:
    param_names = ("kind", "size")
    params = (["AffineSet", "Polyhedron", "Ellipsoid", "QuadraticCone"], [10, 500])

    def setup(self, kind, size):
        rng = np.random.default_rng(0)
        A, self.x = rng.normal(size=(size, size)), 3 * rng.normal(size=size)
        arguments = {
            "AffineSet": (A[::2], 1),
            "Polyhedron": (A, 1),
            "Ellipsoid": (A.T @ A,),
            "QuadraticCone": (A + A.T - np.sqrt(size) * np.eye(size),),
        }
        self.constraint = getattr(constraints, kind)(*arguments[kind])

    def time_project(self, *_):
        self.constraint.project(self.x)
