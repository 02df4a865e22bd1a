"""glmnet runs in R, which times it. Copying the data there and storing it by columns is not counted."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from .answers import Answer, ladder_to, require
from .problems import by_columns

FAMILIES = {"squared": "gaussian", "logistic": "binomial", "poisson": "poisson", "multinomial": "multinomial"}


@cache
def session():
    """A running R, and its version of glmnet."""
    command = ["Rscript", Path(__file__).with_suffix(".R")]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    return process, process.stdout.readline().strip()


def glmnet(p, tol, threads, is_direct=False):
    require(not (is_direct and p.has("l2")))
    X, alphas = by_columns(p.X), p.alphas if is_direct else ladder_to(p)
    arrays = {"x": X.data, "i": X.indices, "p": X.indptr} if sparse.issparse(X) else {"x": X.T}
    arrays |= {"y": p.y, "alphas": alphas, "weights": p.weights, "offset": p.offset}
    arrays |= {"factors": p.factors if p.has("factors") else None, "folds": p.fold_of + 1 if p.has("cv") else None}
    arrays["settings"] = [p.task.l1_ratio, tol, p.has("standardize"), 0 if p.has("positive") else -np.inf]
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            if array is not None:
                np.asarray(array, dtype=float).tofile(Path(folder, name))
        process, _ = session()
        print(FAMILIES[p.task.loss], folder, sep="\n", file=process.stdin)
        if not process.stdout.readline():
            raise RuntimeError("R stopped")
        values, rows, starts, intercepts, (seconds, choice) = (
            np.fromfile(Path(folder, name)) for name in ("values", "rows", "starts", "intercepts", "summary")
        )
    intercepts = intercepts.reshape(len(starts) - 1, -1)
    coefs = sparse.csr_matrix((values, rows, starts), shape=(len(intercepts), intercepts.shape[1] * X.shape[1]))
    if p.has("cv"):
        return Answer(coefs[int(choice)], [intercepts[int(choice)]], alphas[int(choice)], seconds)
    return Answer(coefs[-len(p.alphas) :], intercepts[-len(p.alphas) :], seconds=seconds)
