"""Whole lines of LIBSVM text to arrays and back, without the GIL."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t


cdef extern from "text/libsvm.h" nogil:
    enum:
        TW_TEXT_PADDING
        TW_FIELD_BYTES

    ctypedef struct Rows "tw_rows":
        int64_t count
        double* labels
        int64_t* qids
        int64_t* starts
        int64_t* indices
        double* values

    ctypedef struct Findings "tw_findings":
        int64_t lowest, highest, lines, line, field, index

    void tw_measure_libsvm(const char* text, int64_t size, int64_t* rows, int64_t* entries)
    int tw_parse_libsvm(const char* text, int64_t size, int64_t low, int64_t high, Rows* rows, Findings* found)
    int64_t tw_format_libsvm(const Rows* rows, int base, char* text)


PADDING = bytes(TW_TEXT_PADDING)


@cython.boundscheck(False)  # only addresses are taken, and an array may be empty
cdef Rows view(const double[::1] labels, const int64_t[::1] qids, const int64_t[::1] starts,
               const int64_t[::1] indices, const double[::1] values):
    cdef Rows rows
    rows.count, rows.labels, rows.qids = labels.shape[0], <double*>&labels[0], NULL
    rows.starts, rows.indices, rows.values = <int64_t*>&starts[0], <int64_t*>&indices[0], <double*>&values[0]
    if qids is not None:
        rows.qids = <int64_t*>&qids[0]
    return rows


def parse(bytes text not None, int64_t low, int64_t high, bint wants_qids):
    """The fault (0 for none), the findings and the arrays of a text that ends in a newline and PADDING."""
    if not text.endswith(b"\n" + PADDING):
        raise ValueError("the text must end in a newline and the padding")
    cdef const char* start = text
    cdef int64_t size = len(text) - TW_TEXT_PADDING, count, entries
    cdef Findings found
    cdef int fault
    with nogil:
        tw_measure_libsvm(start, size, &count, &entries)
    labels, qids = np.empty(count), np.empty(count, np.int64) if wants_qids else None
    starts, indices, values = np.empty(count + 1, np.int64), np.empty(entries, np.int64), np.empty(entries)
    cdef Rows rows = view(labels, qids, starts, indices, values)
    with nogil:
        fault = tw_parse_libsvm(start, size, low, high, &rows, &found)
    count = rows.count
    return fault, found, (labels[:count], qids[:count] if wants_qids else None, starts[:count + 1], indices, values)


def format_rows(labels, qids, starts, indices, values, int base):
    """The text of rows whose arrays are known to be consistent."""
    cdef Rows rows = view(labels, qids, starts, indices, values)
    text = np.empty(TW_FIELD_BYTES * (rows.count + rows.starts[rows.count] - rows.starts[0]), np.uint8)
    cdef unsigned char[::1] out = text
    cdef int64_t size
    with nogil:
        size = tw_format_libsvm(&rows, base, <char*>&out[0])
    return text[:size].data
