"""A fully connected network: its risk, the gradient by backpropagation, and exact Hessian products (Pearlmutter 1994).

Each block of rows goes forwards and back while it is in cache, so memory does not grow with the number of rows.
x holds, layer by layer, the weights (inputs by outputs, in C order) and then the biases, if there are any.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

import numpy as np

from talweg._core.losses.loss cimport Loss
from talweg._core.matrix.matrix cimport Matrix
from talweg._core.matrix.rows cimport Block, View, add_matrix_product, row_of
from talweg._core.objectives.objective cimport Objective
from talweg._core.runtime.buffers cimport Doubles, Offsets
from talweg._core.runtime.native cimport ActivationKernels, Slice, Split, blas_work, kernels, poll, run, share

cdef enum Task:
    PREDICT
    VALUE
    GRADIENT
    HESSIAN_PRODUCT


cdef struct Workspace:
    # One thread's memory. A tangent is the derivative along the vector of a Hessian product.
    Block block
    double* outputs  # of every layer, one after another
    double* tangents
    double* error  # the derivative of the loss in a layer's outputs
    double* error_tangent
    double* next_error  # the same for the layer below
    double* next_error_tangent
    double* inputs
    double* sums


@cython.final
cdef class Network(Objective):
    """X is stored by rows or has one column. y has a row for each of X's; y and the weights may be None to predict."""

    cdef View X
    cdef Loss loss
    cdef ActivationKernels activation
    cdef const double[:, ::1] y
    cdef const double[::1] weights
    cdef double alpha, work  # for one row, forwards
    cdef bint has_biases
    cdef int depth, block_size
    cdef int64_t widest
    cdef Offsets widths, starts, units  # by layer: its inputs; where its parameters and its outputs begin
    cdef Doubles room, partial_sums, axis
    # The pass that is under way.
    cdef Task task
    cdef const double* x
    cdef const double* vector
    cdef double* out
    cdef const int64_t* rows
    cdef int64_t count, chunk, room_for_part

    def __init__(
        self, Matrix X, y, weights, Loss loss, widths, str activation, bint has_biases, double alpha, int threads
    ):
        self.X, self.y, self.weights, self.loss = View(X, threads), y, weights, loss
        self.has_biases, self.alpha, self.threads = has_biases, alpha, threads if loss.is_native else 1
        self.n_rows, self.depth, self.widest = X.n_rows(), len(widths) - 1, max(widths[1:])
        self.has_hessian = self.has_hessian_product = loss.is_smooth
        self.activation = kernels.relu if activation == "relu" else kernels.tanh if activation == "tanh" else (
            kernels.sigmoid
        )
        self.widths, self.starts, self.units = Offsets(), Offsets(), Offsets()
        self.room, self.partial_sums, self.axis = Doubles(), Doubles(), Doubles()
        for layer, width in enumerate(widths):
            self.size += (widths[layer - 1] + has_biases) * width if layer else 0
            self.widths.append(width)
            self.starts.append(self.size)
            self.units.append(sum(widths[1 : layer + 1]))
        products = <double>X.entries() / self.n_rows * widths[1] + self.size - self.starts.data[1]
        self.work = blas_work(products) + self.units.data[self.depth] + loss.work
        self.block_size = int(min(max(2e7 / self.work, 8), 256 if products > 2e4 else 128))  # soon done, for Ctrl-C

    cdef double sweep(
        self, Task task, const double* x, int64_t count, const int64_t* rows, double* out
    ) except? -1 nogil:
        """Do the task on `count` rows, which are all of them if there is no list, and return their loss."""
        cdef double totals[4]
        cdef int64_t part, index
        cdef double work = count * self.work * (7 if task == HESSIAN_PRODUCT else 3 if task == GRADIENT else 1)
        cdef int threads = <int>min(<double>self.threads, 1 + work / self.size)  # each must earn its copy of the sums
        self.chunk = min((count + threads - 1) // threads, <int64_t>self.block_size)
        cdef Split split = share((count + self.chunk - 1) // self.chunk, work, threads)
        self.task, self.x, self.count, self.rows, self.out = task, x, count, rows, out
        self.room_for_part = self.chunk * (2 * self.units.data[self.depth] + 4 * self.widest)
        self.room_for_part += self.X.room_to_load(self.chunk) + 16  # so that no two parts share a cache line
        self.room.reset(split.parts * self.room_for_part)
        self.partial_sums.zeros((split.parts - 1) * self.size if task >= GRADIENT else 0)
        if task >= GRADIENT:
            memset(out, 0, self.size * sizeof(double))
        if self.loss.is_native:
            run(sweep_blocks, <void*>self, split, totals)
        else:  # it may raise
            totals[0] = 0
            for index in range(split.count):
                totals[0] += self.visit(0, index)
        for part in range(split.parts - 1 if task >= GRADIENT else 0):
            kernels.add(self.size, 1, self.partial_sums.data + part * self.size, out)
        return totals[0]

    cdef double visit(self, int part, int64_t index) except? -1 nogil:
        cdef Workspace w
        cdef int64_t first = index * self.chunk, outputs = self.widths.data[self.depth]
        w.block = Block(first, min(self.chunk, self.count - first), self.rows, NULL)
        w.outputs = self.room.data + part * self.room_for_part
        w.tangents = w.outputs + self.chunk * self.units.data[self.depth]
        w.error = w.tangents + self.chunk * self.units.data[self.depth]
        w.error_tangent = w.error + self.chunk * self.widest
        w.next_error = w.error_tangent + self.chunk * self.widest
        w.next_error_tangent = w.next_error + self.chunk * self.widest
        w.inputs = w.next_error_tangent + self.chunk * self.widest
        w.sums = self.partial_sums.data + (part - 1) * self.size if part else self.out
        self.X.load(&w.block, w.inputs)
        self.forward(&w)
        if self.task == PREDICT:
            memcpy(
                self.out + first * outputs, self.of(w.outputs, self.depth - 1), w.block.count * outputs * sizeof(double)
            )
            return 0
        cdef double value = self.expand_loss(&w)
        if self.task >= GRADIENT:
            self.backward(&w)
        return value

    cdef inline double* of(self, double* layers, int layer) noexcept nogil:
        return layers + self.chunk * self.units.data[layer]

    cdef inline int64_t weight_count(self, int layer) noexcept nogil:
        return self.widths.data[layer] * self.widths.data[layer + 1]

    cdef void forward(self, Workspace* w) noexcept nogil:
        cdef int layer
        cdef int64_t size
        cdef double* output
        cdef double* tangent
        for layer in range(self.depth):
            size = w.block.count * self.widths.data[layer + 1]
            output, tangent = self.of(w.outputs, layer), self.of(w.tangents, layer)
            self.apply_layer(w, layer, self.x, output)
            if layer < self.depth - 1:
                self.activation.apply(size, output)
            if self.task == HESSIAN_PRODUCT:
                self.apply_layer(w, layer, self.vector, tangent)
                if layer:
                    self.add_product(w, layer, w.tangents, self.x, tangent)
                if layer < self.depth - 1:
                    self.activation.chain(size, output, tangent)

    cdef void apply_layer(self, Workspace* w, int layer, const double* parameters, double* out) noexcept nogil:
        """out = the layer's inputs times the weights, plus the biases."""
        cdef int64_t i, width = self.widths.data[layer + 1]
        if self.has_biases:
            for i in range(w.block.count):
                memcpy(out + i * width, parameters + self.starts.data[layer + 1] - width, width * sizeof(double))
        else:
            memset(out, 0, w.block.count * width * sizeof(double))
        if layer:
            self.add_product(w, layer, w.outputs, parameters, out)
        else:
            self.X.add_product(&w.block, width, parameters, out)

    cdef void add_product(
        self, Workspace* w, int layer, double* layers, const double* parameters, double* out
    ) noexcept nogil:
        add_matrix_product(
            False, False, w.block.count, self.widths.data[layer + 1], self.widths.data[layer],
            self.of(layers, layer - 1), parameters + self.starts.data[layer], out,
        )

    cdef double expand_loss(self, Workspace* w) except? -1 nogil:
        """Set the last layer's error and its tangent. The targets and weights borrow the next layer's room."""
        cdef int64_t i, k, outputs = self.widths.data[self.depth], size = w.block.count * outputs
        cdef double scale = <double>self.n_rows / self.count
        cdef const double* tangent = self.of(w.tangents, self.depth - 1)
        for i in range(w.block.count):
            for k in range(outputs):
                w.next_error[i * outputs + k] = self.y[row_of(&w.block, i), k]
                w.next_error_tangent[i * outputs + k] = scale * self.weights[row_of(&w.block, i)]
        cdef double value = self.loss.expand(
            size, w.next_error, w.next_error_tangent, self.of(w.outputs, self.depth - 1), w.error, w.error_tangent
        )
        for i in range(size if self.task == HESSIAN_PRODUCT else 0):
            w.error_tangent[i] *= tangent[i]
        return value

    cdef void backward(self, Workspace* w) noexcept nogil:
        cdef int layer
        cdef int64_t i, width, size
        cdef bint is_second_order = self.task == HESSIAN_PRODUCT
        cdef double* signal
        cdef double* below
        for layer in reversed(range(self.depth)):
            width, signal = self.widths.data[layer + 1], w.error_tangent if is_second_order else w.error
            for i in range(w.block.count if self.has_biases else 0):
                kernels.add(width, 1, signal + i * width, w.sums + self.starts.data[layer + 1] - width)
            if layer == 0:
                self.X.add_transposed(&w.block, width, signal, w.sums)
                return
            size, below = w.block.count * self.widths.data[layer], self.of(w.outputs, layer - 1)
            self.add_correlation(w, layer, below, signal)
            memset(w.next_error, 0, size * sizeof(double))
            self.send_back(w, layer, w.error, self.x, w.next_error)
            if is_second_order:
                self.add_correlation(w, layer, self.of(w.tangents, layer - 1), w.error)
                memset(w.next_error_tangent, 0, size * sizeof(double))
                self.send_back(w, layer, w.error_tangent, self.x, w.next_error_tangent)
                self.send_back(w, layer, w.error, self.vector, w.next_error_tangent)
                self.activation.curve(size, below, self.of(w.tangents, layer - 1), w.next_error, w.next_error_tangent)
            self.activation.chain(size, below, w.next_error)
            w.error, w.next_error = w.next_error, w.error
            w.error_tangent, w.next_error_tangent = w.next_error_tangent, w.error_tangent

    cdef void add_correlation(self, Workspace* w, int layer, const double* inputs, const double* error) noexcept nogil:
        add_matrix_product(
            True, False, self.widths.data[layer], self.widths.data[layer + 1], w.block.count, inputs, error,
            w.sums + self.starts.data[layer],
        )

    cdef void send_back(
        self, Workspace* w, int layer, const double* error, const double* parameters, double* out
    ) noexcept nogil:
        add_matrix_product(
            False, True, w.block.count, self.widths.data[layer], self.widths.data[layer + 1], error,
            parameters + self.starts.data[layer], out,
        )

    cdef double l2_term(self, const double* x, double* gradient) noexcept nogil:
        """alpha |weights|² / 2. Adds its gradient, unless that is NULL."""
        cdef int layer
        cdef int64_t start
        cdef double total = 0
        for layer in range(self.depth if self.alpha else 0):
            start = self.starts.data[layer]
            total += kernels.dot(self.weight_count(layer), x + start, x + start)
            if gradient:
                kernels.add(self.weight_count(layer), self.alpha, x + start, gradient + start)
        return self.alpha / 2 * total

    cdef double value(self, const double* x) except? -1 nogil:
        return self.sweep(VALUE, x, self.n_rows, NULL, NULL) + self.l2_term(x, NULL)

    cdef double evaluate(self, const double* x, double* gradient) except? -1 nogil:
        return self.batch(x, self.n_rows, NULL, gradient)

    cdef int gradient(self, const double* x, double* out) except -1 nogil:
        self.evaluate(x, out)
        return 0

    cdef double batch(self, const double* x, int64_t count, const int64_t* rows, double* gradient) except? -1 nogil:
        cdef double value = self.sweep(GRADIENT, x, count, rows, gradient)
        return value + self.l2_term(x, gradient)

    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil:
        self.vector = vector
        self.sweep(HESSIAN_PRODUCT, x, self.n_rows, NULL, out)
        self.l2_term(vector, out)
        return 0

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        cdef int64_t j
        for j in range(self.size):
            self.axis.zeros(self.size)
            self.axis.data[j] = 1
            self.hessian_product(x, self.axis.data, out + j * self.size)
            poll()
        return 0

    def predict(self, const double[::1] x):
        self.check_size(x.shape[0])
        predictions = np.empty((self.n_rows, self.widths.data[self.depth]))
        cdef double[:, ::1] out = predictions
        with nogil:
            self.sweep(PREDICT, &x[0], self.n_rows, NULL, &out[0, 0])
        return predictions


cdef void sweep_blocks(void* network, Slice* slice) noexcept nogil:
    cdef int64_t index
    for index in range(slice.first, slice.last):
        slice.sums[0] += (<Network>network).visit(slice.part, index)
