cimport cython
from libc.stdint cimport int32_t, int64_t


cdef class Buffer:
    cdef char* memory
    cdef int64_t size, capacity, item_size

    cdef int resize(self, int64_t size, int64_t room=*) except -1 nogil
    cdef int reset(self, int64_t size) except -1 nogil
    cdef int zeros(self, int64_t size) except -1 nogil
    cdef int pad(self, int64_t size) except -1 nogil
    cdef int touch(self, int64_t first, int threads) except -1 nogil
    cdef int assign(self, int64_t size, const void* source) except -1 nogil
    cdef void swap(self, Buffer other) noexcept nogil
    cdef void moved(self) noexcept nogil


@cython.final
cdef class Doubles(Buffer):
    cdef double* data

    cdef int append(self, double value) except -1 nogil


@cython.final
cdef class Indices(Buffer):
    cdef int32_t* data

    cdef int append(self, int32_t value) except -1 nogil
    cdef int sort_by(self, const int32_t* keys, int64_t key_count) except -1 nogil


@cython.final
cdef class Offsets(Buffer):
    cdef int64_t* data

    cdef int append(self, int64_t value) except -1 nogil
