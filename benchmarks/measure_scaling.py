"""Measure how talweg's own costs scale.

    python benchmarks/measure_scaling.py [folds] [growth] [bandwidth] [huge] [--data SET_OR_FILE:TASK ...]

folds      five folds and the final fit, beside one path of 100 alphas
growth     time and peak memory at ten times the rows, and at ten times the columns (Linux only)
bandwidth  products with X, beside a plain read of as many bytes
huge       fits to 200 million non-zeros, only if named (Linux only; needs 4 GB)
"""

import argparse
import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from race.data import load, make_standardised
from race.problems import by_columns, pose, target
from scipy import sparse
from timing import best_time, best_times, record, timed

import talweg
from talweg._design import check_design
from talweg._threads import count_threads
from talweg.datasets import make_sparse_regression

FOLD_CASES = ["text:lasso-path", "small-text:logistic-path", "one-hot:lasso-path", "tall:lasso-path"]
FOLD_CASES += ["tall:logistic-path", "wide:lasso-path"]
MODELS = {
    "lasso": talweg.LinearRegressor,
    "logistic-l1": talweg.LinearClassifier,
    "ridge": partial(talweg.LinearRegressor, l1_ratio=0),
}


def measure_folds(arguments):
    for source, task in (case.rpartition(":")[::2] for case in arguments.data):
        problem = pose(task, *load(source))
        X, y, options = problem.X, problem.y, {"loss": problem.task.loss, "l1_ratio": problem.task.l1_ratio}
        search = (talweg.LinearClassifierCV if problem.has("logistic") else talweg.LinearRegressorCV)(**options)
        fits = partial(talweg.fit_path, **options), search.fit
        path, folds = np.min([[timed(fit, X, y)[0] for fit in fits] for _ in range(2)], axis=0).tolist()  # in turns
        yield f"{Path(source).stem}:{task}", {"path": path, "folds": folds}


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def size_of(X):
    return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes


def cost_of_fit(name, X, y, repeats):
    """The memory is the peak that the fit adds to the process, which already holds X."""
    model = MODELS[name]()
    y = target(y, model.loss)
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be used again, unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    times = [timed(model.fit, X, y)[0]]
    added = resident_bytes("VmHWM") - before
    times += [timed(model.fit, X, y)[0] for _ in range(repeats - 1)]
    facts = {"shape": X.shape, "entries": X.size, "bytes": size_of(X), "support": int(np.count_nonzero(model.coef_))}
    return facts | {"seconds": min(times), "added_bytes": added, "gap": float(model.gap_)}


def measure_growth(_):
    def make_text(rows, columns):  # of one density, so that both ways of growing give about ten times the entries
        return make_sparse_regression(rows, columns, n_words=columns // 1000)[:2]

    for kind, make, n, p in [("text", make_text, 20_000, 100_000), ("dense", make_standardised, 5000, 500)]:
        for label, shape in [("base", (n, p)), ("rows", (10 * n, p)), ("columns", (n, 10 * p))]:
            X, y = make(*shape)
            for name in MODELS:
                yield f"{kind}:{name}:{label}", cost_of_fit(name, X, y, repeats=3 if label == "base" else 2)


def make_huge(blocks=20):
    """Blocks of text that share a vocabulary, filled in one by one so that X is held only once."""
    block, _, coef = make_sparse_regression(50_000, 2_000_000, n_words=213)
    rng, (n, p), size = np.random.default_rng(0), block.shape, block.nnz
    data, indices = np.empty(blocks * size), np.empty(blocks * size, np.int32)
    columns = block.tocsc()
    starts = [np.zeros(1, np.int32)]
    for k in range(blocks):  # each column's entries move to other rows, by a step of its own
        steps = np.repeat(rng.integers(n, size=p, dtype=np.int32), np.diff(columns.indptr))
        part = sparse.csc_array((columns.data, (columns.indices + steps) % n, columns.indptr), (n, p)).tocsr()
        data[k * size : (k + 1) * size], indices[k * size : (k + 1) * size] = part.data, part.indices
        starts.append(part.indptr[1:] + k * size)
    X = sparse.csr_array((data, indices, np.concatenate(starts)), (blocks * n, p))
    signal = X @ coef
    return X, signal + rng.normal(scale=signal.std() / 2, size=len(signal))


def measure_huge(_):
    X, y = make_huge()
    for name in MODELS:
        yield name, cost_of_fit(name, X, y, repeats=1)


def measure_bandwidth(_):
    """X'u has no entry point of its own, so both products are timed as Xw: X'u by rows is Xw by columns, of X'."""
    threads, rng = count_threads(None), np.random.default_rng(0)
    text, dense = make_sparse_regression(150_000, 200_000)[0], rng.normal(size=(50_000, 1000))
    stream = np.array_split(dense.ravel().view(np.int64), threads)
    with ThreadPoolExecutor(threads) as pool:
        reads = [partial(pool.map, np.max, stream), partial(pool.map, np.bitwise_or.reduce, stream)]
        rate = dense.nbytes / min(best_times(*(lambda read=read: list(read()) for read in reads)))
    cases = {"dense": dense, "dense float32": dense.astype(np.float32), "CSR": text, "CSC": by_columns(text)}
    for name, X in cases.items():
        for product, A in [("Xw", X), ("X'u", X.T)]:
            matrix, vector = check_design(A, threads).matrix, rng.normal(size=A.shape[1])
            calls = partial(matrix.__matmul__, vector), partial(A.__matmul__, vector.astype(A.dtype))
            ours, theirs = (best_time(call, 7) for call in calls)
            yield f"{name}:{product}", {"rate": size_of(X) / ours, "scipy": size_of(X) / theirs, "stream": rate}


def main():
    parts = {"folds": measure_folds, "growth": measure_growth, "bandwidth": measure_bandwidth, "huge": measure_huge}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts)[:-1])
    parser.add_argument("--data", nargs="+", default=FOLD_CASES, help="for the folds, as in compare_peers.py")
    parser.add_argument("--output", type=Path, default=Path("scaling.json"), help="the JSON file to add results to")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join(parts)}")
    X, y = load("small-text")
    for model in MODELS.values():  # first calls load modules and start threads
        model().fit(X, y > 0)
    for part in arguments.parts:
        for name, result in parts[part](arguments):
            record(arguments.output, f"{part}:{name}", result, {"talweg": talweg.__version__})
            print(part, name, result, flush=True)


if __name__ == "__main__":
    main()
