from libc.stdint cimport int64_t


cdef class Objective:
    cdef readonly int64_t size
    cdef readonly int64_t n_rows  # 0 unless it is a mean over rows, and has `batch`
    cdef readonly int threads
    cdef readonly bint has_hessian, has_hessian_product, has_line
    cdef bint is_stateless  # it needs no current point for `gradient_at` or for the Hessian
    cdef double gradient_error  # the length of the error in the latest gradient, if that was an estimate

    cdef double value(self, const double* x) except? -1 nogil
    cdef int gradient(self, const double* x, double* out) except -1 nogil
    cdef double evaluate(self, const double* x, double* gradient) except? -1 nogil
    cdef int gradient_at(self, const double* x, double* out) except -1 nogil

    cdef int hessian(self, const double* x, double* out) except -1 nogil
    cdef int fix_hessian(self, const double* x) except -1 nogil
    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil

    cdef int begin_line(self, const double* x, const double* direction) except -1 nogil
    cdef double along_line(self, double step, double* slope) except? -1 nogil
    cdef int end_line(self, double step, const double* x) except -1 nogil

    cdef double batch(self, const double* x, int64_t count, const int64_t* rows, double* gradient) except? -1 nogil
