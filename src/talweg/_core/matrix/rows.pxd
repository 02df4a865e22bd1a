cimport cython
from libc.stdint cimport int64_t

from talweg._core.matrix.matrix cimport Matrix


cdef struct Block:
    # Rows of a matrix: `count` of them from `first` on, or from that place in the list `rows` if there is one.
    int64_t first
    int count
    const int64_t* rows
    const double* dense  # their entries, once `load` has found or packed them; NULL if the matrix is sparse


@cython.final
cdef class View(Matrix):
    cdef Matrix owner

    cdef double row_dot(self, int64_t row, const double* vector) noexcept nogil
    cdef void add_row(self, int64_t row, double factor, double* vector) noexcept nogil
    cdef int64_t room_to_load(self, int count) noexcept nogil
    cdef void load(self, Block* block, double* room) noexcept nogil
    cdef void add_product(self, const Block* block, int width, const double* factors, double* out) noexcept nogil
    cdef void add_transposed(self, const Block* block, int width, const double* factors, double* out) noexcept nogil
    cdef int add_gram(self, const double* weights, int stride, double* out) except -1 nogil


cdef void add_matrix_product(
    bint flip_a, bint flip_b, int rows, int columns, int depth, const double* a, const double* b, double* out
) noexcept nogil


cdef inline int64_t row_of(const Block* block, int64_t i) noexcept nogil:
    return block.rows[block.first + i] if block.rows else block.first + i
