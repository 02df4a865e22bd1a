"""Compare `minimize` and the proximal operators with their peers.

    python benchmarks/compare_minimize.py [functions] [tiny] [large] [others] [startup] [operators]

functions   solved problems and evaluations on the test functions of Moré, Garbow and Hillstrom, beside SciPy
tiny, large L-BFGS beside SciPy's L-BFGS-B on the same NumPy objective, each timed to the same value
others      the same for bounds, BFGS and the Newton methods
startup     a new interpreter that imports the library and minimises one function
operators   proximal operators beside PyProximal and copt, if they are installed, and a line of NumPy
"""

import argparse
import runpy
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize
from timing import Row, best_times

import talweg
from talweg import constraints, penalties

ACCURACY = 1e-10  # of the value at the start


def compare_functions():
    mgh = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "solvers" / "mgh.py"))
    yield f"Of {len(mgh['FUNCTIONS'])} functions: solved, false successes, evaluations, those on the ones both solve"
    tight = partial(optimize.minimize, tol=1e-15)
    for ours, theirs, needs_hessian in mgh["COUNTERPARTS"]:
        mine, peer = (
            mgh["score"](*pair, needs_hessian) for pair in ((talweg.minimize, ours), (optimize.minimize, theirs))
        )
        scores = {ours: mine, theirs: peer}
        if ours == "lbfgs":
            scores[f"{theirs}, tol=1e-15"] = mgh["score"](tight, theirs, needs_hessian)
        for name, score in scores.items():
            shared = sum(score.calls[function] for function in set(mine.solved) & set(peer.solved))
            yield f"{name:20}{len(score.solved):3}{len(score.false_successes):3}{score.calls.total():7}{shared:7}"


def rosenbrock(x):
    """The extended function: independent pairs of variables."""
    valley, along, gradient = x[1::2] - x[::2] ** 2, 1 - x[::2], np.empty_like(x)
    gradient[::2], gradient[1::2] = -400 * x[::2] * valley - 2 * along, 200 * valley
    return 100 * (valley @ valley) + along @ along, gradient


def chained(x):
    return optimize.rosen(x), optimize.rosen_der(x)


def smoothing(size):
    """A quadratic that couples neighbours, and whose minimum is 0."""
    target = np.random.default_rng(0).normal(size=size)

    def function(x):
        error = x - target
        gradient = 21 * error
        gradient[1:] -= 10 * error[:-1]
        gradient[:-1] -= 10 * error[1:]
        return error @ gradient / 2, gradient

    return function


def race(name, function, x0, method="lbfgs", counterpart="L-BFGS-B", **given):
    def ours(limit, callback=None):
        return talweg.minimize(function, x0, True, method=method, tol=0, max_iter=limit, callback=callback, **given)

    def theirs(limit, callback=None):
        options = {"tol": 0, "callback": callback, "options": {"maxiter": limit}}
        return optimize.minimize(function, x0, jac=True, method=counterpart, **options, **given)

    def stop_at_goal(intermediate_result):
        if intermediate_result.fun <= goal:
            raise StopIteration

    goal = ACCURACY * function(x0)[0]
    mine, peer = ours(1000, stop_at_goal), theirs(1000, stop_at_goal)
    assert max(mine.fun, peer.fun) <= goal
    our_time, their_time = best_times(partial(ours, mine.nit), partial(theirs, peer.nit))
    note = f", with {peer.nfev} and {mine.nfev} evaluations"
    return Row(f"{method}, {name}", f"{len(x0)} variables", our_time, "SciPy", their_time, note)


def compare_lbfgs(size):
    yield race("Rosenbrock", rosenbrock, np.tile([-1.2, 1.0], size // 2))
    yield race("smoothing", smoothing(size), np.zeros(size))


def compare_others():
    for size in (10, 100_000):
        function, x0 = smoothing(size), np.zeros(size)
        yield race("smoothing in bounds", function, x0, bounds=optimize.Bounds(-9, 9))
        origin = function(x0)[1]
        yield race(
            "smoothing", function, x0, "newton-cg", "Newton-CG", hessp=lambda _, v, f=function, g=origin: f(v)[1] - g
        )
    for size in (10, 300):
        yield race("smoothing", smoothing(size), np.zeros(size), "bfgs", "BFGS")
        yield race(
            "chained Rosenbrock", chained, np.full(size, 1.3), "trust-region", "trust-exact", hess=optimize.rosen_hess
        )


def compare_startup():
    call = "import {} as library; library.minimize(lambda x: x @ x, [1.0, 2.0])"
    commands = [[sys.executable, "-c", call.format(name)] for name in ("talweg", "scipy.optimize")]
    ours, theirs = best_times(*(partial(subprocess.run, command, check=True) for command in commands), seconds=4)
    yield Row("import and a first minimize", "2 variables", ours, "SciPy", theirs)


def sorting_simplex(x):
    descending = np.sort(x)[::-1]
    return np.maximum(x - ((descending.cumsum() - 1) / np.arange(1, len(x) + 1)).max(), 0)


def shrink_groups(x):
    groups = x.reshape(-1, 5)
    return (groups * np.maximum(1 - 0.5 / np.sqrt(np.einsum("ij,ij->i", groups, groups)), 0)[:, None]).ravel()


def operators(size):
    """Each of ours, with the peers that give its prox for a step of 0.5."""
    weights = np.linspace(0, 2, size)
    ours = {
        "l1": penalties.L1(),
        "weighted l1": penalties.L1(1.0, weights),
        "squared l2": penalties.SquaredL2(),
        "elastic net": penalties.ElasticNet(),
        "l2 norm": penalties.L2Norm(),
        "group lasso": penalties.GroupLasso(np.arange(size) // 5, weights=np.ones(size // 5)),
        "box": constraints.Box(-1, 1),
        "l2 ball": constraints.L2Ball(),
        "l1 ball": constraints.L1Ball(),
        "simplex": constraints.Simplex(),
    }
    peers = {name: {} for name in ours}
    peers["elastic net"]["NumPy"] = lambda x, step: (x - x.clip(-0.25, 0.25)) / 1.25
    peers["group lasso"]["NumPy"] = lambda x, step: shrink_groups(x)
    peers["l2 ball"]["NumPy"] = lambda x, step: x / max(np.linalg.norm(x), 1)
    peers["simplex"]["NumPy"] = lambda x, step: sorting_simplex(x)
    with suppress(ImportError):
        import pyproximal

        for name, operator in {
            "l1": pyproximal.L1(),
            "weighted l1": pyproximal.L1(weights),
            "squared l2": pyproximal.L2(),
            "l2 norm": pyproximal.Euclidean(),
            "box": pyproximal.Box(-1, 1),
            "l2 ball": pyproximal.EuclideanBall(0, 1),
        }.items():
            peers[name]["PyProximal"] = operator.prox
    with suppress(ImportError):
        import copt.constraint
        import copt.penalty

        peers["l1"]["copt"] = copt.penalty.L1Norm(1).prox
        peers["l1 ball"]["copt"] = copt.constraint.L1Ball(1).prox
        peers["simplex"]["copt"] = copt.constraint.SimplexConstraint().prox
    return [(name, ours[name].prox, peers[name]) for name in ours if peers[name]]


def compare_operators():
    for size in (10, 1_000_000):
        x = np.random.default_rng(0).normal(size=size)
        for name, ours, peers in operators(size):
            assert all(np.allclose(ours(x, 0.5), peer(x, 0.5)) for peer in peers.values())
            # Not in turns: the threads of BLAS spin for a while after a peer has used them.
            our_time, *times = (best_times(partial(prox, x, 0.5), seconds=0.3)[0] for prox in (ours, *peers.values()))
            their_time, peer = min(zip(times, peers, strict=True))
            yield Row(name, f"{size} variables", our_time, peer, their_time)


def main():
    cases = {
        "functions": compare_functions,
        "tiny": partial(compare_lbfgs, 10),
        "large": partial(compare_lbfgs, 1_000_000),
        "others": compare_others,
        "startup": compare_startup,
        "operators": compare_operators,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(cases))
    warnings.simplefilter("ignore")  # solvers are stopped short on purpose
    for name in parser.parse_args().cases:
        for row in cases[name]():
            print(row, flush=True)


if __name__ == "__main__":
    main()
