"""Reading LIBSVM files so that their columns line up."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from talweg._checks import check_count
from talweg.io._files import File, is_path, name_of
from talweg.io._reading import Layout, Reading


def read_libsvm(
    file: File,
    *,
    n_features: int | None = None,
    zero_based: bool | None = None,
    qid: bool = False,
    dtype: DTypeLike = np.float64,
    n_threads: int | None = None,
) -> tuple[Any, ...]:
    """Read a LIBSVM or SVMlight file.

    Parameters
    ----------
    file : path or open binary file
        A path that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int, optional
        The number of columns. The default is the least that holds every index.
    zero_based : bool, optional
        Whether indices count from 0. By default they count from 1, unless a 0 appears.
    qid : bool
        Whether to return the query ids too. Every row must then have one.
    dtype : float64 or float32
        Of the values of X.
    n_threads : int, optional
        The default is every core that the process may use.

    Returns
    -------
    X : scipy.sparse.csr_array
    y : ndarray
    qids : ndarray, if asked for

    Raises
    ------
    ValueError
        For a malformed line, with its file, number and text.
    """
    return Reading([file], n_features, zero_based, qid, dtype, n_threads).whole()[0]


def read_libsvm_files(
    files: Iterable[File],
    *,
    n_features: int | None = None,
    zero_based: bool | None = None,
    qid: bool = False,
    dtype: DTypeLike = np.float64,
    n_threads: int | None = None,
) -> list[tuple[Any, ...]]:
    """`read_libsvm` for each file, with one width and one first index for all: for a training and a test file."""
    return Reading(files, n_features, zero_based, qid, dtype, n_threads).whole()


def scan_libsvm(
    files: File | Iterable[File], *, zero_based: bool | None = None, n_threads: int | None = None
) -> Layout:
    """Check one or more files and find their common layout, in one pass at constant memory."""
    return Reading(files, None, zero_based, False, np.float64, n_threads).scan()


def iter_libsvm(
    files: File | Iterable[File],
    batch_size: int = 10_000,
    *,
    n_features: int | None = None,
    zero_based: bool | None = None,
    qid: bool = False,
    dtype: DTypeLike = np.float64,
    n_threads: int | None = None,
) -> Iterator[tuple[Any, ...]]:
    """The rows of one or more files, as `read_libsvm` gives them but `batch_size` at a time, at constant memory.

    Every batch has the same columns. Unless both `n_features` and `zero_based` are given, that takes a first pass over
    the files, which a pipe or an open file does not allow.
    """
    size = check_count(batch_size, "batch_size")
    reading = Reading(files, n_features, zero_based, qid, dtype, n_threads)
    if reading.base is not None and reading.n_features is not None:
        return reading.batches(size, reading.base, reading.n_features)
    for file in reading.files:
        if hasattr(file, "read") or (is_path(file) and os.path.exists(file) and not os.path.isfile(file)):
            raise ValueError(f"{name_of(file)} can be read only once, so its batches need n_features and zero_based")
    layout = reading.scan()
    return reading.batches(size, 1 - layout.zero_based, layout.n_features)
