cimport cython
from libc.stdint cimport int64_t

from talweg._core.engine.descent cimport Descent
from talweg._core.runtime.buffers cimport Doubles, Indices


@cython.final
cdef class BlockDescent(Descent):
    cdef Indices blocks  # of each active column
    cdef Doubles gradients, metric, proposal, stiffness

    cdef double update_block(self, int64_t first, int64_t size) except -1 nogil
