"""The door to the C code: the kernels for this processor, parallel loops, Ctrl-C and memory."""

import os
import threading

from cpython.exc cimport PyErr_CheckSignals


cdef extern from "parallel.h" nogil:
    void tw_parallel_init(int (*check)() except -1)
    int tw_poll() except -1
    int tw_run(Body body, void* job, Split split, double* totals) except -1

cdef extern from "allocate.h" nogil:
    void* tw_allocate(size_t size)
    void tw_free(void* memory)

cdef extern from "kernels.h" nogil:
    const Kernels* tw_find_kernels(const char* name)


cdef double WORK_FOR_A_THREAD = 15000  # below this, waking it costs more than it saves


cdef Split share(int64_t count, double work, int threads, const int64_t* starts=NULL) noexcept nogil:
    """Share `count` items between as many of the threads as their work can keep busy."""
    cdef double parts = min(work / WORK_FOR_A_THREAD, <double>count, <double>threads, <double>MAX_PARTS)
    return Split(count, starts, work, max(<int>parts, 1))


cdef int run(Body body, void* job, Split split, double* totals=NULL) except -1 nogil:
    return tw_run(body, job, split, totals)


cdef int poll() except -1 nogil:
    return tw_poll()


worker = threading.local()  # only the main thread sees Ctrl-C, so another may be given an event: `is_abandoned`


cdef int check_signals() except -1 with gil:
    if hasattr(worker, "is_abandoned") and worker.is_abandoned.is_set():
        raise KeyboardInterrupt
    return PyErr_CheckSignals()


cdef void* allocate(size_t size) except NULL nogil:
    cdef void* memory = tw_allocate(size)
    if memory == NULL:
        with gil:
            raise MemoryError(f"Unable to allocate {size / 2.0 ** 20:.0f} MiB")
    return memory


cdef void release(void* memory) noexcept nogil:
    tw_free(memory)


def instruction_sets():
    """The names of the instruction sets that this build can run here, narrowest first."""
    return [name for name in ("baseline", "avx2", "avx512") if tw_find_kernels(name.encode()) != NULL]


instruction_set = os.environ.get("TALWEG_SIMD") or instruction_sets().pop()
kernels = tw_find_kernels(instruction_set.encode())
if kernels == NULL:
    raise ImportError(f"TALWEG_SIMD is {instruction_set!r}, but this machine runs only {instruction_sets()}")
tw_parallel_init(check_signals)
