/* The loops of the stochastic methods. Each costs the entries of one row, since penalties are applied lazily. */
#ifndef TALWEG_STEPS_H
#define TALWEG_STEPS_H

#include "scout.h"

typedef struct {
    int64_t size;
    const int32_t *positions; /* NULL if dense */
    const double *values;
    tw_scout *scout;
    int64_t groups; /* by which a dot moves the scout on */
} tw_row;

/* Proximal gradient steps on all coefficients at once. Coefficient j is

       soft_threshold(mass[j], threshold) / (stiffness[j] + shift),

   so an l1 penalty only raises `threshold`, and an l2 penalty only raises `shift`. */
typedef struct {
    double *columns; /* for each, its mass and then, if `is_scaled`, its stiffness, which is otherwise 0 */
    int is_scaled;
    int is_cumulative; /* a mass may sink into the threshold, and must climb out again, as in dual averaging */
    double threshold, shift;
} tw_lazy;

/* For SAGA and AdaGrad. Each step sets coef to soft_threshold(coef - step (gradient + l2 coef), step l1). Of the `now`
   steps so far, a column has taken `age`. */
typedef struct {
    struct tw_saga_column {
        double coef, gradient, step, age;
    } *columns;
    double l1, l2, now;
} tw_saga;

typedef struct tw_step_kernels {
    /* Writes row k as doubles and 32-bit positions, unless it is stored so. */
    void (*unpack)(const tw_lines *, int64_t k, int32_t *positions, double *values, tw_row *);
    double (*count_nonzero)(const tw_row *);

    /* The row times the coefficients. `reach` gets the sum of x^2 / (stiffness + shift). */
    double (*lazy_dot)(const tw_lazy *, const tw_row *, double *reach);
    void (*lazy_add)(const tw_lazy *, const tw_row *, double factor);
    /* Adds the first `count` coefficients to `sums`, or only writes them there. Returns their total. */
    double (*lazy_collect)(const tw_lazy *, int64_t count, int adds, double *sums);
    /* Sets the shift and scales the threshold by `kept`, but keeps the coefficients. Returns their penalty. */
    double (*lazy_rebase)(tw_lazy *, int64_t count, double shift, double kept, double l1, double l2);

    /* Brings the row's columns up to date. Without values, that is all it does. */
    double (*saga_dot)(const tw_saga *, const tw_row *);
    /* One step, with `correction` times the row added to the gradient. Then adds `change` times the row for good. */
    void (*saga_step)(const tw_saga *, const tw_row *, double correction, double change);

    /* With one step size and no l1 penalty no ages are needed: a column is a pair, and its coefficient is in
       proportion to first - drift * second. */
    double (*pair_dot)(const double *pairs, double drift, const tw_row *);
    void (*pair_add)(double *pairs, const tw_row *, double to_first, double to_second);
} tw_step_kernels;

#define tw_steps(kernels) ((kernels)->steps)

#endif
