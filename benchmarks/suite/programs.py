"""Linear, quadratic and cone programs: a tiny one of each shows the overhead, and a larger one the back end."""

import io

import numpy as np
from scipy import sparse

import talweg


class Solve:
    param_names = ("kind", "variables")
    params = (["lp", "qp", "cone"], [10, 3000])

    def setup(self, kind, n):
        rng = np.random.default_rng(0)
        A = sparse.diags_array(list(rng.normal(size=(3, n - 2))), offsets=[0, 1, 2], shape=(n - 2, n))
        self.arguments = {"c": rng.normal(size=n), "A_ub": A, "b_ub": np.ones(n - 2), "lower": -5, "upper": 5}
        if kind == "qp":
            self.arguments["H"] = A.T @ A
        if kind == "cone":
            self.arguments["x_cones"] = [talweg.cones.SecondOrder(5)] * (n // 5)
        self.time_solve()  # imports the back end

    def time_solve(self, *_):
        talweg.Program(**self.arguments).solve()


class ReadMps:
    def setup(self):
        rows = "".join(f" L r{i}\n" for i in range(1000))
        entries = "".join(f" x{k // 5} r{k % 1000} {k}.5\n" for k in range(50_000))
        self.text = f"NAME\nROWS\n N f\n{rows}COLUMNS\n{entries}ENDATA\n".encode()
        self.read = talweg.read_mps

    def time_read(self):
        self.read(io.BytesIO(self.text))
