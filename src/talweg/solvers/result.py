"""What `minimize` returns, and the warning that it gives if it stops short."""

import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

from talweg._checks import Vector
from talweg._core.methods.driver import HISTORY_FIELDS

SUCCESSES = {
    "converged": "Converged to a stationary point",
    "guaranteed": "Took the steps that guarantee the accuracy asked for",
    "xtol": "The change in x fell to xtol",
    "gtol": "The gradient fell to gtol",
    "ftol": "The change in the objective fell to ftol",
    "min_step": "The step size fell below min_step",
}
FAILURES = {
    "max_iter": "Reached the limit on iterations; raise max_iter or tol, try another method, or see check_gradient",
    "max_seconds": "Ran out of time; raise max_seconds or tol, or try another method",
    "callback": "Stopped by the callback",
    "stalled": "No step improves on the best point, which is not shown to be stationary; the gradient may be wrong "
    "(see check_gradient), or the function may have a kink, noise or the edge of its domain there",
    "diverged": "The iterates diverged; use a shorter step, or let the method choose its steps",
    "unbounded": "The objective keeps falling as x grows, so no finite minimum seems to exist; add a penalty or bounds",
}
_RECORD = np.dtype((np.record, [(name, np.float64) for name in HISTORY_FIELDS]))


class Result(dict[str, Any]):
    """The outcome of `minimize`: a dictionary whose keys are attributes too, which passes for an `OptimizeResult`.

    Attributes
    ----------
    x, fun, jac
        The point, the objective there with its penalty, and the gradient without the penalty. After a run that stopped
        short, the point is the best one seen.
    success, status, message
        `status` names the rule that ended the run.
    optimality : float
        The unit-free measure that is compared with `tol`.
    gap : float or None
        A bound on ``fun`` minus the minimum. None means that no more than a stationary point is claimed.
    certificate : str
        What the claim rests on: "duality", "strong convexity", "radius", "guarantee" or "stationarity".
    nit, nfev, njev, nhev : int
        Steps, and evaluations of the function, the gradient, and the Hessian or its product.
    history : numpy.recarray
        A row for the start and for each step, with the fields fun, residual, step, nfev and seconds.
    method : str
    """

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __dir__(self) -> list[str]:
        return list(self)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """For `isinstance`. To inherit from SciPy's class, a first run would have to import all of `scipy.optimize`."""
        return getattr(sys.modules.get("scipy.optimize"), "OptimizeResult", Result)

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (dict(self),)

    def __repr__(self) -> str:
        from scipy.optimize import OptimizeResult

        shown = {key: f"{len(value)} rows" if key == "history" else value for key, value in self.items()}
        return repr(OptimizeResult(shown))

    def conclude(self, status: str) -> None:
        self.update(status=status, success=status in SUCCESSES, message=SUCCESSES.get(status) or FAILURES[status])


def as_history(records: Vector) -> np.recarray[Any, Any]:
    """From the values of `HISTORY_FIELDS`, row after row."""
    return records.view(_RECORD, np.recarray)


class ConvergenceWarning(UserWarning):
    """`minimize` stopped short. Once scikit-learn is loaded, the warning is of its class of this name as well."""


@cache
def _joint_warning(other: type[Warning]) -> type[Warning]:
    return type("ConvergenceWarning", (ConvergenceWarning, other), {"__module__": other.__module__})


def warn_if_short(result: Result, tol: float) -> None:
    if result.success or result.status == "callback":
        return
    # Whoever filters on scikit-learn's class has imported it, and nobody else should have to wait for that.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "ConvergenceWarning", None)
    gap = "" if result.gap is None else f" and a gap of at most {result.gap:.3g}"
    warnings.warn(
        f"{result.method} stopped after {result.nit} steps with optimality {result.optimality:.3g} (tol={tol:g}){gap}. "
        f"{result.message}.",
        ConvergenceWarning if theirs is None else _joint_warning(theirs),
        stacklevel=3,
    )
