"""Time the stochastic methods and the LIBSVM reader beside scikit-learn's.

    python benchmarks/compare_streams.py sgd|saga|read [FILE.npz ...] [--penalty l2 l1 elasticnet] [--alpha 1e-4]

A file is LIBSVM text or an .npz file; see race/data.py. Without files the data are generated.

sgd   Ten passes with default steps: the best time, and the median objective, over three seeds.
saga  The time to a logistic objective within 1e-6 of its minimum, at the least number of passes that gets there.
read  The time to read 100 MB of rows.
"""

import argparse
import bisect
import tempfile
import warnings
from pathlib import Path

import numpy as np
from race.data import load
from race.problems import target
from timing import Row, best_times, timed

import talweg

L1_SHARES = {"l2": 0.0, "l1": 1.0, "elasticnet": 0.15}
LOSSES = {
    "hinge": lambda y, z: np.maximum(1 - y * z, 0),
    "log_loss": lambda y, z: np.logaddexp(0, -y * z),
    "squared_error": lambda y, z: (y - z) ** 2 / 2,
}
MOST_PASSES = 128


def objective(X, y, loss, alpha, share, coef, intercept):
    w = np.ravel(coef)
    return LOSSES[loss](y, X @ w + intercept).mean() + alpha * (share * abs(w).sum() + (1 - share) / 2 * (w**2).sum())


def compare_sgd(X, y, penalty, alpha):
    from sklearn import linear_model

    for loss in LOSSES:
        name, kind = ("SGDRegressor", "squared") if loss == "squared_error" else ("SGDClassifier", "logistic")
        labels = target(y, kind)
        seconds, values = np.empty((2, 2, 3))
        for seed in range(3):
            for k, library in enumerate((talweg, linear_model)):
                model = getattr(library, name)(loss, penalty=penalty, alpha=alpha, max_iter=10, tol=None)
                seconds[k, seed], _ = timed(model.set_params(random_state=seed).fit, X, labels)
                values[k, seed] = objective(X, labels, loss, alpha, L1_SHARES[penalty], model.coef_, model.intercept_)
        (ours, theirs), (our_value, their_value) = seconds.min(axis=1), np.median(values, axis=1)
        print(f"  {loss:14}{ours:.3f} s, {theirs:.3f} s: {theirs / ours:.1f}x. {our_value:.6f}, {their_value:.6f}")


def compare_saga(X, y, penalty, alpha):
    from sklearn.linear_model import LogisticRegression

    y, share = target(y, "logistic"), L1_SHARES[penalty]
    exact = talweg.LinearClassifier(alpha=alpha, l1_ratio=share, tol=1e-8).fit(X, y)
    goal = (1 + 1e-6) * objective(X, y, "log_loss", alpha, share, exact.coef_, exact.intercept_)

    def ours(passes):
        risk = talweg.objectives.Logistic(X, y, alpha * (1 - share), fit_intercept=True)
        l1 = talweg.penalties.L1(alpha * share, np.append(np.ones(X.shape[1]), 0)) if share else None
        x = talweg.minimize(risk, np.zeros(risk.size), method="saga", penalty=l1, tol=0, max_iter=passes).x
        return x[:-1], x[-1]

    def theirs(passes):
        model = LogisticRegression(C=1 / (alpha * len(y)), l1_ratio=share, solver="saga", tol=0, max_iter=passes)
        return model.set_params(random_state=0).fit(X, y).coef_, model.intercept_

    def time_to_goal(fit):
        seconds = {}

        def arrives(passes):
            seconds[passes], model = timed(fit, passes)
            return objective(X, y, "log_loss", alpha, share, *model) <= goal

        enough = 16
        while not arrives(enough):
            if enough == MOST_PASSES:
                return seconds[enough], f"over {enough}"
            enough *= 2
        passes = bisect.bisect_left(range(enough), True, 1 if enough == 16 else enough // 2 + 1, key=arrives)
        return seconds[passes], passes

    (our_time, our_passes), (their_time, their_passes) = time_to_goal(ours), time_to_goal(theirs)
    print(f"  {our_time:.3f} s, {their_time:.3f} s: {their_time / our_time:.1f}x. {our_passes}, {their_passes} passes")


def compare_readers(X, y, least_bytes=100e6):
    from sklearn.datasets import load_svmlight_file

    with tempfile.TemporaryDirectory() as folder:
        path, first = Path(folder) / "rows.svm", 0
        with open(path, "wb") as file:
            while file.tell() < least_bytes:
                talweg.io.write_libsvm(file, X[first : first + 500], y[first : first + 500])
                first = first + 500 if first + 500 < len(y) else 0
        assert (talweg.io.read_libsvm(path)[0] != load_svmlight_file(path)[0]).nnz == 0
        ours, theirs = best_times(lambda: talweg.io.read_libsvm(path), lambda: load_svmlight_file(path))
        return Row("read_libsvm", f"{round(path.stat().st_size / 1e6, 2)} MB", ours, "scikit-learn", theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["sgd", "saga", "read"])
    parser.add_argument("files", nargs="*", default=["text"])
    parser.add_argument("--penalty", nargs="+", choices=list(L1_SHARES), default=["l2"])
    parser.add_argument("--alpha", type=float, default=1e-4)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "saga stopped|The max_iter was reached")
    print("Each bare pair of figures is talweg's, then scikit-learn's.")
    for path in arguments.files:
        X, y = load(path)
        for penalty in [""] if arguments.task == "read" else arguments.penalty:
            print(Path(path).stem, penalty)
            if arguments.task == "read":
                print(compare_readers(X, y))
            else:
                (compare_sgd if arguments.task == "sgd" else compare_saga)(X, y, penalty, arguments.alpha)


if __name__ == "__main__":
    main()
