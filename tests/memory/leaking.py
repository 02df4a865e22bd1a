"""Runs 1,000 small fits and 36 interrupted runs. A line a quarter: the heap's growth in each, and stops in Cython."""

import contextlib
import ctypes
import gc
import io
import itertools
import signal
import sys
import traceback

import numpy as np
import problems
from scipy import optimize, sparse

import talweg

libc = ctypes.CDLL(None)


class Heap(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = (
        ("_", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("__", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("___", ctypes.c_size_t * 2),
    )


def bytes_in_use():
    sys._clear_type_cache()  # it keeps the names of attributes alive
    gc.collect()
    if count := getattr(libc, "__sanitizer_get_current_allocated_bytes", None):
        count.restype = ctypes.c_size_t
        return count()
    libc.mallinfo2.restype = Heap
    heap = libc.mallinfo2()
    return heap.used + heap.mapped


def refused(function, *arguments):
    with contextlib.suppress(ValueError):
        function(*arguments)
        raise AssertionError("not refused")


X, y = problems.dense()
S, labels, classes = sparse.csr_array(X), y > np.median(y), np.argsort(y) % 3
# Each job copies its data, so that a reference that is never dropped shows as memory.
SHORT = [
    lambda: talweg.LinearRegressor().fit(X.copy(), y.copy()),
    lambda: talweg.LinearRegressor(l1_ratio=0).fit(S.copy(), y.copy()),
    lambda: talweg.LinearRegressor("huber", penalty="mcp").fit(S.tocsc(), y.copy()),
    lambda: talweg.LinearRegressor("poisson", lower=0).fit(S.copy(), abs(y)),
    lambda: talweg.LinearClassifier().fit(S.copy(), labels).predict(S.copy()),
    lambda: talweg.LinearClassifier("hinge", l1_ratio=0).fit(S.copy(), labels),
    lambda: talweg.LinearClassifier().fit(X.copy(), classes),
    lambda: talweg.fit_path(S.copy(), y.copy(), alphas=4),
    lambda: talweg.LinearRegressorCV(alphas=2, cv=2).fit(S.copy(), y.copy()),
    lambda: talweg.SGDRegressor(random_state=0).partial_fit(S.copy(), y.copy()),
]
OTHERS = [
    lambda: talweg.minimize(talweg.objectives.LeastSquares(S.copy(), y.copy()), np.zeros(8), method="lbfgs"),
    lambda: talweg.minimize(lambda x: (x @ x, 2 * x), np.ones(8), jac=True, method="newton-cg"),
    lambda: talweg.io.read_libsvm(io.BytesIO(b"1 1:2 3:4\n" * 20)),
    lambda: refused(talweg.io.read_libsvm, io.BytesIO(b"1 1:2 3:4\n" * 20 + b"1 x\n")),
    lambda: refused(talweg.LinearRegressor().fit, X * np.nan, y.copy()),
]

TEXT, topics = problems.text("logistic")
LONG = [
    lambda: talweg.fit_path(TEXT.copy(), topics, loss="logistic", alphas=np.geomspace(1e-5, 1e-9, 2000), tol=1e-10),
    lambda: talweg.fit_path(TEXT.copy(), topics, loss="logistic", l1_ratio=0, alphas=np.geomspace(1e-7, 1e-9, 2000)),
    lambda: talweg.minimize(optimize.rosen, np.zeros(5000), jac=optimize.rosen_der, method="lbfgs"),
]


def interrupt(job, seconds):
    """Returns whether the interruption passed through compiled code."""
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        job()
    except KeyboardInterrupt as error:
        return any(frame.f_code.co_filename.endswith(".pyx") for frame, _ in traceback.walk_tb(error.__traceback__))
    raise AssertionError("the job ended before it was interrupted")


def work(rounds, interruptions):
    for job in (SHORT + OTHERS) * rounds:
        job()
    return sum(map(interrupt, itertools.cycle(LONG), np.linspace(0.06, 0.005, interruptions)))


signal.signal(signal.SIGALRM, signal.default_int_handler)
work(10, 6)  # fills the caches of Python and NumPy
for _ in range(4):
    before = bytes_in_use()
    work(25, 0)
    between = bytes_in_use()
    in_cython = work(0, 9)
    print(between - before, bytes_in_use() - between, in_cython)
