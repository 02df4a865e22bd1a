"""The histories of several runs of `minimize`, side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from talweg._operands import finite_number
from talweg.plot._axes import axes_or_new

_X_LABELS = {"nit": "steps", "nfev": "evaluations", "seconds": "seconds"}


def convergence(results: Any, x: str = "nit", y: str = "fun", minimum: float | None = None, ax: Any = None) -> Any:
    """Draw a line for each result on a logarithmic scale, and return the matplotlib axes.

    Parameters
    ----------
    results
        One result of `minimize`, a sequence of them, or a dictionary from labels to results.
    x : "nit", "nfev" or "seconds"
    y : "fun" or "residual"
        The objective above its minimum, or the length of the gradient.
    minimum : float, optional
        The default is the least value that any of the runs reached.
    """
    if x not in _X_LABELS:
        raise ValueError(f"x must be one of {list(_X_LABELS)}, not {x!r}")
    if y not in ("fun", "residual"):
        raise ValueError(f"y must be 'fun' or 'residual', not {y!r}")
    runs = _labelled_histories(results)
    floor = min(np.nanmin(history.fun) for _, history in runs) if minimum is None else finite_number(minimum, "minimum")
    ax = axes_or_new(ax)
    for label, history in runs:
        heights = history.fun - floor if y == "fun" else history.residual
        places = np.arange(len(history)) if x == "nit" else history[x]
        ax.plot(places, np.where(heights > 0, heights, np.nan), label=label, marker="." if len(history) < 40 else "")
    excess = "objective − " + ("least value found" if minimum is None else "minimum")
    ax.set(xlabel=_X_LABELS[x], ylabel=excess if y == "fun" else "residual")
    if any(np.isfinite(line.get_ydata()).any() for line in ax.lines):
        ax.set_yscale("log")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def _labelled_histories(results: Any) -> list[tuple[str, Any]]:
    if hasattr(results, "history") or not np.iterable(results):
        results = [results]
    pairs = list(results.items()) if isinstance(results, Mapping) else [(None, result) for result in results]
    if not pairs or not all(hasattr(result, "history") for _, result in pairs):
        raise ValueError("results must hold at least one result of talweg.minimize, and nothing else")
    return [(result.method if label is None else str(label), result.history) for label, result in pairs]
