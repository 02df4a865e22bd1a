from libc.math cimport sqrt
from libc.stdint cimport int64_t

from talweg._core.runtime.native cimport kernels


cdef inline double norm(int64_t size, const double* x) noexcept nogil:
    """Euclidean, even where the squares overflow or vanish."""
    cdef int64_t i
    cdef double largest, total = kernels.dot(size, x, x)
    if 1e-280 < total < 1e280 or total != total:
        return sqrt(total)
    largest, total = kernels.largest(size, x), 0
    if largest == 0:
        return 0
    for i in range(size):
        total += (x[i] / largest) ** 2
    return largest * sqrt(total)
