import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.optimize import rosen, rosen_der, rosen_hess
from solvers.problems import SMOOTH_METHODS, Quadratic, logistic, quietly

from talweg import constraints, minimize, objectives, solvers

every_method = pytest.mark.parametrize("method", SMOOTH_METHODS)


@every_method
@pytest.mark.parametrize("has_gradient", [True, False])
def test_x_of_any_shape_with_args(method, has_gradient):
    target, start = np.arange(12.0).reshape(2, 3, 2), np.ones((2, 3, 2), np.float32).T
    start.flags.writeable = False
    jac = (lambda x, target: np.asfortranarray(np.sinh((x - target) / 9) / 9)) if has_gradient else None
    result = minimize(lambda x, target: np.cosh((x - target) / 9).sum(), start, jac, args=(target,), method=method)
    assert result.x.shape == result.jac.shape == target.shape
    assert_allclose(result.x, target, atol=1e-4)


def test_a_scalar_start():
    assert minimize(lambda x: (x - 2) ** 2, 0, lambda x: 2 * (x[0] - 2)).x == pytest.approx([2])


@every_method
def test_functions_may_keep_or_change_x_and_reuse_their_output(method):
    q, kept, out = Quadratic(), [], np.empty(8)

    def value(x):
        kept.append((x, x.copy()))
        return q.value(x)

    def gradient(x):
        out[:] = q.gradient(x)
        x[:] = np.nan
        return out

    result = minimize(value, q.start, gradient, method=method)
    assert_array_equal(result.x, q.minimize(method=method).x)
    assert len(kept) == result.nfev and all((x == copy).all() for x, copy in kept)


@every_method
@pytest.mark.parametrize("culprit", ["fun", "jac", "callback"])
@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt()])
def test_an_exception_comes_back_unchanged(method, culprit, error):
    functions, calls = {"fun": rosen, "jac": rosen_der, "callback": len}, iter(range(99))
    sound = functions[culprit]

    def failing(x):
        if next(calls) == 4:
            raise error
        return sound(x)

    with pytest.raises(type(error)) as caught:
        minimize(x0=[-1.2, 1], method=method, **functions | {culprit: failing})
    assert caught.value is error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jac": lambda x: np.ones(3)}, r"gradient has shape \(3,\), but x has shape \(2,\)"),
        ({"fun": np.sum, "x0": np.ones((2, 3)), "jac": np.transpose}, r"gradient has shape \(3, 2\)"),
        ({"jac": lambda x: None}, "return statement"),
        ({"jac": lambda x: x * np.nan}, "gradient is NaN or infinite at x0"),
        ({"jac": lambda x: x * 1j}, "Complex"),
        ({"jac": True}, "must return a pair"),
        ({"jac": [1, 2]}, "jac must be"),
        ({"fun": lambda x: np.nan}, "objective is nan at x0"),
        ({"fun": lambda x: x}, "one number"),
        ({"fun": lambda x: (1.0, x)}, "jac=True"),
        ({"fun": 3}, "fun must be"),
        ({"fun": objectives.LeastSquares}, "fun must be"),
        ({"penalty": constraints.L2Ball()}, "pass it as constraint="),
        ({"bounds": [None, (0, 1)]}, r"write \(None, None\)"),
        ({"hess": lambda x: np.eye(3)}, "Hessian has shape"),
        ({"hessp": lambda x, v: np.ones(3)}, "Hessian product has shape"),
        ({"x0": [np.nan, 1]}, "x0 contains NaN"),
        ({"x0": []}, "x0 is empty"),
        ({"x0": "ab"}, "x0 must hold numbers"),
        ({"method": "powell"}, "method must be one of"),
        ({"method": solvers.LBFGS}, "solver object"),
        ({"tol": -1}, "tol must be"),
        ({"max_iter": 1.5}, "max_iter must be"),
        ({"gtol": np.nan}, "gtol must be"),
        ({"callback": 1}, "callback must be"),
        ({"fun": objectives.LeastSquares(np.eye(3), np.ones(3))}, "takes 3 variables, not 2"),
        ({"fun": objectives.LeastSquares(np.eye(2), np.ones(2)), "jac": rosen_der}, "its own derivatives"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        minimize(**{"fun": rosen, "x0": [-1.2, 1]} | options)


def test_history_and_result():
    seen = []
    result = minimize(
        rosen, [-1.2, 1], rosen_der, callback=lambda intermediate_result: seen.append(intermediate_result)
    )
    history = result.history
    assert isinstance(result, optimize.OptimizeResult) and len(history) == result.nit + 1
    assert_array_equal(history.fun, [rosen([-1.2, 1]), *(rosen(step.x) for step in seen)])
    assert_allclose(history.residual[1:], [np.linalg.norm(rosen_der(step.x)) for step in seen])
    assert (np.diff(history.nfev) > 0).all() and (np.diff(history.seconds) >= 0).all()
    assert result.optimality <= 1e-6 and "status: converged" in repr(result)
    assert_array_equal(pickle.loads(pickle.dumps(result)).history.fun, history.fun)


def test_a_callback_can_stop_the_run():
    def raising(intermediate_result):
        if intermediate_result.nit == 3:
            raise StopIteration

    result = minimize(rosen, [-1.2, 1], callback=raising)
    assert (result.status, result.success, result.nit) == ("callback", False, 3)
    assert 0 < minimize(rosen, [-1.2, 1], callback=lambda x: x[0] > 0).x[0] < 0.5


def test_progress_bar(capsys):
    result = minimize(rosen, [-1.2, 1], progress=True)
    assert f"lbfgs: {result.nit}step" in capsys.readouterr().err
    minimize(rosen, [-1.2, 1])
    assert capsys.readouterr() == ("", "")


def test_as_a_method_of_scipy():
    both = lambda x, shift: (rosen(x - shift), rosen_der(x - shift))  # noqa: E731
    result = optimize.minimize(both, [0, 0], args=(1,), jac=True, method=solvers.LBFGS(), bounds=[(0, 1.5), (0, 9)])
    assert_allclose(result.x, [1.5, 1.25], atol=1e-6)
    result = optimize.minimize(rosen, [0, 0], jac=rosen_der, hess=rosen_hess, method=solvers.TrustRegion(), tol=1e-12)
    assert_allclose(result.x, 1, atol=1e-12)
    options = {"maxiter": 4, "disp": 0, "constraint": constraints.L2Ball(0.5)}
    result = quietly(optimize.minimize, rosen, [0, 0], method=solvers.Accelerated(), options=options)
    assert result.nit == 4 and result.x @ result.x <= 0.25 + 1e-12
    with pytest.raises(ValueError, match="SciPy's constraints"):
        optimize.minimize(rosen, [0, 0], method=solvers.BFGS(), constraints={"type": "eq", "fun": sum})


@every_method
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_built_in_objective_agrees_with_its_numpy_twin(method, storage):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6)) * [1, 2, 3, 1, 2, 3]
    y = np.sign(X[:, 0] + rng.normal(size=200))
    result = minimize(objectives.Logistic(storage(X), y), np.zeros(6), method=method)
    peer = optimize.minimize(logistic(X, y), np.zeros(6), jac=True, tol=1e-10)
    assert_allclose(result.x, peer.x, atol=1e-5)
    assert_allclose(result.fun, logistic(X, y)(result.x)[0], rtol=1e-12)


def test_runs_side_by_side_give_the_bits_of_a_run_alone():
    X = sparse.random_array((300, 40_000), density=0.002, random_state=0, format="csr")
    objective = objectives.Logistic(X, np.arange(300) % 2, alpha=1e-3)
    run = lambda _: minimize(objective, np.zeros(40_000), n_threads=2, tol=1e-3).x  # noqa: E731
    with ThreadPoolExecutor(2) as pool:
        for x in pool.map(run, range(2)):
            assert_array_equal(x, run(None))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_a_signal_ends_a_compiled_run():
    q = Quadratic()
    objective, previous = (
        objectives.LeastSquares(q.A, q.solution),
        signal.signal(signal.SIGALRM, signal.default_int_handler),
    )
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            minimize(objective, q.start, method=solvers.GradientDescent(1e-9), max_iter=10**9, max_seconds=5)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_first_run_imports_neither_scikit_learn_nor_scipys_optimisers():
    script = """
import sys, talweg
result = talweg.minimize(lambda x: x @ x**3, [1, 2], bounds=(0, 3), max_iter=1)
print("sklearn" in sys.modules or "scipy.optimize" in sys.modules)
import scipy.optimize
assert isinstance(result, scipy.optimize.OptimizeResult) and isinstance(result, talweg.solvers.Result)
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not finished.returncode and finished.stdout.strip() == "False" and "ConvergenceWarning" in finished.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and counts threads as Linux lists them")
def test_one_thread_means_one_and_a_forked_child_finishes(run_python):
    script = """
import os, signal, numpy as np, talweg
objective = talweg.objectives.Quadratic(np.linspace(1, 9, 200_000), 1.0)
run = lambda threads: talweg.minimize(objective, np.zeros(200_000), bounds=(-0.5, 0), n_threads=threads).fun
before = len(os.listdir("/proc/self/task"))
run(1)
assert len(os.listdir("/proc/self/task")) == before
value = run(2)
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(run(2) != value)
assert os.waitpid(child, 0)[1] == 0
print("finished")
"""
    assert run_python("-c", script, OMP_NUM_THREADS="1").strip() == "finished"
