"""Time fits on a cluster of local processes beside those in memory and dask-ml's, and measure what they cost.

    python benchmarks/compare_clusters.py race FILE.npz     on the cluster and in memory
    python benchmarks/compare_clusters.py dask-ml FILE.npz  the same problems; needs dask-ml, but not talweg
    python benchmarks/compare_clusters.py costs FILE.npz    rounds, bytes and the client's memory
    python benchmarks/compare_clusters.py stream FOLDER     peak memory on LIBSVM files, which it writes if it must

A FILE holds a CSR matrix's arrays and y; one whose name starts with "text" is turned to tf-idf. The l1 fits are at a
hundredth of the alpha that zeroes every coefficient, and the l2 fit is at C = 10. Loading the blocks is not timed.
"""

import argparse
import logging
import resource
import signal
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

TASKS = {"lasso": ("squared", 1), "logistic-l1": ("logistic", 1), "logistic-l2": ("logistic", 0)}


class Task(NamedTuple):
    name: str
    X: sparse.csr_array
    y: np.ndarray
    loss: str
    l1_ratio: float
    alpha: float

    def objective(self, coef, intercept):
        z, coef = self.X @ np.ravel(coef) + intercept, np.ravel(coef)
        losses = (self.y - z) ** 2 / 2 if self.loss == "squared" else np.logaddexp(0, z) - self.y * z
        return losses.mean() + self.alpha * (abs(coef).sum() if self.l1_ratio else coef @ coef / 2)

    def fit(self, X, y):
        import talweg

        kind = talweg.LinearRegressor if self.loss == "squared" else talweg.LinearClassifier
        return kind(alpha=self.alpha, l1_ratio=self.l1_ratio).fit(X, y)


def load_tasks(arguments):
    from sklearn.feature_extraction.text import TfidfTransformer

    stored = np.load(arguments.path)
    indices = (stored[name].astype(np.int32) for name in ("indices", "indptr"))
    X, values = sparse.csr_array((stored["data"].astype(float), *indices), shape=stored["shape"]), stored["y"] * 1.0
    X = sparse.csr_array(TfidfTransformer().fit_transform(X)) if arguments.path.name.startswith("text") else X
    for name in arguments.tasks:
        loss, l1_ratio = TASKS[name]
        y = values / values.std() if loss == "squared" else 1.0 * (values > np.median(values))
        alpha = abs(X.T @ (y - y.mean())).max() / len(y) / 100 if l1_ratio else 1 / (10 * len(y))
        yield Task(name, X, y, loss, l1_ratio, alpha)


@contextmanager
def cluster(arguments):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GB", "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=arguments.workers, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


def load_blocks(client, X, y, count, convert=lambda block: block):
    import dask.array as da
    from distributed import wait

    spans = list(pairwise(np.linspace(0, len(y), count + 1).astype(int).tolist()))
    futures, meta = client.scatter([convert(X[first:last]) for first, last in spans]), convert(X[:0, :0])
    shapes = [(last - first, X.shape[1]) for first, last in spans]
    blocks = da.concatenate([da.from_delayed(*pair, meta=meta) for pair in zip(futures, shapes, strict=True)])
    data = client.persist([blocks, da.from_array(y, chunks=blocks.chunks[:1])])
    wait(data)
    return data


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def race(arguments):
    print("task         memory s  cluster s  allowed s  objective     above memory's  gap")
    with cluster(arguments) as client:
        for task in load_tasks(arguments):
            data = load_blocks(client, task.X, task.y, arguments.blocks)
            times, objectives = [], []
            for given in ((task.X, task.y), data):
                runs = [timed(task.fit, *given) for _ in range(arguments.repeats)]
                times.append(np.median([seconds for seconds, _ in runs]))
                objectives.append(task.objective((model := runs[0][1]).coef_, model.intercept_))
            print(
                f"{task.name:12} {times[0]:8.2f} {times[1]:10.2f} {3 * times[0] + 2:10.2f}  {objectives[1]:.10f}"
                f"  {objectives[1] / objectives[0] - 1:14.1e}  {model.gap_:.1e}",
                flush=True,
            )


def dask_ml(arguments):
    """As it comes, or with help: a column of constants for the intercept, and no standardising, which is dense."""
    import sparse as pydata
    from dask_ml.linear_model import LinearRegression, LogisticRegression

    def give_up(*_):
        raise TimeoutError(f"not finished in {arguments.seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    warnings.simplefilter("ignore")
    convert = pydata.COO.from_scipy_sparse if arguments.form == "coo" else sparse.csr_matrix
    for task in load_tasks(arguments):
        n, kind = len(task.y), LinearRegression if task.loss == "squared" else LogisticRegression
        X = sparse.hstack([task.X, np.full((n, 1), 10.0)], format="csr") if arguments.helped else task.X
        options = {"fit_intercept": False, "solver_kwargs": {"normalize": False}} if arguments.helped else {}
        C = 1 / (task.alpha * n * (2 if task.loss == "squared" else 1))  # its squared loss has no half
        for solver in arguments.solvers:
            model = kind("l1" if task.l1_ratio else "l2", C=C, solver=solver, max_iter=arguments.iterations, **options)
            with cluster(arguments) as client:
                data = load_blocks(client, X, task.y, arguments.blocks, convert)
                signal.alarm(arguments.seconds)
                try:
                    seconds, _ = timed(model.fit, *data)
                    coef = np.asarray(model.coef_)
                    parameters = (coef[:-1], 10 * coef[-1]) if arguments.helped else (coef, model.intercept_)
                    outcome = f"{seconds:.1f} s, objective {task.objective(*parameters):.10f}"
                except Exception as error:
                    outcome = f"{type(error).__name__}: {str(error)[:150]}"
                signal.alarm(0)
                print(f"{task.name:12} {solver:14} {outcome}", flush=True)


def costs(arguments):
    rounds = []
    logger = logging.getLogger("talweg.distributed")
    logger.setLevel(logging.DEBUG)
    logger.addFilter(lambda record: rounds.append(record.args))
    with cluster(arguments) as client:
        for task in load_tasks(arguments):
            data = load_blocks(client, task.X, task.y, arguments.blocks)
            task.fit(task.X[::100], task.y[::100])  # imports
            rounds.clear()
            seconds, model = timed(task.fit, *data)
            names, sent, received, waits = zip(*rounds, strict=True)
            tracemalloc.start()
            task.fit(*data)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"{task.name}: {seconds:.2f} s, {len(names)} rounds of {1000 * np.median(waits):.0f} ms, "
                f"{model.n_passes_:.0f} passes, {np.count_nonzero(model.coef_)} non-zero; "
                f"MB sent {sum(sent) / 1e6:.1f}, received {sum(received) / 1e6:.0f}, "
                f"in the client's arrays {peak / 1e6:.0f}; {dict(Counter(names))}",
                flush=True,
            )


def write_files(arguments, rows=100_000, columns=100_000, length=100):
    import talweg

    rng = np.random.default_rng(0)
    truth, band = rng.normal(size=columns) * (rng.random(columns) < 0.005), columns // length
    arguments.path.mkdir(parents=True, exist_ok=True)
    for k in range(arguments.files):
        indices = (rng.integers(0, band, (rows, length)) + band * np.arange(length)).ravel()
        parts = rng.integers(1, 4, len(indices)) * 1.0, indices, np.arange(rows + 1) * length
        X = sparse.csr_array(parts, shape=(rows, columns))
        talweg.io.write_libsvm(arguments.path / f"{k:03}.svm", X, 1.0 * (X @ truth > rng.logistic(size=rows)))


def stream(arguments):
    import talweg

    if not list(arguments.path.glob("*.svm")):  # in another process, to leave this one's peak alone
        subprocess.run([sys.executable, __file__, "write", *sys.argv[2:]], check=True)
    files = sorted(arguments.path.glob("*.svm"))
    seconds, (X, y) = timed(lambda: talweg.io.read_libsvm_dask(files, cache=arguments.path / "blocks"))
    size = 12 * X.map_blocks(lambda block: np.array([[block.nnz]]), chunks=(1, 1), dtype=int).sum().compute()
    print(f"{X.shape} in {X.numblocks[0]} blocks, {size / 1e6:.0f} MB, read in {seconds:.1f} s", flush=True)
    for name in arguments.tasks:
        loss, l1_ratio = TASKS[name]
        kind = talweg.LinearRegressor if loss == "squared" else talweg.LinearClassifier
        seconds, model = timed(kind(l1_ratio=l1_ratio).fit, X, y)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(
            f"{name}: {seconds:.1f} s, gap {model.gap_:.1e}, {np.count_nonzero(model.coef_)} non-zero; "
            f"peak so far {peak / 1e6:.0f} MB, of which the matrix is {size / peak:.1f} times",
            flush=True,
        )


if __name__ == "__main__":
    modes = {"race": race, "dask-ml": dask_ml, "costs": costs, "stream": stream, "write": write_files}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("path", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--blocks", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3, help="race: the median of this many")
    parser.add_argument("--files", type=int, default=16, help="stream: how many to write, of 10 million entries each")
    parser.add_argument("--solvers", nargs="+", default=["admm", "proximal_grad", "lbfgs"], help="dask-ml's")
    parser.add_argument("--form", choices=["csr", "coo"], default="coo", help="dask-ml's blocks: SciPy's or sparse's")
    parser.add_argument("--helped", action="store_true", help="dask-ml: do its intercept, and stop its standardising")
    parser.add_argument("--iterations", type=int, default=100, help="dask-ml's limit")
    parser.add_argument("--seconds", type=int, default=30, help="dask-ml's limit")
    parsed = parser.parse_args()
    modes[parsed.mode](parsed)
