/* All the kernels for one instruction set, in the table that the build names TW_TABLE. */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

#include "../kernels.h"
#include "elementary.h"
#include "loops.h"

#include "activations.inc"
#include "losses.inc"
#include "softmax.inc"
#include "steps.inc"
#include "vectors.inc"

static int64_t line_of_entry(const tw_lines *lines, int64_t entry)
{
    int64_t low = 0, high = lines->count - 1;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (lines->starts[middle + 1] <= entry) low = middle + 1;
        else high = middle;
    }
    return low;
}

#define STORAGE(f) dense_##f
#include "value_types.inc"

#define position_t int32_t
#define STORAGE(f) int32_##f
#include "value_types.inc"

#define position_t int64_t
#define STORAGE(f) int64_##f
#include "value_types.inc"

const tw_kernels TW_TABLE = {
    .lines = {
        [TW_DENSE] = {NULL, &dense_float32_kernels, &dense_float64_kernels},
        [TW_INT32] = {&int32_ones_kernels, &int32_float32_kernels, &int32_float64_kernels},
        [TW_INT64] = {&int64_ones_kernels, &int64_float32_kernels, &int64_float64_kernels},
    },
    .squared = LOSS_KERNELS(squared),
    .logistic = LOSS_KERNELS(logistic),
    .piecewise = LOSS_KERNELS(piecewise),
    .poisson = LOSS_KERNELS(poisson),
    .gamma = LOSS_KERNELS(gamma),
    .tweedie = LOSS_KERNELS(tweedie),
    .sigmoid = ACTIVATION_KERNELS(sigmoid),
    .tanh = ACTIVATION_KERNELS(tanh),
    .relu = ACTIVATION_KERNELS(relu),
    .softmax_expand = softmax_expand,
    .softmax_gap = softmax_gap,
    .softmax_weigh = softmax_weigh,
    .steps = &step_kernels,
    .weigh_residuals = weigh_residuals,
    .count_nonzero = vector_count_nonzero,
    .compact = vector_compact,
    .sum = vector_sum,
    .absolute_sum = vector_absolute_sum,
    .distance = vector_distance,
    .shrink = vector_shrink,
    .largest = vector_largest,
    .dot = vector_dot,
    .weighted_square = vector_weighted_square,
    .add = vector_add,
    .dot_several = vector_dot_several,
    .add_several = vector_add_several,
};
