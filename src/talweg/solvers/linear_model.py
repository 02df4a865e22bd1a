"""Hands the risk of a linear model to the estimators' solver, which certifies a minimum that lies on kinks."""

import math
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from talweg._progress import Progress
from talweg.solvers.base import Solver
from talweg.solvers.result import Result, as_history
from talweg.solvers.task import Task

if TYPE_CHECKING:
    from talweg.linear.problem import Problem

_STATUSES = {None: "converged", "out of steps": "max_iter", "no minimum": "unbounded"}


@dataclass(frozen=True)
class LinearModel(Solver):
    """``"linear-model"``: the solver of `LinearClassifier` and `LinearRegressor`, for `Hinge` and its kin.

    It takes an `EmpiricalRisk` with a built-in loss that has kinks; bounds or an elastic net that leave out the
    intercept; and, if there is none, a norm or group penalty. `tol` bounds the duality gap, relative to the value. It
    makes no use of x0, and its history has only the first row and the last.
    """

    name = "linear-model"
    _max_iter = 1000

    def _objection(self, task: Task) -> str | None:
        from talweg import losses
        from talweg.objectives import EmpiricalRisk

        risk, terms = task.function.built_in, task.terms
        if not isinstance(risk, EmpiricalRisk) or risk.is_smooth or isinstance(risk.loss, losses.Perceptron):
            return "is for the built-in risk of a linear model with kinks, such as Hinge"
        if risk.classes is not None and np.ptp(risk._y[risk._weights > 0]) == 0:
            return "needs rows of both classes"
        if not (terms.is_smooth_on_boxes or (terms.is_norm and terms.constraint is None)):
            return f"cannot take {terms}"
        is_penalised = terms.is_norm or terms.ridge or (terms.l1 is not None and terms.l1[-1])
        if risk.fit_intercept and (is_penalised or any(np.isfinite(side[-1]) for side in terms.box or ())):
            return f"cannot apply {terms} to the intercept"
        if task.callback or task.rules.max_iter == 0 or any(r is not None for r in task.rules[2:]):
            return "takes no callback, and no rule but tol and a positive max_iter"
        return None

    def _solve(self, task: Task) -> Result:
        from talweg.linear.fitting import fit_alphas

        began, objective, penalty = time.perf_counter(), task.function.compiled, task.terms.penalty
        problem, alpha = _translate(task, task.rules.max_iter or self._max_iter)
        with Progress(self.name, total=1, unit="fit", enabled=task.progress) as bar:
            (fit,), passes = fit_alphas(problem, np.array([alpha]), on_progress=bar.follow(1))
        x = np.append(fit.model.to_dense(problem.n_features), fit.model.intercept)[: objective.size]
        start = task.start if task.terms.box is None else task.start.clip(*task.terms.box)
        first, last = (objective.value_at(z) + (penalty.value(z) if penalty else 0) for z in (start, x))
        floor = 1.5e-8 * objective.value_at(0 * x)  # beside which the gap of a perfect fit is measured
        nfev, gap = math.ceil(passes) + 4, fit.outcome.gap * max(last, floor)
        if first < last:
            x, last = start.copy(), first
        rows = [first, np.nan, np.nan, 1, 0, last, np.nan, np.nan, nfev, time.perf_counter() - began]
        result = Result(x=x.reshape(task.shape), fun=last, residual=np.nan, nit=fit.outcome.steps)
        result.conclude(_STATUSES.get(fit.outcome.trouble, "stalled"))
        result.update(
            jac=objective.evaluate_at(x)[1].reshape(task.shape),
            optimality=fit.outcome.gap,
            gap=gap,
            certificate="duality",
            nfev=nfev,
            njev=nfev,
            nhev=0,
            history=as_history(np.array(rows)),
            method=self.name,
        )
        return result


def _translate(task: Task, max_iter: int) -> tuple["Problem", float]:
    """The estimators' problem, and its alpha."""
    from talweg.linear.problem import check_problem
    from talweg.linear.settings import check_settings
    from talweg.penalties import L1

    risk, terms = task.function.built_in, task.terms
    features, l2 = slice(risk._X.shape[1]), risk.alpha + terms.ridge
    # An even split keeps every digit of both strengths, however far apart they are.
    alpha, l1_ratio = (2 * l2, 0.5) if l2 else (1.0, 1.0)
    penalty: Any = L1()
    if terms.is_norm:
        penalty = replace(terms.penalty, strength=terms.penalty.strength / (alpha * l1_ratio))
    elif terms.l1 is not None and (l1 := float(terms.l1.max())):
        penalty = L1(l1 / (alpha * l1_ratio), terms.l1[features] / l1)
    else:
        alpha, l1_ratio = l2, 0.0
    lower, upper = (None, None) if terms.box is None else (side[features] for side in terms.box)
    settings = check_settings(
        loss=risk.loss,
        penalty=penalty,
        l1_ratio=l1_ratio,
        penalty_factor=None,
        lower=lower,
        upper=upper,
        standardize=False,
        fit_intercept=risk.fit_intercept,
        tol=task.rules.tol,
        max_iter=max_iter,
        n_threads=task.function.threads,
    )
    return check_problem(risk._X.array, risk._y, settings, risk._weights, risk._offset), alpha
