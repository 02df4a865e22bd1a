"""Block coordinate descent, for a penalty that ties coefficients together.

A block takes a proximal gradient step in the metric of its columns' variances, so their units do not matter. The
metric is stiffened until it bounds the curvature along the step, which for orthogonal columns it does at once.
"""

cimport cython

from talweg._core.engine.model cimport Model
from talweg._core.penalties.penalty cimport BlockPenalty, Part
from talweg._core.runtime.native cimport poll


@cython.final
cdef class BlockDescent(Descent):
    def __init__(self, Model model):
        Descent.__init__(self, model)
        self.blocks, self.stiffness = Indices(), Doubles()
        self.gradients, self.metric, self.proposal = Doubles(), Doubles(), Doubles()

    cdef int begin(self) except -1 nogil:
        cdef int64_t a, size = self.active.size
        self.blocks.reset(size)
        for a in range(size):
            self.blocks.data[a] = (<BlockPenalty>self.model.penalty).block_of(self.model.column(self.active.data[a]))
        self.active.sort_by(self.blocks.data, (<BlockPenalty>self.model.penalty).blocks)
        Descent.begin(self)
        self.stiffness.reset(size)
        for a in range(size):
            self.blocks.data[a] = (<BlockPenalty>self.model.penalty).block_of(self.columns.data[a])
            self.stiffness.data[a] = 1
        self.gradients.reset(size)
        self.metric.reset(size)
        return self.proposal.reset(size)

    cdef double sweep(self) except -1 nogil:
        cdef int64_t first = 0, last
        cdef double moved = 0
        self.other.assign(self.iterate.size, self.iterate.data)
        for last in range(1, self.active.size + 1):
            if last == self.active.size or self.blocks.data[last] != self.blocks.data[first]:
                moved += self.update_block(first, last - first)
                first = last
        self.value = self.evaluate(self.iterate.data)
        return moved

    cdef double update_block(self, int64_t first, int64_t size) except -1 nogil:
        cdef Part block = Part(size, self.columns.data + first)
        cdef double* gradients = self.gradients.data
        cdef double* metric = self.metric.data
        cdef double* proposal = self.proposal.data
        cdef const double* old = self.other.data + first  # the block's steps before this sweep
        cdef double moved, curved, change
        cdef int64_t c
        for c in range(size):
            gradients[c] = self.gradient(first + c, self.state())
        while True:
            for c in range(size):
                metric[c] = self.variances.data[first + c]
            (<BlockPenalty>self.model.penalty).adapt_metric(block, metric)
            for c in range(size):
                metric[c] *= self.stiffness.data[first]
                proposal[c] = self.origin.data[first + c] + old[c] - (gradients[c] / metric[c] if metric[c] else 0)
            (<BlockPenalty>self.model.penalty).block_prox(block, metric, proposal)
            moved = curved = 0
            for c in range(size):
                if proposal[c] != self.coef(first + c):
                    self.move(first + c, proposal[c], self.iterate.data, self.state())
            for c in range(size):
                change = self.iterate.data[first + c] - old[c]
                moved += metric[c] * change * change
                if change != 0 and self.stiffness.data[first] < size:  # which bounds any curvature
                    curved += change * (self.gradient(first + c, self.state()) - gradients[c])
            poll()
            if not curved > 1.2 * moved:
                return moved * self.stiffness.data[first]
            self.stiffness.data[first] = min(self.stiffness.data[first] * curved / moved, <double>size)

    cdef double confine(self, int64_t a, double coef) noexcept nogil:
        return coef if self.coef(a) != 0 else 0
