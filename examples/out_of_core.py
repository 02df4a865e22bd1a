"""Train a classifier on a LIBSVM file that is many times larger than the memory that the process ever holds.

Each batch is scored before it is learnt from, so the accuracy is that on unseen rows. Unless a file is given, one is
generated in the temporary folder, and removed afterwards.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import talweg

BATCH_ROWS = 5000


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a LIBSVM file of your own")
    parser.add_argument("--classes", nargs="+", type=float, default=[-1, 1], help="its labels (default: -1 1)")
    parser.add_argument("--megabytes", type=float, default=2500, help="of the generated file (default: %(default)s)")
    return parser.parse_args()


def generate(path, size, n_features=20_000, n_fields=50):
    """Each row has one column from each of its fields. The label is the sign of a noisy linear score."""
    rng = np.random.default_rng(0)
    coef, width = rng.normal(size=n_features), n_features // n_fields
    starts = np.arange(BATCH_ROWS + 1) * n_fields
    with open(path, "wb") as file:
        while file.tell() < size:
            columns = width * np.arange(n_fields) + rng.integers(width, size=(BATCH_ROWS, n_fields))
            values = rng.normal(size=columns.size).round(6)
            X = sparse.csr_array((values, columns.ravel(), starts), shape=(BATCH_ROWS, n_features))
            talweg.io.write_libsvm(file, X, np.sign(X @ coef + rng.logistic(size=BATCH_ROWS)))


def train(path, classes):
    model = talweg.SGDClassifier("log_loss", alpha=1e-6, random_state=0)
    start, rows, accuracy = time.perf_counter(), 0, float("nan")
    for X, y in talweg.io.iter_libsvm(path, BATCH_ROWS):
        accuracy = model.score(X, y) if rows else accuracy
        model.partial_fit(X, y, classes=classes)
        rows += len(y)
    seconds, size = time.perf_counter() - start, path.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    print(f"file      {size / 1e6:,.0f} MB, {rows:,} rows")
    print(f"time      {seconds:.1f} s, for a scan of the columns and one pass of training")
    print(f"accuracy  {accuracy:.3f} on the last batch")
    print(f"memory    {peak / 1e6:,.0f} MB at the peak; the file is {size / peak:.1f} times that")


def main():
    arguments = parse_arguments()
    if arguments.file:
        train(arguments.file, arguments.classes)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.svm"
        generate(path, arguments.megabytes * 1e6)
        train(path, [-1, 1])


if __name__ == "__main__":
    main()
