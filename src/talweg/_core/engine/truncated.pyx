"""Newton steps for a smooth penalty by conjugate gradients, on X as it is stored."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t

from talweg._core.engine.model cimport Model, memory_limit
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.matrix.panels cimport panel_work, suits_single
from talweg._core.penalties.separable cimport ElasticNet, Piece
from talweg._core.runtime.buffers cimport Doubles
from talweg._core.runtime.native cimport DENSE, Slice, blas_work, kernels, poll, run, share

# Where the penalty outweighs the data, many eigenvalues equal its curvature. The full diagonal would scatter them.
cdef double DIAGONAL_SHARE = 0.3
cdef double SURE_ITERATIONS = 20
cdef int64_t CLOSE_ITERATIONS = 500


@cython.final
cdef class CentredHessian(Operator):
    cdef Model model
    cdef Doubles penalty_curvature, scores
    cdef const double* vector
    cdef double* out
    cdef double mean

    def __init__(self, Model model):
        self.model, self.penalty_curvature, self.scores = model, Doubles(), Doubles()

    cdef int apply(self, const double* vector, double* out) except -1 nogil:
        cdef int64_t size = self.model.size
        self.vector, self.out = vector, out
        if self.model.risk.width > 1:
            self.scores.reset(self.model.matrix.n_rows())
            self.model.matrix.multiply(vector, self.scores.data)
            self.model.risk.couple(self.scores.data)
            self.model.matrix.multiply_transposed(self.scores.data, out)
        else:
            self.model.matrix.multiply_gram(self.model.risk.curvature.data, vector, out)
            if self.model.risk.has_intercept:
                self.mean = kernels.dot(size, self.model.sums.data, vector) / self.model.risk.total_curvature
        return run(finish_product, <void*>self, share(size, size, self.model.risk.threads))


cdef void finish_product(void* job, Slice* slice) noexcept nogil:
    cdef const double* curvature = (<CentredHessian>job).penalty_curvature.data
    cdef const double* sums = (<CentredHessian>job).model.sums.data
    cdef const double* vector = (<CentredHessian>job).vector
    cdef double* out = (<CentredHessian>job).out
    cdef double mean = (<CentredHessian>job).mean
    cdef int64_t j
    for j in range(slice.first, slice.last):
        out[j] += curvature[j] * vector[j] - mean * sums[j]


@cython.final
cdef class TruncatedFinder(StepFinder):
    """Gives up once its iterations have cost as much as factoring the Hessian would."""

    def __init__(self, Model model):
        self.model, self.hessian, self.solver = model, CentredHessian(model), ConjugateGradient(model.risk.threads)
        factorings = 1 if model.risk.loss.is_quadratic else 4
        self.iterations_left = factorings * factoring_cost(model.matrix, model.risk.width) - SURE_ITERATIONS

    cdef int find(self, double reduction) except -1 nogil:
        cdef int64_t j, size = self.model.size
        cdef double diagonal, limit = min(self.iterations_left, 100.0 + 4 * min(size, self.model.risk.n))
        cdef Piece piece
        if limit < 1:
            self.has_given_up = True
            return False
        self.measure()
        for j in range(size):
            piece = (<ElasticNet>self.model.penalty).piece(j, self.model.coef.data[j])
            diagonal = piece.curvature + DIAGONAL_SHARE * self.model.variance(j)
            (<CentredHessian>self.hessian).penalty_curvature.data[j] = piece.curvature
            self.solver.residual.data[j] = -self.model.gradient.data[j] - piece.slope
            self.solver.scales.data[j] = 1 / diagonal if diagonal > 1e-300 else 0
            if j % 65536 == 0:
                poll()
        cdef bint reached = self.solver.solve(self.hessian, self.model.step.data, reduction, <int64_t>limit)
        self.iterations_left -= self.solver.iterations
        return reached

    cdef double find_hidden(self) except -1 nogil:
        """Write the Newton step of the coefficients that are free to move, under any penalty, and return its gain.

        Products with X resolve directions whose curvature is lost in the rounding of a Gram matrix.
        """
        cdef int64_t j, count = 0, size = self.model.size
        cdef double diagonal, progress
        cdef bint is_inside
        cdef Piece piece = Piece(0, 0, 0, 0)
        self.measure()
        cdef double* residual = self.solver.residual.data
        cdef double* step = self.model.step.data
        self.model.penalty.violations(self.model.members(), self.model.coef.data, self.model.gradient.data, residual)
        for j in range(size):
            if self.model.penalty.is_separable:
                piece = (<ElasticNet>self.model.penalty).piece(j, self.model.coef.data[j])
            is_inside = piece.low < self.model.coef.data[j] < piece.high
            residual[j] = -(self.model.gradient.data[j] + piece.slope if is_inside else residual[j])
            (<CentredHessian>self.hessian).penalty_curvature.data[j] = max(piece.curvature, 0.0)
            diagonal = max(piece.curvature, 0.0) + self.model.variance(j) if is_inside or residual[j] != 0 else 0
            self.solver.scales.data[j] = 1 / diagonal if diagonal > 1e-300 else 0
            count += diagonal > 0
        # Below the rounding of Xᵀ slope itself, dependent columns would seem to offer any gain.
        progress = kernels.weighted_square(size, self.solver.scales.data, residual) + 1e-300
        self.solver.solve(
            self.hessian, step, 16 * DBL_EPSILON * sqrt(2 * count * fabs(self.model.risk.value) / progress),
            min(20 + 4 * count, CLOSE_ITERATIONS),
        )
        if self.model.penalty.is_separable:  # keep within the limits
            kernels.add(size, 1, self.model.coef.data, step)
            self.model.penalty.confine(self.model.members(), step)
            kernels.add(size, -1, self.model.coef.data, step)
        return self.solver.decrease

    cdef int measure(self) except -1 nogil:
        self.model.follow_curvature()
        if not (self.is_measured and self.model.risk.loss.is_quadratic):
            self.model.matrix.column_moments(self.model.curvature, self.model.sums.data, self.model.squares.data)
            self.is_measured = True
        self.solver.residual.reset(self.model.size)
        self.solver.scales.reset(self.model.size)
        return (<CentredHessian>self.hessian).penalty_curvature.reset(self.model.size)


cdef double factoring_cost(Matrix matrix, int64_t width) noexcept:
    """In iterations of conjugate gradients."""
    cdef double p = matrix.n_columns(), entries = matrix.entries(), gram, iteration
    if p * p > memory_limit(matrix):
        return INFINITY
    if width > 1:
        gram, iteration = entries * width * p, entries * (2 + width / 2.0)
    elif matrix.lines.position_type == DENSE:
        gram, iteration = entries + panel_work(matrix.n_rows(), 0, p, suits_single(p)), entries
    else:
        gram, iteration = entries * (20 + entries / matrix.n_rows()), 2 * entries
    return (gram + 4 * p * p + blas_work(p * p * p / 5)) / (iteration + 4 * p + 10 * matrix.n_rows())
