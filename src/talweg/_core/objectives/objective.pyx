"""What the methods of `minimize` ask of a function, and the adapter for one that is written in Python.

An objective serves one run, so it may keep what it has worked out about its *current point*: the x of the latest
`value`, `evaluate` or `end_line`. A subclass sets `size` and `threads`, and writes `value` and `gradient`. The other
groups of methods are optional, and are called only if their flag is set. A value may be infinite or NaN. Outputs are
overwritten, never added to, and pointers are good only for the call unless a method says otherwise.
"""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.ref cimport Py_REFCNT
from libc.math cimport NAN, isfinite
from libc.string cimport memcpy

import numpy as np

from talweg._checks import as_floats

MAX_DENSE = 10_000  # variables, for a square matrix


cdef class Objective:
    def __cinit__(self):
        self.threads = 1

    cdef double value(self, const double* x) except? -1 nogil:
        """f(x). Makes x the current point."""
        raise NotImplementedError

    cdef int gradient(self, const double* x, double* out) except -1 nogil:
        """The gradient, or any subgradient, at x, which is the current point."""
        raise NotImplementedError

    cdef double evaluate(self, const double* x, double* gradient) except? -1 nogil:
        """Both at once. Override it if one pass is cheaper than two."""
        cdef double value = self.value(x)
        if isfinite(value):
            self.gradient(x, gradient)
        return value

    cdef int gradient_at(self, const double* x, double* out) except -1 nogil:
        """The gradient at any x, for differences of gradients. NaN in the first entry if there is none."""
        if not isfinite(self.evaluate(x, out)):
            out[0] = NAN
        return 0

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        """With `has_hessian`: all size² entries at x, the current point, whose gradient has been taken."""
        raise NotImplementedError

    cdef int fix_hessian(self, const double* x) except -1 nogil:
        """With `has_hessian_product`: get ready for products at x, the current point, whose gradient has been taken."""
        return 0

    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil:
        """The Hessian at x times a vector. The current point has not moved since `fix_hessian(x)`."""
        raise NotImplementedError

    cdef int begin_line(self, const double* x, const double* direction) except -1 nogil:
        """With `has_line`: get ready for cheap trials from x, the current point. Both pointers last until the end."""
        raise NotImplementedError

    cdef double along_line(self, double step, double* slope) except? -1 nogil:
        """f(x + step direction), and its derivative in the step. The current point stays where it is."""
        raise NotImplementedError

    cdef int end_line(self, double step, const double* x) except -1 nogil:
        """Make x, the point of the latest `along_line(step)`, the current one. A search that fails does not call it."""
        raise NotImplementedError

    cdef double batch(self, const double* x, int64_t count, const int64_t* rows, double* gradient) except? -1 nogil:
        """With `n_rows`: estimates of f and its gradient from some rows, whose mean over all single rows is exact.

        Afterwards there is no current point.
        """
        raise NotImplementedError

    def value_at(self, const double[::1] x):
        cdef double value
        self.check_size(x.shape[0])
        with nogil:
            value = self.value(&x[0])
        return value

    def evaluate_at(self, const double[::1] x):
        """The value and the gradient, which is NaN where the value is not finite."""
        cdef double value
        self.check_size(x.shape[0])
        gradient = np.full(self.size, np.nan)
        cdef double[::1] out = gradient
        with nogil:
            value = self.evaluate(&x[0], &out[0])
        return value, gradient

    def batch_at(self, const double[::1] x, const int64_t[::1] rows):
        """The value and the gradient on some rows, which the caller has checked."""
        cdef double value
        self.check_size(x.shape[0])
        gradient = np.empty(self.size)
        cdef double[::1] out = gradient
        with nogil:
            value = self.batch(&x[0], rows.shape[0], &rows[0], &out[0])
        return value, gradient

    def hessian_at(self, const double[::1] x):
        if self.size > MAX_DENSE:
            raise ValueError(f"The limit for a Hessian is {MAX_DENSE} variables, not {self.size}; use hessian_product")
        self.evaluate_at(x)
        hessian = np.empty((self.size, self.size))
        cdef double[:, ::1] out = hessian
        with nogil:
            self.hessian(&x[0], &out[0, 0])
        return hessian

    def hessian_product_at(self, const double[::1] x, const double[::1] vector):
        self.check_size(vector.shape[0])
        _, product = self.evaluate_at(x)
        cdef double[::1] out = product
        with nogil:
            self.fix_hessian(&x[0])
            self.hessian_product(&x[0], &vector[0], &out[0])
        return product

    def check_size(self, size):
        if size != self.size:
            raise ValueError(f"The objective takes {self.size} variables, not {size}")


cdef object ndarray = np.ndarray, empty = np.empty, float64 = np.dtype(np.float64)


cdef int transfer(array, double* memory, int64_t size, bint into_array) except -1:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | (PyBUF_WRITABLE if into_array else 0))
    if into_array:
        memcpy(view.buf, memory, size * sizeof(double))
    else:
        memcpy(memory, view.buf, size * sizeof(double))
    PyBuffer_Release(&view)
    return 0


cdef object as_numbers(result, str name):
    if type(result) is ndarray and result.dtype is float64:
        return result
    if result is None:
        raise ValueError(f"{name} is None; is a return statement missing?")
    try:
        return as_floats(np.asarray(result), name)
    except TypeError as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error


@cython.final
cdef class PythonObjective(Objective):
    """`fun`, `jac`, `hess`, `hessp` and `args` as in SciPy. Each call gets a copy of x, to keep or to change."""

    cdef object fun, jac, hess, hessp
    cdef tuple args, shape
    cdef object spare  # the last copy of x
    cdef object current_gradient, current_hessian
    cdef readonly int64_t calls  # of `fun`

    def __init__(self, fun, jac, hess, hessp, tuple args, tuple shape, int threads):
        self.fun, self.jac, self.hess, self.hessp, self.args, self.shape = fun, jac, hess, hessp, args, shape
        self.spare = empty(shape)
        self.size, self.threads = self.spare.size, threads
        self.is_stateless, self.has_hessian = True, hess is not None
        self.has_hessian_product = hess is not None or hessp is not None

    cdef object copy_of(self, const double* x):
        # Fresh memory costs more than the copy does, so the last array serves again if nobody else holds it.
        array = self.spare
        if Py_REFCNT(array) > 2 or array.shape != self.shape or array.dtype is not float64 or not array.flags.carray:
            array = self.spare = empty(self.shape)
        transfer(array, <double*>x, self.size, True)
        return array

    cdef int read_vector(self, result, str name, double* out) except -1:
        array = as_numbers(result, name)
        shape = array.shape
        if shape != self.shape and shape != (self.size,) and array.squeeze().shape != empty(self.shape).squeeze().shape:
            raise ValueError(f"{name} has shape {shape}, but x has shape {self.shape}")
        return transfer(array if array.flags.c_contiguous else array.copy(), out, self.size, False)

    cdef double value(self, const double* x) except? -1 nogil:
        with gil:
            self.calls += 1
            self.current_gradient = None
            result = self.fun(self.copy_of(x), *self.args)
            if self.jac is True:
                if not isinstance(result, (tuple, list)) or len(result) != 2:
                    raise ValueError("With jac=True, fun must return a pair: the value and the gradient")
                result, self.current_gradient = result
            if isinstance(result, float):
                return result
            if isinstance(result, tuple):
                raise ValueError("fun must return one number, not a tuple; set jac=True if it holds the gradient")
            result = as_numbers(result, "The value of fun")
            if result.size != 1:
                raise ValueError(f"fun must return one number, not an array of shape {result.shape}")
            return result.item()

    cdef int gradient(self, const double* x, double* out) except -1 nogil:
        with gil:
            result = self.current_gradient if self.jac is True else self.jac(self.copy_of(x), *self.args)
            return self.read_vector(result, "The gradient", out)

    cdef int gradient_at(self, const double* x, double* out) except -1 nogil:
        cdef bint needs_value
        with gil:
            needs_value = self.jac is True
        return Objective.gradient_at(self, x, out) if needs_value else self.gradient(x, out)

    cdef object call_hess(self, const double* x):
        """A square array, a sparse matrix or a linear operator."""
        result = self.hess(self.copy_of(x), *self.args)
        if not (hasattr(result, "toarray") or hasattr(result, "matvec")):
            result = as_numbers(result, "The Hessian")
            if result.shape == self.shape + self.shape or result.size == self.size == 1:
                result = result.reshape(self.size, self.size)
        if result.shape != (self.size, self.size):
            raise ValueError(f"The Hessian has shape {result.shape}, but should have {(self.size, self.size)}")
        return result

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        with gil:
            result = self.call_hess(x)
            if type(result) is not ndarray:
                result = result.toarray() if hasattr(result, "toarray") else result @ np.eye(self.size)
            return transfer(np.ascontiguousarray(as_numbers(result, "The Hessian")), out, self.size * self.size, False)

    cdef int fix_hessian(self, const double* x) except -1 nogil:
        with gil:
            if self.hessp is None:
                self.current_hessian = self.call_hess(x)
        return 0

    cdef int hessian_product(self, const double* x, const double* vector, double* out) except -1 nogil:
        with gil:
            array = empty(self.shape)
            transfer(array, <double*>vector, self.size, True)
            if self.hessp is None:
                result = self.current_hessian @ array.reshape(-1)
            else:
                result = self.hessp(self.copy_of(x), array, *self.args)
            return self.read_vector(result, "The Hessian product", out)
