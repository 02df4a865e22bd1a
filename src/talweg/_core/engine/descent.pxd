from libc.stdint cimport int64_t

from talweg._core.algorithms.anderson cimport Anderson
from talweg._core.engine.hessian cimport Hessian
from talweg._core.engine.model cimport Model
from talweg._core.runtime.buffers cimport Doubles, Indices, Offsets


cdef class Descent:
    cdef Model model
    cdef Anderson anderson
    cdef void* hessian
    cdef Indices active, columns  # their places in the model, and their numbers in X
    cdef Offsets starts  # the running total of their work
    cdef Doubles origin, variances, brakes
    cdef Doubles iterate, other, private_states
    cdef int64_t state_size
    cdef int64_t first  # of the columns in this round
    cdef int parts
    cdef Doubles moves  # of each column in the last sweep, as `sweep` sums them
    cdef Indices laggards
    cdef int64_t repeats, sweeps
    cdef double value, work, caution

    cdef int begin(self) except -1 nogil
    cdef int use(self, Hessian hessian) except -1 nogil
    cdef double sweep(self) except -1 nogil
    cdef int accelerate(self) except -1 nogil
    cdef int jump(self, const double* coef) except -1 nogil
    cdef double curvature(self, const double* state) noexcept nogil
    cdef double gradient(self, int64_t a, const double* state) noexcept nogil

    cdef double sweep_round(self, int64_t last, int parts) except -1 nogil
    cdef int choose_laggards(self, double moved) except -1 nogil
    cdef double update(self, int64_t a, double* state) noexcept nogil
    cdef double* state_of(self, int64_t part) noexcept nogil
    cdef double sweep_part(self, double* state, int64_t first, int64_t last) noexcept nogil
    cdef void merge(self, int64_t first, int64_t last) noexcept nogil
    cdef void move(self, int64_t a, double coef, double* steps, double* state) noexcept nogil
    cdef double confine(self, int64_t a, double coef) noexcept nogil
    cdef double evaluate(self, const double* iterate) except? -1 nogil
    cdef int restart_acceleration(self) except -1 nogil

    cdef inline double coef(self, int64_t a) noexcept nogil:
        return self.origin.data[a] + self.iterate.data[a]

    cdef inline double* state(self) noexcept nogil:
        return self.iterate.data + self.active.size
