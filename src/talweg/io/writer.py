"""Writing LIBSVM files."""

from io import TextIOBase
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from talweg._checks import as_array, as_floats, check_flag, check_length
from talweg._core.io.libsvm import format_rows
from talweg._threads import count_threads
from talweg.io._files import File, map_in_order, name_of, opened

_PIECE_FIELDS = 1 << 16


def write_libsvm(
    file: File,
    X: Any,
    y: ArrayLike,
    *,
    zero_based: bool = False,
    qid: ArrayLike | None = None,
    comment: str | None = None,
    n_threads: int | None = None,
) -> None:
    """Write rows that `read_libsvm` gets back to the last bit.

    Parameters
    ----------
    file : path or open binary file
        A path that ends in .gz, .bz2 or .xz is compressed. To write batches, pass the same open file for each.
    X : dense or sparse matrix
    y : array of numbers
    zero_based : bool
        Whether indices count from 0 and not, as LIBSVM expects, from 1.
    qid : array of integers, optional
        A query id for each row.
    comment : str, optional
        Goes at the top, after "# ".
    n_threads : int, optional
    """
    if isinstance(file, TextIOBase):
        raise ValueError(f"{name_of(file)} must be opened in binary mode")
    base, threads, X = 1 - check_flag(zero_based, "zero_based"), count_threads(n_threads), _check_rows(X)
    labels = as_floats(as_array(y, "y"), "y")
    check_length(labels, "y", X.shape[0])
    qids = None if qid is None else as_array(qid, "qid")
    if qids is not None:
        check_length(qids, "qid", X.shape[0])
        if qids.dtype.kind not in "iu" or max(int(qids.max(initial=0)), -int(qids.min(initial=0))) >= 2**63 - 1:
            raise ValueError(f"qid must hold integers whose size is below 2**63 - 1 (its dtype is {qids.dtype})")
    if not isinstance(comment, str | None):
        raise ValueError(f"comment must be a string, not {type(comment).__name__}")
    header = "".join(f"# {line}\n" for line in (comment or "").splitlines()).encode()

    def text(bounds: tuple[int, int]) -> memoryview:
        rows, entries = slice(*bounds), slice(*X.indptr[list(bounds)])
        return format_rows(
            np.ascontiguousarray(labels[rows]),
            None if qids is None else qids[rows].astype(np.int64),
            X.indptr[rows.start : rows.stop + 1].astype(np.int64) - entries.start,
            X.indices[entries].astype(np.int64),
            X.data[entries].astype(np.float64),
            base,
        )

    fields = X.indptr + np.arange(X.shape[0] + 1)
    cuts = np.unique(np.searchsorted(fields, [*range(0, fields[-1], _PIECE_FIELDS), fields[-1]]))
    with opened(file, "wb") as stream:
        stream.write(header)
        for piece in map_in_order(text, pairwise(cuts), threads):
            stream.write(piece)


def _check_rows(X: Any) -> Any:
    """CSR with sorted indices and no duplicates. Unlike a fit, a file may be empty, very wide or hold NaN."""
    if not sparse.issparse(X):
        X = as_floats(as_array(X, "X"), "X")
    if X.ndim != 2:
        raise ValueError(f"X must be a 2D array, but has shape {X.shape}")
    try:
        if sparse.issparse(X) and X.format in ("csr", "csc"):
            X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # since the check may replace its arrays
            X.check_format()
        X = sparse.csr_array(X if getattr(X, "format", "") in ("csr", "csc") else sparse.coo_array(X))
    except ValueError as error:
        raise ValueError(f"X has corrupt index arrays: {error}") from error
    as_floats(X.data[:0], "X")
    if not X.has_canonical_format:
        X = X.astype(np.float64, copy=True)
        X.sum_duplicates()
    return X
