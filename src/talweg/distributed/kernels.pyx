"""The compiled core, for Python: its kernels on one block of rows, and its gap and its CG on sums over the blocks.

Scores and slopes have shape (width, rows). Only the multinomial loss has a width above 1. Callers see to the shapes.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, uint32_t

from talweg._core.algorithms.conjugate_gradient cimport ConjugateGradient, Operator
from talweg._core.engine.model cimport Model
from talweg._core.losses.loss cimport Loss
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.objectives.risk cimport BLOCK, Risk
from talweg._core.penalties.penalty cimport ModelPenalty, Part
from talweg._core.penalties.separable cimport ElasticNet, Piece
from talweg._core.runtime.native cimport Triangle, kernels, kernels_for


def has_straight_parts(Loss loss):
    return loss.has_straight_parts


def best_constant(Loss loss, double mean):
    return loss.best_constant(mean)


def expand_rows(Loss loss, const double[::1] y, const double[::1] weights, const double[:, ::1] scores, double damping):
    """The weighted sum of the losses, and each row's weighted slope and curvature; for classes, its probabilities."""
    cdef int64_t first, block, n = y.shape[0], width = scores.shape[0]
    slopes, curvatures = np.empty((width, n)), np.array(scores)
    cdef double[:, ::1] slope = slopes, curvature = curvatures, unused = np.empty((width + 1, n * (width > 1)))
    cdef double value = 0
    loss.shape.damping = damping
    with nogil:
        if width == 1:
            value = loss.expand(n, &y[0], &weights[0], &scores[0, 0], &slope[0, 0], &curvature[0, 0])
        for block in range((n + BLOCK - 1) // BLOCK if width > 1 else 0):
            first = block * BLOCK
            value += kernels.softmax_expand(
                min(n - first, <int64_t>BLOCK), width, n, &y[first], &weights[first], &curvature[0, first],
                &unused[0, first], &slope[0, first], &unused[width, first],
            )
    return value, slopes, curvatures


def gap_of_rows(
    Loss loss, const double[::1] y, const double[::1] weights, const double[:, ::1] scores, const double[:, ::1] slope,
    double scale,
):
    """The rows' share of the gap at the dual point `scale * slope`. For classes, `scores` are the probabilities."""
    cdef int64_t k, n = y.shape[0], width = scores.shape[0]
    cdef double total = 0
    with nogil:
        if width == 1:
            total = loss.formulas.gap(&loss.shape, n, &y[0], &weights[0], &scores[0, 0], &slope[0, 0], scale)
        for k in range(width if width > 1 else 0):
            total += kernels.softmax_gap(n, k, &y[0], &weights[0], &scores[k, 0], &slope[k, 0], scale)
    return total


def transposed_product(Matrix X, const double[:, ::1] vectors):
    """Xᵀ vectors, with a column for each."""
    product = np.empty((X.n_columns(), vectors.shape[1]))
    cdef double[:, ::1] out = product
    with nogil:
        X.multiply_lanes(True, vectors.shape[1], &vectors[0, 0], &out[0, 0])
    return product


def add_sparse_gram(Matrix X, const int32_t[::1] marks, int64_t count, const double[::1] weights, double[::1] table):
    """Add to the packed triangle of a column of ones and the columns marked 1 to `count`. X is sparse, by rows."""
    cdef const int64_t[::1] starts = np.arange(count + 2, dtype=np.int64).cumsum()
    cdef double[::1] room = np.empty(4 * (count + 1) + 16)
    cdef Triangle triangle = Triangle(&marks[0], &starts[0], 0, count, &table[0], &room[0])
    with nogil:
        kernels_for(&X.lines).gram_rows(&X.lines, 0, X.n_rows(), &weights[0], &triangle)
        table[0] += kernels.sum(X.n_rows(), &weights[0])


def deal_columns(const double[::1] values, const int32_t[::1] columns, const int64_t[::1] starts, uint32_t count):
    """Sort CSR entries by strip: column j becomes column j // count of strip j % count. Each strip has its starts."""
    cdef int64_t i, e, place, n = starts.shape[0] - 1
    cdef uint32_t strip
    result = np.empty(values.shape[0]), np.empty(values.shape[0], np.int32), np.zeros((count, n + 1), np.int64)
    cdef double[::1] new_values = result[0]
    cdef int32_t[::1] new_columns = result[1]
    cdef int64_t[:, ::1] cursors = result[2]
    with nogil:
        for i in range(n):
            for e in range(starts[i], starts[i + 1]):
                cursors[<uint32_t>columns[e] % count, i + 1] += 1
    new_starts = result[2].cumsum().reshape(count, n + 1)
    result[2][:] = new_starts
    with nogil:
        for i in range(n):
            for e in range(starts[i], starts[i + 1]):
                strip = <uint32_t>columns[e] % count
                place = cursors[strip, i]
                new_values[place], new_columns[place] = values[e], <uint32_t>columns[e] // count
                cursors[strip, i] = place + 1
    return result[0], result[1], new_starts


def pressures(ModelPenalty penalty, const double[::1] gradient):
    """Each gradient in units of the largest that leaves its coefficient at zero."""
    result = np.empty(gradient.shape[0])
    cdef double[::1] out = result
    penalty.pressures(Part(gradient.shape[0], NULL), NULL, &gradient[0], &out[0])
    return result


def face(ElasticNet penalty, const double[::1] coef, const double[::1] gradient):
    """The objective's least subgradient, and the ends of the smooth piece on which it sends each coefficient."""
    result = np.empty((3, coef.shape[0]))
    cdef double[:, ::1] out = result
    cdef int64_t j
    cdef Piece piece
    penalty.violations(Part(coef.shape[0], NULL), &coef[0], &gradient[0], &out[0, 0])
    for j in range(coef.shape[0]):
        piece = penalty.piece(j, coef[j])
        if out[0, j] != 0 and not piece.low < coef[j] < piece.high:
            piece = penalty.piece(j, nextafter(coef[j], -out[0, j] * INFINITY))
        out[1, j], out[2, j] = piece.low, piece.high
    return result


def penalty_change(ModelPenalty penalty, const double[::1] coef, const double[::1] step):
    return penalty.total_change(Part(coef.shape[0], NULL), &coef[0], &step[0], 1) if coef.shape[0] else 0.0


def ridges(ElasticNet penalty, int64_t size):
    """The penalty's curvature along each coefficient."""
    result = np.empty(size)
    cdef double[::1] out = result
    cdef int64_t j
    for j in range(size):
        out[j] = penalty.piece(j, 0).curvature
    return result


@cython.final
cdef class RemoteRisk(Risk):
    """What the engine's gap must know of rows that are elsewhere. `gap_at(scale)` is their share of it."""

    cdef object gap_at
    cdef double squares

    def __init__(self, Loss loss, bint has_intercept, value, null_value, total_curvature, squares, gap_at):
        Risk.__init__(self, loss, np.ones(1), np.ones(1), None, has_intercept, 1)
        self.value, self.null_value, self.total_curvature = value, null_value, total_curvature
        self.squares, self.gap_at = squares, gap_at

    cdef double gap(self, double scale) except? -1 nogil:
        with gil:
            return self.gap_at(scale)

    cdef double fixed_squares(self) noexcept nogil:
        return self.squares

    cdef double score_squares(self) noexcept nogil:
        return self.squares

    def relative_gap(
        self, ModelPenalty penalty, const int32_t[::1] numbers, const double[::1] coef, const double[::1] gradient,
        const double[::1] sums, const double[::1] squares, double lenience,
    ):
        """The arrays are of the coefficients with these numbers, or of all. No other may be non-zero, or want to be."""
        cdef int64_t size = coef.shape[0]
        cdef Model model = Model(self, Matrix(), True)
        model.penalty, model.size, model.lenience = penalty, size, lenience
        if numbers is not None:
            model.columns.assign(size, &numbers[0])
        model.coef.assign(size, &coef[0])
        model.gradient.assign(size, &gradient[0])
        model.sums.assign(size, &sums[0])
        model.squares.assign(size, &squares[0])
        return model.gap()


@cython.final
cdef class PythonOperator(Operator):
    cdef object multiply
    cdef int64_t size

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        with gil:
            self.multiply(np.asarray(<double[:self.size]><double*>vector), np.asarray(<double[:self.size]>out))
        return 0


def conjugate_gradient(multiply, const double[::1] right, const double[::1] scales, double reduction, int64_t limit):
    """The solution, whether it shrinks the residual as asked, and the iterations. `multiply(x, out)` keeps neither."""
    cdef PythonOperator matrix = PythonOperator()
    cdef ConjugateGradient solver = ConjugateGradient(1)
    matrix.multiply, matrix.size = multiply, right.shape[0]
    solver.residual.assign(matrix.size, &right[0])
    solver.scales.assign(matrix.size, &scales[0])
    solution = np.empty(matrix.size)
    cdef double[::1] out = solution
    cdef bint is_reached = solver.solve(matrix, &out[0], reduction, limit)
    return solution, is_reached, solver.iterations
