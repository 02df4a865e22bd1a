"""Work on some rows of a matrix, and with several vectors at once. Small matrices are dense and in C order."""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset
from scipy.linalg.cython_blas cimport dgemm

from talweg._core.runtime.native cimport (
    DENSE,
    FLOAT32,
    FLOAT64,
    INT32,
    Lines,
    Slice,
    blas_work,
    kernels,
    kernels_for,
    poll,
    run,
    share,
)

cdef enum:
    GRAM_ROWS = 256
    PANEL = 48


cdef void add_matrix_product(
    bint flip_a, bint flip_b, int rows, int columns, int depth, const double* a, const double* b, double* out
) noexcept nogil:
    """out += a b, where a flipped factor is stored as its transpose."""
    cdef int i, a_stride = rows if flip_a else depth, b_stride = depth if flip_b else columns
    cdef double one = 1
    # BLAS pads a single vector to a whole tile.
    if columns == 1 and not flip_a:
        for i in range(rows):
            out[i] += kernels.dot(depth, a + <int64_t>i * depth, b)
    elif columns == 1:
        for i in range(depth):
            kernels.add(rows, b[i], a + <int64_t>i * rows, out)
    elif depth == 1:
        for i in range(rows):
            kernels.add(columns, a[i], b, out + <int64_t>i * columns)
    else:
        dgemm(
            <char*>"T" if flip_b else <char*>"N", <char*>"T" if flip_a else <char*>"N", &columns, &rows, &depth, &one,
            <double*>b, &b_stride, <double*>a, &a_stride, &one, out, &columns,
        )


cdef inline int64_t position_of(const Lines* lines, int64_t entry) noexcept nogil:
    return (<int32_t*>lines.positions)[entry] if lines.position_type == INT32 else (<int64_t*>lines.positions)[entry]


cdef inline double value_of(const Lines* lines, int64_t entry) noexcept nogil:
    if lines.value_type == FLOAT64:
        return (<double*>lines.values)[entry]
    return (<float*>lines.values)[entry] if lines.value_type == FLOAT32 else 1


@cython.final
cdef class View(Matrix):
    """Another matrix's entries, with working memory of its own. The methods below need it stored by rows."""

    def __init__(self, Matrix owner not None, int threads):
        self.owner, self.lines, self.by_rows, self.threads = owner, owner.lines, owner.by_rows, threads

    cdef double row_dot(self, int64_t row, const double* vector) noexcept nogil:
        return kernels_for(&self.lines).dot(&self.lines, row, NULL, vector)

    cdef void add_row(self, int64_t row, double factor, double* vector) noexcept nogil:
        kernels_for(&self.lines).add(&self.lines, row, factor, vector)

    cdef int64_t room_to_load(self, int count) noexcept nogil:
        return count * self.lines.length if self.lines.position_type == DENSE else 0

    cdef void load(self, Block* block, double* room) noexcept nogil:
        """Make dense rows ready for BLAS."""
        cdef int64_t i, length = self.lines.length
        if self.lines.position_type != DENSE:
            block.dense = NULL
        elif self.lines.value_type == FLOAT64 and not block.rows:
            block.dense = <double*>self.lines.values + block.first * length
        else:
            block.dense = room
            for i in range(block.count):
                memset(room + i * length, 0, length * sizeof(double))
                self.add_row(row_of(block, i), 1, room + i * length)

    cdef void add_product(self, const Block* block, int width, const double* factors, double* out) noexcept nogil:
        """out += X[block] factors"""
        cdef int64_t i, entry
        cdef const Lines* X = &self.lines
        if block.dense:
            add_matrix_product(False, False, block.count, width, X.length, block.dense, factors, out)
            return
        for i in range(block.count):
            for entry in range(X.starts[row_of(block, i)], X.starts[row_of(block, i) + 1]):
                kernels.add(width, value_of(X, entry), factors + position_of(X, entry) * width, out + i * width)

    cdef void add_transposed(self, const Block* block, int width, const double* factors, double* out) noexcept nogil:
        """out += X[block]ᵀ factors"""
        cdef int64_t i, entry
        cdef const Lines* X = &self.lines
        if block.dense:
            add_matrix_product(True, False, X.length, width, block.count, block.dense, factors, out)
            return
        for i in range(block.count):
            for entry in range(X.starts[row_of(block, i)], X.starts[row_of(block, i) + 1]):
                kernels.add(width, value_of(X, entry), factors + i * width, out + position_of(X, entry) * width)

    cdef int add_gram(self, const double* weights, int stride, double* out) except -1 nogil:
        """Add Xᵀ diag(weights) X to the lower triangle of `out`, and anything to the upper. Weights have any sign."""
        cdef int64_t i, entry, first = 0
        cdef double work
        cdef const Lines* X = &self.lines
        cdef Block block = Block(0, 0, NULL, NULL)
        cdef GramUpdate update = GramUpdate(NULL, NULL, out, 0, X.length, stride)
        if X.position_type != DENSE:
            for i in range(X.count):
                for entry in range(X.starts[i], X.starts[i + 1]):
                    self.add_row(i, weights[i] * value_of(X, entry), out + position_of(X, entry) * stride)
                if i % 16 == 0:
                    poll()
            return 0
        self.scores.reset(self.room_to_load(GRAM_ROWS))
        while first < X.count:
            block.first, block.count = first, min(X.count - first, <int64_t>GRAM_ROWS)
            self.load(&block, self.scores.data)
            self.partial_sums.zeros(block.count * X.length)
            for i in range(block.count):
                self.add_row(first + i, weights[first + i], self.partial_sums.data + i * X.length)
            update.plain, update.weighted, update.count = <double*>block.dense, self.partial_sums.data, block.count
            work = blas_work(0.5 * block.count * X.length * X.length)
            run(update_panels, &update, share((X.length + PANEL - 1) // PANEL, work, self.threads))
            poll()
            first += block.count
        return 0


cdef struct GramUpdate:
    double* plain
    double* weighted
    double* out
    int count, length, stride


cdef void update_panels(void* job, Slice* slice) noexcept nogil:
    cdef GramUpdate* u = <GramUpdate*>job
    cdef int64_t k, top, panels = (u.length + PANEL - 1) // PANEL
    cdef int height, width
    cdef double one = 1
    for k in range(slice.first, slice.last):
        top = PANEL * (panels - 1 - k // 2 if k % 2 else k // 2)  # short and long panels in turn, to even the work
        height = min(u.length - top, <int64_t>PANEL)
        width = top + height
        dgemm(
            "N", "T", &width, &height, &u.count, &one, u.plain, &u.length, u.weighted + top, &u.length, &one,
            u.out + top * u.stride, &u.stride,
        )
