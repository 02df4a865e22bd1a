"""A = L Lᵀ in place, in the lower triangle, by columns. It runs on our threads and can be interrupted."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memmove
from scipy.linalg.cython_blas cimport dgemm, drot, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from talweg._core.runtime.native cimport Slice, blas_work, run, share

cdef enum:
    BLOCK = 96


cdef struct Panel:
    double* left  # row `done` of the finished columns
    double* corner  # the diagonal block
    int done, width, stride


cdef void update_rows(void* job, Slice* slice) noexcept nogil:
    cdef Panel* p = <Panel*>job
    cdef int rows = slice.last - slice.first
    cdef double one = 1, minus_one = -1
    dgemm(
        "N", "T", &rows, &p.width, &p.done, &minus_one, p.left + slice.first, &p.stride, p.left, &p.stride, &one,
        p.corner + slice.first, &p.stride,
    )


cdef void solve_rows(void* job, Slice* slice) noexcept nogil:
    cdef Panel* p = <Panel*>job
    cdef int rows = slice.last - slice.first
    cdef double one = 1
    dtrsm("R", "L", "T", "N", &rows, &p.width, &one, p.corner, &p.stride, p.corner + p.width + slice.first, &p.stride)


@cython.final
cdef class Cholesky:
    def __init__(self):
        self.entries = Doubles()

    cdef int reset(self, int size) except -1 nogil:
        """Make A a zero matrix, to be filled through `column`."""
        self.size = self.stride = size
        return self.entries.zeros(<Py_ssize_t>size * size)

    cdef int factor(self, int threads) except -1 nogil:
        """Return whether A is positive definite."""
        cdef int info, rows
        cdef Panel p = Panel(NULL, NULL, 0, 0, self.stride)
        while p.done < self.size:
            rows = self.size - p.done
            p.width = min(rows, <int>BLOCK)
            p.left, p.corner = self.column(0) + p.done, self.column(p.done) + p.done
            if p.done:
                run(update_rows, &p, share(rows, blas_work(<double>rows * p.width * p.done), threads))
            dpotrf("L", &p.width, p.corner, &p.stride, &info)
            if info:
                return False
            run(solve_rows, &p, share(rows - p.width, blas_work(<double>(rows - p.width) * p.width * p.width), threads))
            p.done += p.width
        return True

    cdef void solve(self, double* vector) noexcept nogil:
        cdef int one = 1
        dtrsv("L", "N", "N", &self.size, self.column(0), &self.stride, vector, &one)
        dtrsv("L", "T", "N", &self.size, self.column(0), &self.stride, vector, &one)

    cdef void remove(self, int k) noexcept nogil:
        """Drop row and column k of A, in O(size²): Givens rotations fold that column of L into those after it."""
        cdef int j, below, one = 1
        cdef double c, s, length
        for j in range(self.size):
            below = max(j - 1, k)
            memmove(self.column(j) + below, self.column(j) + below + 1, (self.size - 1 - below) * sizeof(double))
        self.size -= 1
        for j in range(k, self.size):
            c, s = self.column(j)[j], self.column(j + 1)[j]
            length = sqrt(c * c + s * s)
            c, s, below = c / length, s / length, self.size - j
            drot(&below, self.column(j) + j, &one, self.column(j + 1) + j, &one, &c, &s)
