"""From scikit-learn's parameters of stochastic gradient descent to a loss, a penalty and a plan."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from talweg import losses
from talweg._checks import check_count, check_flag, check_number
from talweg._core.stochastic.passes import Rule
from talweg._stochastic.descent import Schedule
from talweg._stochastic.training import Plan
from talweg._threads import count_threads

_OUR_NAMES = {"squared_error": "squared", "log_loss": "logistic"}
_WITH_EPSILON = {
    "huber": losses.Huber,
    "epsilon_insensitive": losses.EpsilonInsensitive,
    "squared_epsilon_insensitive": losses.SquaredEpsilonInsensitive,
}
_LEARNING_RATES = ("auto", "constant", "optimal", "invscaling", "adaptive", "pa1", "pa2")


def read_loss(model: Any) -> losses.Loss:
    name, epsilon = model.loss if isinstance(model.loss, str) else "", check_number(model.epsilon, "epsilon")
    if name == "huber":
        check_number(epsilon, "epsilon", low=1e-300)
    loss = _WITH_EPSILON[name](epsilon) if name in _WITH_EPSILON else losses.resolve(_OUR_NAMES.get(name, model.loss))
    if isinstance(loss, losses.Tweedie) if is_classifier(model) else loss.classifies:
        other = "SGDRegressor" if is_classifier(model) else "SGDClassifier"
        raise ValueError(f"loss={model.loss!r} belongs to {other}, not {type(model).__name__}")
    return loss


def read_penalty(model: Any) -> tuple[float, float]:
    """The strengths of the l1 and the l2 term."""
    alpha = check_number(model.alpha, "alpha")
    if not (model.penalty is None or (isinstance(model.penalty, str) and model.penalty in ("l1", "l2", "elasticnet"))):
        raise ValueError(f"penalty must be 'l2', 'l1', 'elasticnet' or None, not {model.penalty!r}")
    share = float(model.penalty == "l1")
    if model.penalty == "elasticnet" or model.l1_ratio is not None:
        ratio = check_number(model.l1_ratio, "l1_ratio", high=1)
        share = ratio if model.penalty == "elasticnet" else share
    return (0.0, 0.0) if model.penalty is None else (alpha * share, alpha * (1 - share))


def read_plan(model: Any, seed: int, is_partial: bool) -> Plan:
    passes, average = check_count(model.max_iter, "max_iter"), model.average
    if not (isinstance(average, Integral | np.bool_) and int(average) >= 0):
        raise ValueError(f"average must be True, False or the number of the first row to average, not {average!r}")
    if not (isinstance(model.verbose, Integral | np.bool_) and int(model.verbose) >= 0):
        raise ValueError(f"verbose must be an integer from 0 up, not {model.verbose!r}")
    return Plan(
        schedule=_read_schedule(model),
        is_adaptive=model.learning_rate == "adaptive",
        batch_size=check_count(model.batch_size, "batch_size"),
        average_from=int(average) or None,
        passes=None if is_partial else passes,
        tol=None if model.tol is None else check_number(model.tol, "tol"),
        patience=check_count(model.n_iter_no_change, "n_iter_no_change"),
        seed=seed if check_flag(model.shuffle, "shuffle") else None,
        threads=_read_threads(model),
    )


def draw_seed(random_state: Any) -> int:
    """An integer is the seed itself, which spares a small fit the making of a generator."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if not (random_state is None or isinstance(random_state, np.random.RandomState)):
        raise ValueError(f"random_state must be None, a generator or an integer below 2**32, not {random_state!r}")
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))


def _read_schedule(model: Any) -> Schedule | None:
    name = model.learning_rate
    if not (isinstance(name, str) and name in _LEARNING_RATES):
        raise ValueError(f"learning_rate must be one of {list(_LEARNING_RATES)}, not {name!r}")
    power = check_number(model.power_t, "power_t")
    eta0 = check_number(model.eta0, "eta0", low=0 if name in ("auto", "optimal") else 1e-300)
    if name == "auto":
        return None
    if name == "optimal":  # Bottou's, which starts from alpha ** -0.25
        if model.alpha == 0:
            raise ValueError("alpha must be > 0 for learning_rate='optimal', whose steps are 1 / (alpha t)")
        return Schedule(1 / model.alpha, 1, model.alpha**-0.75)
    if name in ("pa1", "pa2"):
        if model.loss != (needed := "hinge" if is_classifier(model) else "epsilon_insensitive"):
            raise ValueError(f"learning_rate={name!r} only works with loss={needed!r}, not {model.loss!r}")
        return Schedule(eta0, rule=Rule.PASSIVE_1 if name == "pa1" else Rule.PASSIVE_2)
    return Schedule(eta0, power if name == "invscaling" else 0)


def _read_threads(model: Any) -> int:
    """`n_jobs` counts as joblib's does: −1 is all the cores, and −2 all but one."""
    n_jobs, threads = getattr(model, "n_jobs", None), count_threads(model.n_threads)
    if n_jobs is None:
        return threads
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")
    return min(threads, int(n_jobs)) if int(n_jobs) > 0 else max(threads + 1 + int(n_jobs), 1)
