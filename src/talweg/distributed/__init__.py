"""Linear models on Dask arrays of row blocks. Dask is imported only once such an array is passed.

`blocks`, `targets` and `sums` run on the workers, and import neither Dask nor scikit-learn. `rounds` alone speaks to a
scheduler.
"""

from typing import Any

from talweg._checks import is_dask


def gathered(values: Any) -> Any:
    """A Dask collection, computed. Anything else is returned as it is."""
    return values.compute() if is_dask(values) else values
