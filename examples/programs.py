"""Solves a lasso and a support vector machine as quadratic programs, and compares them with the estimators."""

import numpy as np
from scipy import sparse

import talweg


def lasso_program(X, y, alpha):
    """The variables are u, v ≥ 0 with w = u − v, the intercept, and the residuals."""
    n, p = X.shape
    result = talweg.solve_qp(
        H=np.r_[np.zeros(2 * p + 1), np.full(n, 1 / n)],
        c=np.r_[np.full(2 * p, alpha), np.zeros(1 + n)],
        A_eq=sparse.hstack([X, -X, np.ones((n, 1)), sparse.eye_array(n)]),
        b_eq=y,
        lower=np.r_[np.zeros(2 * p), np.full(1 + n, -np.inf)],
    )
    return result, np.r_[result.x[:p] - result.x[p : 2 * p], result.x[2 * p]]


def svm_program(X, signs, alpha):
    """The variables are w, the intercept, and each row's shortfall from a margin of 1."""
    n, p = X.shape
    margins = sparse.diags_array(signs) @ sparse.hstack([X, np.ones((n, 1))])
    result = talweg.solve_qp(
        H=np.r_[np.full(p, alpha), np.zeros(1 + n)],
        c=np.r_[np.zeros(p + 1), np.full(n, 1 / n)],
        A_ub=-sparse.hstack([margins, sparse.eye_array(n)]),
        b_ub=-np.ones(n),
        lower=np.r_[np.full(p + 1, -np.inf), np.zeros(n)],
    )
    return result, result.x[: p + 1]


def compare(name, result, coefficients, model):
    difference = abs(coefficients - np.r_[model.coef_.ravel(), model.intercept_]).max()
    print(f"{name}: {result.status}, objective {result.fun:.9f}; differs from the estimator by {difference:.1e}")


def main():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.normal(size=(200, 30)) * (rng.random((200, 30)) < 0.3))
    y = X[:, :5] @ [3.0, -2.0, 1.5, 1.0, -1.0] + 0.5 + rng.normal(size=200)
    signs = np.sign(y)

    lasso = talweg.LinearRegressor(alpha=0.05, tol=1e-10).fit(X, y)
    compare("lasso", *lasso_program(X, y, 0.05), lasso)
    svm = talweg.LinearClassifier(loss="hinge", alpha=0.01, l1_ratio=0, tol=1e-10).fit(X, signs)
    compare("SVM", *svm_program(X, signs, 0.01), svm)


if __name__ == "__main__":
    main()
