"""On a path, start from the line through the last two solutions. For the lasso it is exact while signs hold."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from talweg._core.penalties.separable cimport ElasticNet, Piece


@cython.final
cdef class Predictor:
    def __init__(self, WorkingSet working_set):
        self.working_set, self.model, self.earlier_coef = working_set, working_set.model, Doubles()

    cdef int advance(self, bint moves) except -1 nogil:
        """Call before each solve, with the new penalty in the model."""
        cdef int64_t k, size = self.model.size
        cdef double reach = 0, coef, step, strength = self.model.penalty.strength
        cdef Piece piece
        if moves and self.earlier_strength > self.strength > strength and self.model.has_dual():
            reach = (self.strength - strength) / (self.earlier_strength - self.strength)
        self.earlier_coef.pad(size)
        for k in range(size):
            coef = self.model.coef.data[k]
            if self.model.penalty.is_separable:
                piece = (<ElasticNet>self.model.penalty).piece(self.model.column(k), coef)
            else:
                piece = Piece(0, 0, -INFINITY if coef else 0, INFINITY if coef else 0)
            step = reach * (coef - self.earlier_coef.data[k])
            self.model.step.data[k] = min(max(step, piece.low - coef), piece.high - coef)
        self.earlier_coef.assign(size, self.model.coef.data)
        self.earlier_strength, self.strength = self.strength, strength
        if reach > 0 and size and self.working_set.newton.search_line(0, 0):
            self.working_set.is_current = False
        return 0
