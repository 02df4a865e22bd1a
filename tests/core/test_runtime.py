"""Instruction sets, threads, forks and signals. Bounds on time are loose enough for a busy machine."""

import linecache
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import dense, estimator, text
from reference import assert_certified
from threadpoolctl import threadpool_info, threadpool_limits

from talweg import fit_path
from talweg._core.runtime.native import instruction_sets

EVERY_KERNEL = """
import itertools, os
import numpy as np
from scipy import sparse
import problems, reference
from talweg._core.runtime import native

assert native.instruction_set == os.environ["TALWEG_SIMD"]

def widen(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X

stores = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
stores += [lambda X: widen(sparse.csr_array(X)), lambda X: widen(sparse.csc_array(X))]
for loss, l1_ratio in itertools.product(["squared", "logistic"], [1, 0.5, 0]):
    cases = [problems.text(loss), problems.one_hot(loss)]
    for shape, dtype, store in itertools.product([(19, 3), (523, 67)], [np.float32, np.float64], stores):
        X, y = problems.dense(loss, shape, correlation=0.9)
        cases.append((store(X.astype(dtype)), y))
    for X, y in cases:
        model = problems.estimator(loss, l1_ratio=l1_ratio).fit(X, y)
        reference.assert_certified(model, X, y)
        coef, intercept = reference.parameters(model)
        scores = getattr(model, "decision_function", model.predict)(X)
        np.testing.assert_allclose(scores, X @ coef + intercept, atol=1e-12)
"""

FORK = """
import multiprocessing
import numpy as np
import problems

X, y = problems.text(shape=(2000, 4000), n_words=200)

def fit():
    return problems.estimator("squared", n_threads=2).fit(X, y).coef_

before = fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.array_equal(pool.apply_async(fit).get(timeout=60), before)
assert np.array_equal(fit(), before)
"""

ONE_CORE = """
import time
import problems

cases = [("squared", 1, problems.text(shape=(2000, 4000), n_words=200))]
cases += [(loss, 0, problems.dense(loss, (3000, 400))) for loss in ("squared", "logistic")]
time.sleep(0.3)  # BLAS's threads spin for a while after making the data
others = time.process_time() - time.thread_time()
for loss, l1_ratio, (X, y) in cases:
    problems.estimator(loss, l1_ratio=l1_ratio, n_threads=1).fit(X, y).predict(X)
print(time.process_time() - time.thread_time() - others)
"""


@pytest.mark.parametrize("name", instruction_sets())
def test_instruction_set(run_python, name):
    run_python("-W", "error", "-c", EVERY_KERNEL, TALWEG_SIMD=name, OPENBLAS_NUM_THREADS="1")


def test_unknown_instruction_set_is_refused(run_python):
    with pytest.raises(AssertionError, match="ImportError: TALWEG_SIMD is 'mmx'"):
        run_python("-c", "import talweg._core.runtime.native", TALWEG_SIMD="mmx")


@pytest.mark.skipif(sys.platform != "linux", reason="forking is the custom only on Linux")
def test_forked_child_can_fit_after_a_threaded_fit(run_python):
    run_python("-c", FORK)


def test_one_thread_means_one_core(run_python):
    seconds_on_other_threads = float(run_python("-c", ONE_CORE))
    assert seconds_on_other_threads < 0.02


@pytest.mark.parametrize("n_threads", [1, 2])
def test_fits_side_by_side_give_the_serial_results(n_threads):
    cases = [("squared", 1, *text()), ("logistic", 1, *text("logistic")), ("squared", 0, *dense(shape=(2000, 100)))] * 2

    def fit(case):
        loss, l1_ratio, X, y = case
        return estimator(loss, l1_ratio=l1_ratio, n_threads=n_threads).fit(X, y).coef_

    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(2) as executor:
        pools = threadpool_info()
        together = list(executor.map(fit, cases))
        assert threadpool_info() == pools
    for coef, case in zip(together, cases, strict=True):
        assert_array_equal(coef, fit(case))


def test_gil_is_released():
    """With forced switches off, another thread can see a fit inside the engine only if the engine lets go."""
    X, y = text("logistic", (2000, 4000), n_words=200)
    worker = threading.Thread(target=estimator("logistic", n_threads=1, tol=1e-10).fit, args=(X, y))
    interval, places = sys.getswitchinterval(), []
    sys.setswitchinterval(100)
    try:
        worker.start()
        while frame := sys._current_frames().get(worker.ident):
            places.append((frame.f_code.co_filename, frame.f_lineno))
            time.sleep(0.0002)
    finally:
        sys.setswitchinterval(interval)
        worker.join()
    assert any("engine.solve(" in linecache.getline(*place) for place in places)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_ctrl_c_stops_a_fit(l1_ratio, n_threads):
    X, y = text("logistic", (4000, 8000), n_words=200)
    alphas = np.geomspace(1e-7, 1e-9, 2000)  # far more than a second of work
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit none
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    start = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            fit_path(X, y, loss="logistic", l1_ratio=l1_ratio, alphas=alphas, tol=1e-10, n_threads=n_threads)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - start < 2
    X, y = text("logistic")
    assert_certified(estimator("logistic", n_threads=n_threads).fit(X, y), X, y)


AFTER_A_LONG_FIT = """
import numpy as np, talweg
from threadpoolctl import threadpool_info
X = np.random.default_rng(0).normal(size=(3000, 400))
expected, pools = np.einsum("ij,ik->jk", X[:, :50], X), threadpool_info()
for _ in range(3):
    assert np.allclose(X[:, :50].T @ X, expected)
    talweg.LinearRegressor(n_threads=2).fit(X, X[:, 0])
assert [pool for pool in threadpool_info() if pool in pools] == pools
"""


def test_blas_works_after_a_fit_has_stopped_its_threads(run_python):
    run_python("-c", AFTER_A_LONG_FIT, OPENBLAS_NUM_THREADS="2")
