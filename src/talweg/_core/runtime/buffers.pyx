"""Arrays that grow without the GIL and are freed with their owner. Growing one moves its `data`."""

cimport cython
from libc.string cimport memcpy, memset

from talweg._core.runtime.native cimport Slice, allocate, poll, release, run, share

cdef int64_t PAGE = 4096
cdef int64_t STRETCH = 1 << 23  # bytes written between looks for Ctrl-C, since fresh pages can be slow to come


cdef void touch_pages(void* memory, Slice* slice) noexcept nogil:
    cdef int64_t page
    for page in range(slice.first, slice.last):
        (<char*>memory)[page * PAGE] = 0


cdef int fill(char* memory, const char* source, int64_t size) except -1 nogil:
    """With zeros, if there is no source."""
    cdef int64_t done = 0
    while done < size:
        if done:
            poll()
        if source:
            memcpy(memory + done, source + done, min(size - done, STRETCH))
        else:
            memset(memory + done, 0, min(size - done, STRETCH))
        done += STRETCH
    return 0


cdef class Buffer:
    """Bytes. The subclasses add a typed pointer."""

    def __cinit__(self):
        self.item_size = 1

    def __dealloc__(self):
        release(self.memory)

    cdef int resize(self, int64_t size, int64_t room=0) except -1 nogil:
        """Keep the contents, and leave new items unset. If they must move, leave them `room` to grow to."""
        cdef char* larger
        if size > self.capacity or self.memory == NULL:
            # The spare room costs only address space until it is written.
            room = max(room, size + size // 2 + 8)
            larger = <char*>allocate(room * self.item_size)
            if self.size:
                memcpy(larger, self.memory, self.size * self.item_size)
            release(self.memory)
            self.memory, self.capacity = larger, room
            self.moved()
        self.size = size
        return 0

    cdef int reset(self, int64_t size) except -1 nogil:
        """Leave every item unset."""
        self.size = 0
        return self.resize(size)

    cdef int zeros(self, int64_t size) except -1 nogil:
        self.size = 0
        return self.pad(size)

    cdef int pad(self, int64_t size) except -1 nogil:
        """Keep the contents, and make new items zero."""
        cdef int64_t kept = min(self.size, size) * self.item_size
        self.resize(size)
        return fill(self.memory + kept, NULL, size * self.item_size - kept)

    cdef int touch(self, int64_t first, int threads) except -1 nogil:
        """Map the pages of the unset items from `first` on, for a loop that will write all over them at once."""
        cdef int64_t pages = (self.size - first) * self.item_size // PAGE
        return run(touch_pages, self.memory + first * self.item_size, share(pages, 2000.0 * pages, threads))

    cdef int assign(self, int64_t size, const void* source) except -1 nogil:
        self.reset(size)
        return fill(self.memory, <const char*>source, size * self.item_size)

    cdef void swap(self, Buffer other) noexcept nogil:
        self.memory, other.memory = other.memory, self.memory
        self.size, other.size = other.size, self.size
        self.capacity, other.capacity = other.capacity, self.capacity
        self.moved()
        other.moved()

    cdef void moved(self) noexcept nogil:
        pass


@cython.final
cdef class Doubles(Buffer):
    def __cinit__(self):
        self.item_size = sizeof(double)

    cdef void moved(self) noexcept nogil:
        self.data = <double*>self.memory

    cdef int append(self, double value) except -1 nogil:
        self.resize(self.size + 1)
        self.data[self.size - 1] = value
        return 0


@cython.final
cdef class Indices(Buffer):
    def __cinit__(self):
        self.item_size = sizeof(int32_t)

    cdef void moved(self) noexcept nogil:
        self.data = <int32_t*>self.memory

    cdef int append(self, int32_t value) except -1 nogil:
        self.resize(self.size + 1)
        self.data[self.size - 1] = value
        return 0

    cdef int sort_by(self, const int32_t* keys, int64_t key_count) except -1 nogil:
        """A stable counting sort, by a key from 0 to `key_count` - 1 for each item."""
        cdef int32_t* items = <int32_t*>allocate((self.size + key_count + 1) * sizeof(int32_t))
        cdef int32_t* starts = items + self.size
        cdef int64_t i
        memset(starts, 0, (key_count + 1) * sizeof(int32_t))
        for i in range(self.size):
            items[i] = self.data[i]
            starts[keys[i] + 1] += 1
        for i in range(key_count):
            starts[i + 1] += starts[i]
        for i in range(self.size):
            self.data[starts[keys[i]]] = items[i]
            starts[keys[i]] += 1
        release(items)
        return 0


@cython.final
cdef class Offsets(Buffer):
    def __cinit__(self):
        self.item_size = sizeof(int64_t)

    cdef void moved(self) noexcept nogil:
        self.data = <int64_t*>self.memory

    cdef int append(self, int64_t value) except -1 nogil:
        self.resize(self.size + 1)
        self.data[self.size - 1] = value
        return 0
