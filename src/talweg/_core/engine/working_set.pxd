cimport cython
from libc.stdint cimport int32_t, int64_t

from talweg._core.engine.condenser cimport Condenser
from talweg._core.engine.model cimport Model
from talweg._core.engine.newton cimport Newton
from talweg._core.matrix.columns cimport Columns
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.runtime.buffers cimport Buffer, Doubles, Indices


@cython.final
cdef class WorkingSet:
    cdef Matrix X
    cdef Columns columns
    cdef Model model
    cdef Newton newton
    cdef Condenser condenser
    cdef Doubles gradient  # over all of X
    cdef bint is_current
    cdef Buffer is_member
    cdef Indices candidates, grades
    cdef Doubles pressures
    cdef int64_t violators

    cdef int minimize(self, double goal) except -1 nogil
    cdef double gap(self) except -1 nogil
    cdef int differentiate(self, bint even_without_outsiders=*) except -1 nogil
    cdef int find_outsiders(self, double least=*) except -1 nogil
    cdef int list_outsiders(self) except -1 nogil
    cdef int64_t room(self) noexcept nogil
    cdef int admit(self, int64_t count) except -1 nogil
    cdef int admit_candidates(self) except -1 nogil
    cdef int admit_all(self) except -1 nogil
    cdef int enrol(self, int64_t count, const int32_t* columns) except -1 nogil

    cdef inline bint has_outsiders(self) noexcept nogil:
        return self.model.size < self.X.n_columns()
