"""H = Xᵀ diag(curvature) X, as coordinate descent needs it: one entry of H d at a time, while the step d changes.

Each form keeps a state that is linear in d, so states can be added and extrapolated along with their steps.
"""

cimport cython
from libc.math cimport fabs

from talweg._core.runtime.native cimport Slice, kernels, run, share


cdef class Hessian:
    cdef int64_t state_size(self) noexcept nogil:
        """The state of d = 0 is this many zeros."""

    cdef int64_t work(self, int64_t k) noexcept nogil:
        """Of one `product` and one `move`."""

    cdef double product(self, int64_t k, const double* state) noexcept nogil:
        """(H d)[k]"""

    cdef void move(self, int64_t k, double change, double* state) noexcept nogil:
        """d[k] += change"""

    cdef double square(self, const double* state) noexcept nogil:
        """dᵀ H d"""


cdef class ColumnHessian(Hessian):
    """The state is X d."""

    def __init__(self, Model model, Columns columns):
        self.model, self.columns, self.unmeasured, self.unmeasured_starts = model, columns, Indices(), Offsets()
        self.is_measured, self.sizes = Buffer(), Doubles()

    cdef int prepare(self, Indices active) except -1 nogil:
        """Bring the model's moments up to date for the active columns, which may be put in a better order."""
        cdef int64_t a, k, work = 0
        self.unmeasured.size = 0
        self.unmeasured_starts.zeros(1)
        self.is_measured.pad(self.model.size)
        for a in range(active.size):
            k = active.data[a]
            if not self.is_measured.memory[k]:
                self.is_measured.memory[k] = True
                work += self.work(k)
                self.unmeasured.append(k)
                self.unmeasured_starts.append(work)
        work *= self.model.risk.width
        return run(
            measure_columns, <void*>self,
            share(self.unmeasured.size, work, self.columns.threads, self.unmeasured_starts.data),
        )

    cdef int set_brakes(self, Indices active) except -1 nogil:
        cdef int64_t a, i, k
        cdef double total
        self.sizes.reset(self.model.risk.slope.size)
        for i in range(self.sizes.size):
            self.sizes.data[i] = self.model.braking * fabs(self.model.risk.slope.data[i])
        self.model.brakes.reset(self.model.size)
        for a in range(active.size):
            k = active.data[a]
            self.columns.moments(
                self.columns.line(k), self.sizes.data + self.columns.first_row(k), &total, self.model.brakes.data + k
            )
        return 0

    cdef void measure(self, int64_t k) noexcept nogil:
        self.columns.moments(k, self.model.curvature, self.model.sums.data + k, self.model.squares.data + k)

    cdef double gram_work(self, Gram gram, Indices active) except -1 nogil:
        return gram.work_to_cover(active.size, active.data)

    cdef int fill(self, Gram gram, Indices active, int64_t limit) except -1 nogil:
        """Extend a Gram matrix to the active columns. Return whether that could be done in `limit` entries."""
        return gram.cover(active.size, active.data, self.model.curvature, limit)

    cdef int64_t state_size(self) noexcept nogil:
        return self.model.risk.n

    cdef int64_t work(self, int64_t k) noexcept nogil:
        return UPDATE_WORK + self.columns.size_of(k) * (1 if self.columns.is_dense() else 2)

    cdef double product(self, int64_t k, const double* state) noexcept nogil:
        if self.model.risk.has_even_curvature:
            return self.model.curvature[0] * self.columns.dot(k, NULL, state)
        return self.columns.dot(k, self.model.curvature, state)

    cdef void move(self, int64_t k, double change, double* state) noexcept nogil:
        self.columns.add(k, change, state)

    cdef double square(self, const double* state) noexcept nogil:
        return kernels.weighted_square(self.model.risk.n, self.model.curvature, state)


cdef void measure_columns(void* job, Slice* slice) noexcept nogil:
    cdef int64_t i
    for i in range(slice.first, slice.last):
        (<ColumnHessian>job).measure((<ColumnHessian>job).unmeasured.data[i])


@cython.final
cdef class GramHessian(Hessian):
    """The state is d and Lᵀ d, where L is the strict lower triangle of H. Only one line of L is read for each entry."""

    def __init__(self, Model model, Gram gram):
        self.model, self.gram = model, gram

    cdef int64_t state_size(self) noexcept nogil:
        return 2 * self.gram.size()

    cdef int64_t work(self, int64_t k) noexcept nogil:
        return UPDATE_WORK + self.gram.work(self.gram.place(k))

    cdef double product(self, int64_t k, const double* state) noexcept nogil:
        cdef int64_t line = self.gram.place(k)
        return self.gram.dot(line, state) + self.model.squares.data[k] * state[line] + state[self.gram.size() + line]

    cdef void move(self, int64_t k, double change, double* state) noexcept nogil:
        cdef int64_t line = self.gram.place(k)
        state[line] += change
        self.gram.add(line, change, state + self.gram.size())

    cdef double square(self, const double* state) noexcept nogil:
        cdef int64_t line, size = self.gram.size()
        cdef double total = 2 * kernels.dot(size, state, state + size)
        for line in range(size):
            total += self.model.squares.data[self.gram.members.data[line]] * state[line] * state[line]
        return total
