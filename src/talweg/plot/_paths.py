"""How the coefficients and the cross-validated score change with alpha, which falls from left to right."""

from typing import Any

import numpy as np
from scipy import sparse

from talweg._checks import Vector, check_count
from talweg.plot._axes import axes_or_new

_MOST_LINES = 2000  # more would hide nothing but each other


def coefficient_path(path: Any, names: Any = None, top: int = 10, of_class: Any = None, ax: Any = None) -> Any:
    """Draw a line for each coefficient of a result of `fit_path`, and return the matplotlib axes.

    Parameters
    ----------
    names : array-like of shape (n_features,), optional
        The default is a data frame's names, or else x0, x1 and so on.
    top : int
        How many of the largest get a colour and a name. The next 2,000 are grey.
    of_class : optional
        Above two classes, the one to draw. The default is all.
    """
    from talweg.linear.table import name_features

    if not hasattr(path, "coefs"):
        raise ValueError(f"path must be a result of talweg.fit_path, not {type(path).__name__}")
    top, order = check_count(top, "top"), np.argsort(-path.alphas, kind="stable")
    width = path.intercepts[0].size
    n_features = path.coefs.shape[1] // width
    sizes = np.zeros(path.coefs.shape[1])
    np.maximum.at(sizes, path.coefs.indices, abs(path.coefs.data))
    if of_class is not None:
        if width == 1 or of_class not in path.classes.tolist():
            raise ValueError(f"of_class must be one of three or more classes, but the path has {path.classes}")
        sizes *= np.repeat(path.classes == of_class, n_features)
    drawn = np.flatnonzero(sizes)
    drawn = drawn[np.argsort(-sizes[drawn], kind="stable")[: top + _MOST_LINES]]
    classes, features = np.divmod(drawn[:top], n_features)
    labels = name_features(features, path.coef_names if names is None else names, n_features).tolist()
    if width > 1 and of_class is None:
        labels = [f"{label} ({path.classes[k]})" for label, k in zip(labels, classes, strict=True)]

    ax = axes_or_new(ax)
    alphas, lines = path.alphas[order], sparse.csc_array(path.coefs[:, drawn])[order].toarray().T
    if len(rest := lines[top:]):  # as one broken line, which draws far faster than many
        heights = np.column_stack([rest, np.full(len(rest), np.nan)])
        ax.plot(np.tile(np.append(alphas, np.nan), len(rest)), heights.ravel(), color="0.8", linewidth=0.5)
    ax.axhline(0, color="0.3", linewidth=0.6)
    if labels:
        named = np.argsort(-lines[:top, -1], kind="stable")  # so the legend is in the order of the lines' ends
        handles = ax.plot(alphas, lines[named].T, marker="." if len(alphas) < 10 else "")
        texts = [labels[k].replace("$", r"\$") for k in named]
        ax.legend(handles, texts, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set_ylabel("coefficient")
    _set_alpha_axis(ax, alphas)
    return ax


def cross_validation(model: Any, ax: Any = None) -> Any:
    """Draw the mean held-out loss or score of a `LinearRegressorCV` or `LinearClassifierCV`, and return the axes.

    Each l1 ratio gets a curve, with a band of one standard error. Vertical lines mark the choices of the two rules.
    """
    if not hasattr(model, "mean_scores_"):
        raise ValueError(f"model must be a fitted LinearRegressorCV or LinearClassifierCV, not {type(model).__name__}")
    name = model.scoring if isinstance(model.scoring, str) else "neg_loss" if model.scoring is None else "score"
    sign = -1 if name.startswith("neg_") else 1
    ax = axes_or_new(ax)
    curves = map(np.atleast_2d, (model.alphas_, sign * model.mean_scores_, model.score_errors_))
    for ratio, alphas, means, errors in zip(np.ravel(model.l1_ratio), *curves, strict=True):
        (line,) = ax.plot(alphas, means, label=f"l1_ratio = {ratio:g}", marker="." if len(alphas) < 40 else "")
        ax.fill_between(alphas, means - errors, means + errors, color=line.get_color(), alpha=0.2, linewidth=0)
    for alpha, rule, style in ((model.alpha_min_, "best", "--"), (model.alpha_1se_, "within one standard error", ":")):
        ax.axvline(alpha, color="0.3", linestyle=style, linewidth=1, label=f"{rule}: {alpha:.3g}")
    ax.set_ylabel("held-out " + name.removeprefix("neg_").replace("_", " "))
    _set_alpha_axis(ax, np.ravel(model.alphas_))
    ax.legend()
    return ax


def _set_alpha_axis(ax: Any, alphas: Vector) -> None:
    from matplotlib.ticker import LogFormatterSciNotation, LogLocator

    positive = alphas[alphas > 0]
    if len(positive) == len(alphas):
        ax.set_xscale("log")
        if alphas.max() < 50 * alphas.min():  # matplotlib would label every minor tick, each over the next
            ax.xaxis.set_minor_locator(LogLocator(subs=(2, 5)))
            ax.xaxis.set_minor_formatter(LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf)))
    elif len(positive):
        ax.set_xscale("symlog", linthresh=positive.min())
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("alpha")
    ax.grid(alpha=0.3)
