"""A proximal operator that is called on its own. On a tiny x the call is the cost, and on a large one memory is."""

cimport cython
from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, isfinite, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from talweg._core.penalties.penalty cimport Penalty
from talweg._core.runtime.native cimport Slice, kernels, run, share

import numpy as np

from talweg._checks import as_array, as_floats, check_number, not_finite_error
from talweg._threads import count_threads

cdef object ndarray = np.ndarray, empty = np.empty, float64 = np.dtype(np.float64)

cdef enum:
    BLOCK = 2048  # entries that stay in the nearest cache
    SMALL = 50_000  # entries, below which threads and releasing the GIL cost more than they save

# What a prox depends on: all of x; each entry alone, alike for all; or only the length of x, whose direction it keeps.
cpdef enum Form:
    GENERAL, ENTRYWISE, RADIAL


cdef struct Job:
    const double* x
    double* out
    void* entrywise  # a Penalty, or NULL
    double step, factor


cdef void copy_blocks(void* pointer, Slice* slice) noexcept nogil:
    """Sum the squares on the way, and apply an entrywise prox."""
    cdef Job* job = <Job*>pointer
    cdef int64_t size, first = slice.first
    while first < slice.last:
        size = min(slice.last - first, <int64_t>BLOCK)
        memcpy(job.out + first, job.x + first, size * sizeof(double))
        slice.sums[0] += kernels.dot(size, job.out + first, job.out + first)
        if job.entrywise:
            (<Penalty>job.entrywise).prox(size, job.step, job.out + first)
        first += size


cdef void sum_squares(void* pointer, Slice* slice) noexcept nogil:
    cdef const double* x = (<Job*>pointer).x + slice.first
    slice.sums[0] += kernels.dot(slice.last - slice.first, x, x)


cdef void scale(void* pointer, Slice* slice) noexcept nogil:
    cdef Job job = (<Job*>pointer)[0]
    cdef int64_t i, last = slice.last
    while last > slice.first:  # backwards, since the end of x is still cached
        for i in range(max(last - 4 * BLOCK, slice.first), last):
            job.out[i] = job.factor * job.x[i]
        last -= 4 * BLOCK


@cython.final
cdef class Standalone:
    """Keeps a term compiled for the last size. A call takes it out, so that no two threads share its working memory."""

    cdef Penalty compiled
    cdef int64_t size
    cdef Form form

    def __reduce__(self):
        return Standalone, ()

    def apply(self, term, x, step):
        """The prox of the term, which has `_compile` and `_form`, as a new array."""
        cdef Py_buffer source, target
        cdef Job job
        job.step = step if type(step) is float and 0 <= <double>step < INFINITY else check_number(step, "step")
        if not (type(x) is ndarray and x.dtype is float64 and x.flags.carray):
            x = np.asarray(as_floats(as_array(x, "x"), "x"), order="C")
        result = empty(x.shape)
        PyObject_GetBuffer(x, &source, PyBUF_ANY_CONTIGUOUS)
        PyObject_GetBuffer(result, &target, PyBUF_ANY_CONTIGUOUS)
        job.x, job.out = <double*>source.buf, <double*>target.buf
        cdef int64_t size = source.len // sizeof(double)
        PyBuffer_Release(&source)  # the arrays outlive the call
        PyBuffer_Release(&target)
        if not size:
            raise ValueError("x is empty")
        cdef Penalty penalty = self.compiled
        self.compiled = None
        if penalty is None or size != self.size:
            penalty, self.form = term._compile(size), term._form
        job.entrywise = <void*>penalty if self.form == ENTRYWISE else NULL
        cdef int threads = 1 if size < SMALL else count_threads(None)
        if size >= SMALL and self.form == RADIAL and rescale(&job, size, threads, penalty):
            pass
        elif not isfinite(copy(&job, size, threads)) and not np.isfinite(x).all():
            raise not_finite_error(x, "x")
        elif size < 100 and not job.entrywise:
            penalty.prox(size, job.step, job.out)
        elif not job.entrywise:
            with nogil:
                penalty.prox(size, job.step, job.out)
        self.compiled, self.size = penalty, size
        return result


cdef double copy(Job* job, int64_t size, int threads) except? -1:
    """Return the sum of squares."""
    cdef Slice whole
    if size < SMALL:
        whole.first, whole.last, whole.sums[0] = 0, size, 0
        copy_blocks(job, &whole)
    else:
        with nogil:
            run(copy_blocks, job, share(size, size, threads), whole.sums)
    return whole.sums[0]


cdef bint rescale(Job* job, int64_t size, int threads, Penalty radial) except -1:
    """By what the prox makes of one number, the length of x. Return False if that is out of range."""
    cdef double sums[4]
    with nogil:
        run(sum_squares, job, share(size, size, threads), sums)
        if not 1e-280 < sums[0] < INFINITY:
            return False
        job.factor = sqrt(sums[0])
        radial.prox(1, job.step, &job.factor)
        job.factor /= sqrt(sums[0])
        run(scale, job, share(size, size, threads))
    return True
