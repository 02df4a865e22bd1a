"""Runs each job with more and more address space. It must raise MemoryError until it gives the usual answer."""

import gc
import io
import resource
import sys
from pathlib import Path

import numpy as np
import problems

import talweg

X, y = problems.text(shape=(5000, 40_000), n_words=30)
labels, (D, d) = y > np.median(y), problems.dense(shape=(4000, 100))
LINES = b"1 1:2 3:4 5:6 7:8\n" * 100_000


def minimize(method):
    objective = talweg.objectives.Logistic(X, labels)
    return talweg.minimize(objective, np.zeros(X.shape[1]), penalty=talweg.penalties.SquaredL2(0.01), method=method).x


# Python itself hangs if a new thread has a stack but no room for its first frame, so these start no Python threads.
JOBS = {
    "lasso": lambda: talweg.LinearRegressor(alpha=3e-4).fit(X, y).coef_,
    "logistic": lambda: talweg.LinearClassifier(l1_ratio=0).fit(X, labels).coef_,
    "dense": lambda: talweg.LinearRegressor().fit(D, d).coef_,
    "ridge": lambda: talweg.LinearRegressor(l1_ratio=0).fit(D, d).coef_,
    "path": lambda: talweg.fit_path(X, y, alphas=[1e-3, 5e-4, 3e-4]).coefs.data,
    "folds": lambda: talweg.LinearRegressorCV(alphas=[1e-3, 5e-4], cv=2, n_threads=1).fit(X, y).coef_,
    "sgd": lambda: talweg.SGDRegressor(random_state=0).partial_fit(X, y).coef_,
    "lbfgs": lambda: minimize("lbfgs"),
    "newton-cg": lambda: minimize("newton-cg"),
    "reader": lambda: talweg.io.read_libsvm(io.BytesIO(LINES), n_threads=1)[0].data,
}


def attempt(job, room):
    """The job's answer, or None if it ran out of memory."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, limits[1]))
    try:
        return job()
    except MemoryError:
        return None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


# NumPy crashes if it cannot allocate a ufunc's small buffer. So those are made smaller, and the heap is given holes.
np.setbufsize(256)
spacers = [bytes(8000) for _ in range(1000)][::2]

for name in sys.argv[1:] or JOBS:
    job = JOBS[name]
    expected = job()  # this also starts the threads of OpenMP and BLAS, which end the process if they cannot start
    room, refusals = 2**16, 0
    gc.collect()
    while (answer := attempt(job, room)) is None:
        room, refusals = int(1.3 * room), refusals + 1
    np.testing.assert_array_equal(answer, expected, err_msg=name)
    print(name, refusals, flush=True)
