"""Fit an l1 logistic regression to LIBSVM files that need not fit in memory, alone or on a Dask cluster.

The files are generated, unless you name your own.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import talweg


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="LIBSVM files")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, help="start this many worker processes here")
    where.add_argument("--scheduler", metavar="ADDRESS", help="use a running cluster")
    parser.add_argument("--cache", help="a folder for the parsed blocks, which every worker must see")
    parser.add_argument("--rows", type=int, default=40_000, help="of the generated data (default: %(default)s)")
    return parser.parse_args()


def generate_files(folder, rows, count=4):
    X, y, _ = talweg.datasets.make_sparse_regression(rows, 2 * rows)
    files = [Path(folder, f"part-{k}.svm") for k in range(count)]
    for k, file in enumerate(files):
        talweg.io.write_libsvm(file, X[k::count], np.sign(y - np.median(y))[k::count])
    return files


def main():
    arguments = parse_arguments()
    with ExitStack() as stack:
        files = arguments.files or generate_files(stack.enter_context(tempfile.TemporaryDirectory()), arguments.rows)
        if arguments.workers:
            cluster = LocalCluster(n_workers=arguments.workers, threads_per_worker=1, dashboard_address=None)
            stack.enter_context(Client(stack.enter_context(cluster)))
        elif arguments.scheduler:
            stack.enter_context(Client(arguments.scheduler))

        X, y = talweg.io.read_libsvm_dask(files, cache=arguments.cache)
        start = time.perf_counter()
        model = talweg.LinearClassifier().fit(X, y)
        print(f"data      {X.shape[0]:,} rows by {X.shape[1]:,} columns, in {X.numblocks[0]} blocks")
        print(f"time      {time.perf_counter() - start:.2f} s")
        print(f"support   {np.count_nonzero(model.coef_):,}")
        print(f"gap       {model.gap_:.1e}")
        print(f"accuracy  {(model.predict(X) == y).mean().compute():.3f} on the training rows")


if __name__ == "__main__":  # worker processes import this file
    main()
