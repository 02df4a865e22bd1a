"""What the familiar estimators share."""

from typing import Any

from talweg._checks import check_flag
from talweg.distributed import gathered
from talweg.linear.estimators import CertifiedModel
from talweg.linear.frames import Encoding
from talweg.linear.inputs import prepare
from talweg.linear.problem import Problem


class Familiar(CertifiedModel):
    def _translate(self, X: Any, y: Any, sample_weight: Any, **model: Any) -> tuple[Problem, Encoding | None]:
        """`model` holds those of `LinearClassifier`'s parameters that each estimator spells its own way."""
        parameters = {
            "fit_intercept": self.fit_intercept,
            "tol": self.tol,
            "lower": 0 if check_flag(getattr(self, "positive", False), "positive") else None,
            "class_weight": getattr(self, "class_weight", None),
            "n_threads": self._threads(),
            **model,
        }
        if self.max_iter is not None:
            parameters["max_iter"] = self.max_iter
        return prepare(parameters, X, gathered(y), gathered(sample_weight))

    def _threads(self) -> int:
        n_jobs = getattr(self, "n_jobs", None)
        return n_jobs if isinstance(n_jobs, int) and n_jobs > 0 else super()._threads()
