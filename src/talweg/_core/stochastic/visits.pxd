cimport cython
from libc.stdint cimport int32_t, int64_t

from talweg._core.matrix.matrix cimport Matrix
from talweg._core.runtime.buffers cimport Doubles, Indices
from talweg._core.runtime.native cimport Kernels, Lines


cdef extern from "steps.h" nogil:
    ctypedef struct Scout "tw_scout":
        pass

    ctypedef struct Row "tw_row":
        int64_t size
        const int32_t* positions
        const double* values
        Scout* scout
        int64_t groups

    ctypedef struct Lazy "tw_lazy":
        double* columns
        bint is_scaled, is_cumulative
        double threshold, shift

    struct SagaColumn "tw_saga_column":
        double coef, gradient, step, age

    ctypedef struct SagaState "tw_saga":
        SagaColumn* columns
        double l1, l2, now

    ctypedef struct StepKernels "tw_step_kernels":
        void unpack(const Lines*, int64_t, int32_t*, double*, Row*) noexcept nogil
        double count_nonzero(const Row*) noexcept nogil
        double lazy_dot(const Lazy*, const Row*, double*) noexcept nogil
        void lazy_add(const Lazy*, const Row*, double) noexcept nogil
        double lazy_collect(const Lazy*, int64_t, bint, double*) noexcept nogil
        double lazy_rebase(Lazy*, int64_t, double, double, double, double) noexcept nogil
        double saga_dot(const SagaState*, const Row*) noexcept nogil
        void saga_step(const SagaState*, const Row*, double, double) noexcept nogil
        double pair_dot(const double*, double, const Row*) noexcept nogil
        void pair_add(double*, const Row*, double, double) noexcept nogil

    const StepKernels* steps_of "tw_steps"(const Kernels*)
    void start_scout "tw_scout_start"(Scout*, const Lines*, const int64_t*, int64_t, const double*, int)
    int64_t count_groups "tw_count_groups"(int64_t)


@cython.final
cdef class Rows:
    cdef Matrix matrix
    cdef const Lines* lines
    cdef Indices positions, merged_positions, slots
    cdef Doubles values, merged_values, centres
    cdef int64_t n_centred, work
    cdef Scout scout

    cdef int check(self, const int64_t[::1] order) except -1
    cdef int fetch(self, int64_t k, Row* row) except -1 nogil
    cdef int expect(self, const int64_t[::1] order, const double* columns, int width) except -1
    cdef int visit(self, int64_t k, Row* row) except -1 nogil
    cdef void centre(self, Row* row) noexcept nogil


cdef inline int64_t column_of(const Row* row, int64_t i) noexcept nogil:
    return row.positions[i] if row.positions else i
