import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.optimize import rosen, rosen_der, rosen_hess, rosen_hess_prod
from scipy.sparse.linalg import aslinearoperator
from solvers import mgh
from solvers.problems import Quadratic, quietly, trace

from talweg import minimize, objectives
from talweg.solvers import BFGS, LBFGS, Newton, NewtonCG, TrustRegion

DAMPED = [Newton(), TrustRegion(), TrustRegion(exact=False), NewtonCG()]


@pytest.mark.parametrize("method", [Newton(line_search=False), Newton(), TrustRegion()])
def test_newton_takes_one_step_on_a_quadratic(method):
    q = Quadratic(120, 1e4)
    result = q.minimize(hess=q.hessian, method=method)
    assert result.nit == 1 and result.success
    assert_allclose(result.x, q.solution, atol=1e-9)


@pytest.mark.parametrize("method", [Newton(line_search=False), Newton(), TrustRegion()])
def test_newton_converges_quadratically(method):
    value, gradient, hessian = lambda x: np.sum(np.exp(x) - np.e * x), lambda x: np.exp(x) - np.e, np.exp
    _, points = trace(value, [1.9], gradient, hessian, method=method, tol=1e-12)
    errors = abs(points[:, 0] - 1)
    assert (errors[1:] <= 0.6 * errors[:-1] ** 2 + 1e-15).all() and errors[-1] < 1e-12


@pytest.mark.parametrize("method", DAMPED)
def test_damping_converges_where_plain_newton_diverges(method):
    problem = lambda x: np.hypot(1, x[0]), [3.0], lambda x: x / np.hypot(1, x), lambda x: np.hypot(1, x) ** -3
    plain = quietly(minimize, *problem, method=Newton(line_search=False))
    assert (plain.status, plain.x[0]) == ("diverged", 3)
    damped = minimize(*problem, method=method)
    assert damped.success and abs(damped.x[0]) < 1e-6


DOUBLE_WELL = {
    "fun": lambda x: (x[0] ** 2 - 1) ** 2 + x[1] ** 2,
    "jac": lambda x: np.array([4 * x[0] * (x[0] ** 2 - 1), 2 * x[1]]),
    "hess": lambda x: np.diag([12 * x[0] ** 2 - 4, 2]),
}


@pytest.mark.parametrize("method", DAMPED)
def test_an_indefinite_hessian_leads_downhill(method):
    assert_allclose(minimize(x0=[0.1, 1], method=method, **DOUBLE_WELL).x, [1, 0], atol=1e-6)
    assert_allclose(minimize(x0=[0.1, 1], method=Newton(line_search=False), **DOUBLE_WELL).x, 0, atol=1e-6)


@pytest.mark.parametrize("method", DAMPED[:2])
@pytest.mark.parametrize("start", [[0, 0], [0, 1]])
def test_a_saddle_is_left(method, start):
    assert_allclose(abs(minimize(x0=start, method=method, **DOUBLE_WELL).x), [1, 0], atol=1e-6)


@pytest.mark.parametrize("method", [*DAMPED, Newton(line_search=False)])
def test_a_singular_hessian(method):
    X = np.random.default_rng(0).normal(size=(3, 7))
    X[:, 2] = 0
    f = lambda w: (np.sum((X @ w - 1) ** 2) / 2, X.T @ (X @ w - 1))  # noqa: E731
    result = minimize(f, np.zeros(7), True, lambda w: X.T @ X, method=method)
    assert result.success and result.fun < 1e-12


@pytest.mark.parametrize("exact", [True, False])
def test_a_trust_region_step_is_good_within_its_radius(exact):
    rng = np.random.default_rng(0)
    for _ in range(20):
        H, g = rng.normal(size=(2, 2)), rng.normal(size=2)
        H += H.T
        model = lambda x, H=H, g=g: g @ x + np.sum(x * (H @ x), axis=0) / 2  # noqa: E731
        method = TrustRegion(0.5, exact)
        _, (_, x) = trace(model, [0, 0], lambda x, H=H, g=g: g + H @ x, lambda x, H=H: H, method=method, max_iter=1)
        angles = np.linspace(0, 7, 1000) if exact else np.arctan2(-g[1:], -g[:1])
        rivals = np.multiply.outer([np.cos(angles), np.sin(angles)], np.linspace(0, 0.5, 50)).reshape(2, -1)
        assert np.linalg.norm(x) <= 0.55 and model(x) <= 0.8 * model(rivals).min()


@pytest.mark.parametrize("method", ["newton", "trust-region", "newton-cg"])
@pytest.mark.parametrize(
    "curvature",
    [
        {},
        {"hessp": rosen_hess_prod},
        {"hess": rosen_hess},
        {"hess": lambda x: sparse.csr_array(rosen_hess(x))},
        {"hess": lambda x: aslinearoperator(rosen_hess(x))},
    ],
)
def test_every_form_of_the_hessian(method, curvature):
    result = minimize(rosen, [-1.2, 1, 0.5], rosen_der, method=method, **curvature)
    assert_allclose(result.x, 1, atol=1e-6)
    assert (result.nhev > 0) == bool(curvature)


@pytest.mark.parametrize("method", DAMPED[2:])
def test_truncated_newton_needs_only_products(method):
    d = np.linspace(1, 10, 50_000)
    f = lambda x: (np.sum(d * (np.cosh(x - 1) - 1)), d * np.sinh(x - 1))  # noqa: E731
    result = minimize(f, 0 * d, True, hessp=lambda x, v: d * np.cosh(x - 1) * v, method=method)
    assert abs(result.x - 1).max() < 1e-5 and result.nhev < 150


def test_bfgs_meets_the_secant_equation():
    for steps in range(1, 12):
        result, points = trace(rosen, [-1.2, 1, 0.5], rosen_der, method=BFGS(), max_iter=steps)
        H = result.hess_inv
        assert_allclose(H @ (rosen_der(points[-1]) - rosen_der(points[-2])), points[-1] - points[-2], rtol=1e-8)
        assert_allclose(H, H.T)
        assert np.linalg.eigvalsh(H).min() > 0


class Exposed(LBFGS):
    def _extras(self, method):
        return {"inverse_times": method.inverse_times}


@pytest.mark.parametrize("memory", [1, 3, 20])
def test_the_two_loop_recursion_is_bfgs_on_the_last_pairs(memory):
    q = Quadratic(12, 100)
    result, points = trace(q.value, q.start, q.gradient, method=Exposed(memory), max_iter=7)
    H = np.array([result.inverse_times(e) for e in np.eye(12)])
    moves = np.diff(points, axis=0)
    assert_allclose(H @ q.A @ moves[-1], moves[-1], rtol=1e-9)
    scales = np.ones(12)
    for s, y in zip(moves, moves @ q.A, strict=True):
        B = (y @ (scales * y)) / (s @ y) / scales
        scales = 1 / (B - (B * s) ** 2 / (s @ (B * s)) + y * y / (s @ y))
    twin = np.diag(scales * (s @ y) / (y @ (scales * y))) * (1.5 if memory >= 12 else 1)
    for s, y in zip(moves[-memory:], moves[-memory:] @ q.A, strict=True):
        V = np.eye(12) - np.outer(y, s) / (s @ y)
        twin = V.T @ twin @ V + np.outer(s, s) / (s @ y)
    assert_allclose(H, twin, atol=1e-7)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer holds on to freed memory")
def test_lbfgs_memory_is_in_proportion_to_memory_times_size():
    script = """
import re, numpy as np, talweg
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
d, method = np.linspace(1, 9, 300_000), talweg.solvers.LBFGS(4)
before = peak()
result = talweg.minimize(lambda x: (d @ (x - 1) ** 2, 2 * d * (x - 1)), 0 * d, True, method=method)
print(result.nit, (peak() - before) / d.nbytes)
"""
    steps, vectors = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert steps > 8 and vectors < 2 * 4 + 20


@pytest.mark.parametrize("seed", range(5))
def test_lbfgs_with_bounds_agrees_with_scipy(seed):
    q = Quadratic(60, 1e3, seed)
    bounds = [(-0.5, 0.7)] * 50 + [(None, 0)] * 9 + [(0.2, 0.2)]
    result = q.minimize(bounds=bounds)
    peer = optimize.minimize(q.value, q.start, jac=q.gradient, bounds=bounds, options={"ftol": 0, "gtol": 1e-7})
    assert result.method == "lbfgs" and result.nfev < 2 * peer.nfev
    assert_allclose(result.x, peer.x, atol=1e-5)


def test_dense_methods_refuse_a_large_problem_at_once():
    for method in (BFGS(), Newton(), TrustRegion(exact=True)):
        with pytest.raises(ValueError, match=r"limit is 10000 variables.*'lbfgs'"):
            minimize(rosen, np.zeros(10**6), method=method)
    with pytest.raises(ValueError, match="use hessian_product"):
        objectives.Quadratic(np.ones(10_001)).hessian(np.zeros(10_001))
    with pytest.raises(ValueError, match="lower it"):
        minimize(rosen, np.zeros(1000), method=LBFGS(10**9))


@pytest.mark.parametrize(("ours", "theirs", "needs_hessian"), mgh.COUNTERPARTS)
def test_the_functions_of_more_garbow_and_hillstrom(ours, theirs, needs_hessian):
    score = mgh.score(minimize, ours, needs_hessian)
    assert len(score.solved) >= len(mgh.FUNCTIONS) - 1 >= 30 and not score.false_successes
    # With its default tolerance, L-BFGS-B stops early on the nine functions that cost the most.
    peer = mgh.score(partial(optimize.minimize, tol=1e-15 if ours == "lbfgs" else None), theirs, needs_hessian)
    assert len(score.solved) >= len(peer.solved) and score.calls.total() <= peer.calls.total()


def test_lbfgs_goes_on_where_cancellation_blurs_the_value():
    for seed in range(6):
        q = Quadratic(10, 1e10, seed)
        assert_allclose(q.minimize().x, q.solution, atol=1e-4)
