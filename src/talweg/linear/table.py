"""The selected coefficients of a model, by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector, check_count

_MOST_ROWS_SHOWN = 60


class Table(dict[str, NDArray[Any]]):
    """A dictionary of columns that prints as a table. ``pandas.DataFrame`` and ``polars.DataFrame`` accept it."""

    def __repr__(self) -> str:
        count = len(self["coef"])
        columns = []
        for title, values in self.items():
            is_number = title == "coef"
            cells = [title, *(f"{value:.4g}" if is_number else str(value) for value in values[:_MOST_ROWS_SHOWN])]
            width = max(map(len, cells))
            columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in cells])
        lines = ["  ".join(row) for row in zip(*columns, strict=True)]
        if count > _MOST_ROWS_SHOWN:
            lines.append(f"... and {count - _MOST_ROWS_SHOWN:,} more")
        return "\n".join(lines)


def name_features(features: NDArray[Any], names: Any, n_features: int) -> NDArray[np.str_]:
    """The names of these features; x0, x1 and so on if there are none."""
    if names is None:
        return np.array([f"x{feature}" for feature in features], dtype=str)
    if len(names) != n_features:
        raise ValueError(f"names has {len(names)} entries, but the model has {n_features} features")
    return np.array(np.asarray(names, dtype=object)[features], dtype=str)


def tabulate(coef: Vector, names: Any, classes: NDArray[Any] | None, top: int | None) -> Table:
    """The non-zero entries of `coef`, which has a row for each class or target, from the largest in size down."""
    rows, features = np.nonzero(coef)
    order = np.argsort(-abs(coef[rows, features]), kind="stable")[: None if top is None else check_count(top, "top")]
    rows, features = rows[order], features[order]
    table = Table(feature=name_features(features, names, coef.shape[1]))
    if len(coef) > 1:
        table.update({"target": rows} if classes is None else {"class": classes[rows]})
    table["coef"] = coef[rows, features]
    return table
