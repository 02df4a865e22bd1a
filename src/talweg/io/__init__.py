"""LIBSVM (SVMlight) files: read them whole or in batches, and write them."""

from talweg.io._reading import Layout
from talweg.io.lazy import read_libsvm_dask
from talweg.io.reader import iter_libsvm, read_libsvm, read_libsvm_files, scan_libsvm
from talweg.io.writer import write_libsvm

__all__ = [
    "Layout",
    "iter_libsvm",
    "read_libsvm",
    "read_libsvm_dask",
    "read_libsvm_files",
    "scan_libsvm",
    "write_libsvm",
]
