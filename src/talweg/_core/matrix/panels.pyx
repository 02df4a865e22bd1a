"""The weighted inner products of some columns of a dense matrix, by BLAS, from a panel of rows at a time.

In single precision they take half as long. The sum of each column and of its squares is in double precision even so.
"""

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport sqrt
from libc.string cimport memset
from scipy.linalg.cython_blas cimport dgemm, dsyrk, sgemm, ssyrk

from talweg._core.runtime.native cimport Slice, Split, kernels, kernels_for, run, share

cdef enum:
    ROWS = 256  # of a panel


@cython.final
cdef class Panels:
    def __init__(self):
        self.panels, self.blocks, self.sums, self.squares = Buffer(), Buffer(), Doubles(), Doubles()

    cdef int multiply(
        self, Matrix X, int64_t first, int64_t width, const int32_t* chosen, const double* weights, bint is_single
    ) except -1 nogil:
        """Find the products of each chosen column from `first` on with those before it."""
        cdef int64_t part, n = X.n_rows(), new = width - first, size = sizeof(float) if is_single else sizeof(double)
        cdef int threads = min(X.threads, 1 + n // new)  # the blocks take no more than the columns
        cdef Split split = share((n + ROWS - 1) // ROWS, panel_work(n, first, new, is_single), threads)
        self.lines, self.by_rows, self.chosen, self.weights = &X.lines, X.by_rows, chosen, weights
        self.first, self.width, self.parts, self.is_single = first, width, split.parts, is_single
        self.panels.reset(split.parts * width * ROWS * size)
        self.blocks.zeros(split.parts * width * new * size)
        self.sums.zeros(split.parts * width)
        self.squares.zeros(split.parts * width)
        run(multiply_panels, <void*>self, split)
        for part in range(1, split.parts):
            kernels.add(width, 1, self.sums.data + part * width, self.sums.data)
            kernels.add(width, 1, self.squares.data + part * width, self.squares.data)
        return 0

    cdef void write_line(self, int64_t k, double* line) noexcept nogil:
        """The products of chosen column k with those before it, and then its square."""
        cdef int64_t j, part, start
        memset(line, 0, k * sizeof(double))
        for part in range(self.parts):
            start = (part * (self.width - self.first) + k - self.first) * self.width
            if self.is_single:
                for j in range(k):
                    line[j] += (<float*>self.blocks.memory)[start + j]
            else:
                kernels.add(k, 1, <double*>self.blocks.memory + start, line)
        line[k] = self.squares.data[k]

    cdef bint is_in_range(self) noexcept nogil:
        """Whether no product can have been too large or too small for the precision."""
        cdef int64_t k
        for k in range(self.width if self.is_single else 0):
            if not (1e-20 < self.squares.data[k] < 1e20 or self.squares.data[k] == 0):
                return False
        return True

    cdef double rounding(self, double n) noexcept nogil:
        """The likely bound on the error of a product, for columns of unit length with n rows."""
        return FLT_EPSILON * (2 + sqrt(n / ROWS)) if self.is_single else 4 * DBL_EPSILON * sqrt(n)

    cdef int fill(self, int part, int64_t top) noexcept nogil:
        """Copy the rows from `top` on to a part's panel, which is laid out as X is. Return how many it then has."""
        cdef int64_t i, k, kept = 0, rows = min((self.lines.count if self.by_rows else self.lines.length) - top, ROWS)
        cdef void* panel = self.item(self.panels.memory, <int64_t>part * self.width * ROWS)
        cdef double roots[ROWS]
        cdef PanelLine to
        for i in range(rows):
            roots[i] = sqrt(self.weights[top + i])
        if not self.by_rows:
            for k in range(self.width):
                to = self.destination(part, self.item(panel, k * ROWS), k)
                kernels_for(self.lines).scale_segment(self.lines, self.chosen[k], top, rows, roots, to)
            return rows
        for i in range(rows):
            if roots[i] > 0:
                to = self.destination(part, self.item(panel, kept * self.width), 0)
                kernels_for(self.lines).scale_chosen(self.lines, top + i, self.width, self.chosen, roots[i], to)
                kept += 1
        return kept

    cdef void add_products(self, int part, int rows) noexcept nogil:
        cdef int old = self.first, width = self.width, new = width - old, lead = width if self.by_rows else ROWS
        cdef void* panel = self.item(self.panels.memory, <int64_t>part * width * ROWS)
        cdef void* block = self.item(self.blocks.memory, <int64_t>part * width * new)
        cdef void* fresh = self.item(panel, old * (1 if self.by_rows else ROWS))
        cdef char* left = "N" if self.by_rows else "T"
        cdef char* right = "T" if self.by_rows else "N"
        cdef double one = 1
        cdef float unit = 1
        if self.is_single:
            sgemm(
                left, right, &old, &new, &rows, &unit, <float*>panel, &lead, <float*>fresh, &lead, &unit,
                <float*>block, &width,
            )
            ssyrk("U", left, &new, &rows, &unit, <float*>fresh, &lead, &unit, <float*>block + old, &width)
        else:
            dgemm(
                left, right, &old, &new, &rows, &one, <double*>panel, &lead, <double*>fresh, &lead, &one,
                <double*>block, &width,
            )
            dsyrk("U", left, &new, &rows, &one, <double*>fresh, &lead, &one, <double*>block + old, &width)


cdef void multiply_panels(void* job, Slice* slice) noexcept nogil:
    cdef int64_t index
    for index in range(slice.first, slice.last):
        (<Panels>job).add_products(slice.part, (<Panels>job).fill(slice.part, index * ROWS))
