"""One library in a process of its own: reads a request from each line, and answers with a time, then objectives."""

import copy
import json
import os
import signal
import sys
import time
import warnings
from importlib import import_module, metadata

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .answers import Unsupported
from .entrants import ENTRANTS
from .glmnet import session
from .problems import Problem

LEAST_SECONDS = 0.01  # quicker fits are repeated for this long, and the best counts


def version(module):
    if module == "glmnet":
        return session()[1]
    found = getattr(import_module(module), "__version__", None)
    return found or metadata.version(metadata.packages_distributions()[module][0])


def run(entrant, problem, tol, threads, cap):
    times, end = [], time.perf_counter() + LEAST_SECONDS
    while not times or time.perf_counter() < end:
        fresh = copy.deepcopy(problem)  # nothing carries over from the run before
        # Where Python can interrupt, the process lives on with what it has compiled. Otherwise the referee ends it.
        signal.setitimer(signal.ITIMER_REAL, 0 if entrant.module == "glmnet" else cap)
        try:
            start = time.perf_counter()
            answer = entrant.solve(fresh, tol, threads)
            times.append(answer.seconds or time.perf_counter() - start)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    return min(times), answer


def objectives(problem, answer):
    """Pairs of an alpha's index and the objective there."""
    places = range(len(problem.alphas)) if answer.alpha is None else [np.abs(problem.alphas - answer.alpha).argmin()]
    coefs = answer.coefs
    rows = (row.toarray() for row in sparse.csr_matrix(coefs)) if sparse.issparse(coefs) else coefs
    points = zip(places, rows, answer.intercepts, strict=True)
    return [(int(k), problem.objective(problem.alphas[k], coef, intercept)) for k, coef, intercept in points]


def main(module):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # some libraries print from C
    signal.signal(signal.SIGALRM, signal.default_int_handler)

    def reply(**fields):
        print(json.dumps(fields), file=replies)

    reply(version=version(module))
    warnings.simplefilter("ignore")
    for name, request in map(json.loads, sys.stdin):
        try:
            if name == "load":
                problem = Problem.load(request)
                reply()
                continue
            tol, threads, cap = request
            with threadpool_limits(None if module == "talweg" else threads):  # BLAS and OpenMP
                seconds, answer = run(ENTRANTS[name], problem, tol, threads, cap)
            reply(seconds=seconds)
            reply(objectives=objectives(problem, answer))
        except Unsupported:
            reply(out="unsupported")
        except (KeyboardInterrupt, Exception) as error:
            is_late = KeyboardInterrupt in (type(error), type(error.__cause__))  # Numba wraps it
            reply(out="too slow" if is_late else f"failed: {error!r}"[:200])


if __name__ == "__main__":
    main(sys.argv[1])
