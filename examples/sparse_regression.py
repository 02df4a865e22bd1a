"""Fit a large sparse l1 model, and print the time, the support and the duality gap.

The problem is generated, and resembles tf-idf text, unless --data gives your own.
"""

import argparse
import time

import numpy as np
from scipy import sparse

import talweg


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, metavar=("X.npz", "y.npy"), help="from scipy.sparse.save_npz and numpy.save")
    parser.add_argument("--rows", type=int, default=50_000, help="of the generated problem (default: %(default)s)")
    parser.add_argument("--columns", type=int, default=500_000, help="likewise (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="likewise (default: %(default)s)")
    parser.add_argument("--loss", choices=["squared", "logistic"], default="squared", help="(default: %(default)s)")
    parser.add_argument("--alpha", type=float, help="the penalty (default: 1%% of the least that empties the model)")
    return parser.parse_args()


def load_problem(arguments):
    if arguments.data:
        return sparse.load_npz(arguments.data[0]), np.load(arguments.data[1])
    X, y, _ = talweg.datasets.make_sparse_regression(arguments.rows, arguments.columns, seed=arguments.seed)
    return X, y > np.median(y) if arguments.loss == "logistic" else y


def main():
    arguments = parse_arguments()
    X, y = load_problem(arguments)
    print(f"X        {X.shape[0]:,} rows, {X.shape[1]:,} columns, {X.nnz:,} non-zeros")

    estimator = talweg.LinearClassifier if arguments.loss == "logistic" else talweg.LinearRegressor
    model = estimator(arguments.loss, alpha=arguments.alpha)
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start

    print(f"model    {arguments.loss} loss, l1 penalty, alpha = {model.alpha_:.3g}")
    print(f"time     {seconds:.3f} s, {model.n_passes_:.1f} passes over X")
    print(f"support  {np.count_nonzero(model.coef_):,} non-zero coefficients")
    print(f"gap      {model.gap_:.1e} of the objective ({model.gap_kind_})")


if __name__ == "__main__":
    main()
