/* The leaf loops. They are built once for each instruction set and reached through a table. */
#ifndef TALWEG_KERNELS_H
#define TALWEG_KERNELS_H

#include <stdint.h>

#define TW_LANES 8 /* the doubles in the widest vector, and in a cache line */

typedef enum { TW_ONES, TW_FLOAT32, TW_FLOAT64, TW_VALUE_TYPES } tw_value_type;       /* ones are not stored */
typedef enum { TW_DENSE, TW_INT32, TW_INT64, TW_POSITION_TYPES } tw_position_type; /* nor are dense positions */

/* A matrix as `count` lines (its rows, or its columns) of the given length. Line k holds the entries
   starts[k] to starts[k + 1]. Positions may come in any order, but none twice in a line. */
typedef struct {
    const void *values, *positions;
    const int64_t *starts;
    int64_t count, length;
    tw_value_type value_type;
    tw_position_type position_type;
} tw_lines;

/* What `inspect` counts. */
enum { TW_NOT_FINITE, TW_NOT_ONE, TW_OUT_OF_RANGE, TW_OUT_OF_ORDER };

/* Some positions of a set of lines, on their way to becoming lines themselves. */
typedef struct {
    int64_t count;
    const int32_t *chosen;
    const uint8_t *is_chosen; /* for each position */
    const int32_t *rank;      /* for each chosen position, its place in `chosen` */
    uint64_t *hits;           /* a bit for each entry */
    void *values;             /* the destination */
    int32_t *positions;
} tw_transposition;

/* Sums of products of the marked positions of a set of lines. Marks count from 1, and 0 stands for a position that is
   1 in every line. The product of a and b <= a goes to table[starts[a] + b], unless a is `old` or less. */
typedef struct {
    const int32_t *marks;
    const int64_t *starts;
    int64_t old, width; /* the highest mark */
    double *table;
    double *room; /* for 4 (width + 1) numbers */
} tw_triangle;

/* Where a dense row or a piece of a column goes, times the roots of the weights, on its way into a matrix product. Each
   column's weighted sum, and that of its squares, are added up in double precision. */
typedef struct {
    void *values;
    int is_single;
    double *sums, *squares;
} tw_panel_line;

typedef struct {
    /* On line k. `weights` may be NULL in `dot`. */
    double (*dot)(const tw_lines *, int64_t k, const double *weights, const double *vector);
    double (*dot_fetching)(const tw_lines *, int64_t k, int64_t soon, const double *vector); /* line `soon` too */
    void (*add)(const tw_lines *, int64_t k, double factor, double *vector);
    void (*add_weighted)(const tw_lines *, int64_t k, double factor, const double *weights, double *vector);
    double (*square)(const tw_lines *, int64_t k);
    void (*moments)(const tw_lines *, int64_t k, const double *weights, double *sum, double *square);

    /* On the lines from `first` to `last`. All but the dots add to their output. */
    void (*dots_lanes)(const tw_lines *, int64_t first, int64_t last, int64_t lanes, const double *vectors, double *out);
    void (*combine_lanes)(const tw_lines *, int64_t first, int64_t last, int64_t lanes, const double *factors,
                          double *out);
    void (*dots)(const tw_lines *, int64_t first, int64_t last, const double *vector, double *out);
    void (*combine)(const tw_lines *, int64_t first, int64_t last, const double *factors, double *out);
    void (*combine_squares)(const tw_lines *, int64_t first, int64_t last, const double *factors, double *out);
    void (*combine_sizes)(const tw_lines *, int64_t first, int64_t last, const double *factors, double *out);
    void (*sizes)(const tw_lines *, int64_t first, int64_t last, const double *vector, double *out); /* of |x| */
    void (*combine_dots)(const tw_lines *, int64_t first, int64_t last, const double *weights, const double *vector,
                         double *out);
    void (*inspect)(const tw_lines *, int64_t first, int64_t last, double *findings);

    /* Compressed lines only. `seen` has a zero byte for each position, before and after. */
    int (*has_duplicates)(const tw_lines *, int64_t first, int64_t last, uint8_t *seen);
    /* Two passes over words of 64 entries: count the entries at each chosen position, then move them. */
    void (*count_hits)(const tw_lines *, int64_t first, int64_t last, const tw_transposition *, int64_t *counts);
    void (*move_hits)(const tw_lines *, int64_t first, int64_t last, const tw_transposition *, int64_t *cursors);
    /* Adds the weighted inner products of line k with the first `count` columns of a matrix with sorted `rows`. */
    void (*gram_line)(const tw_lines *, int64_t k, const double *weights, const tw_lines *rows, int64_t count,
                      double *out);
    int64_t (*count_marked)(const tw_lines *, int64_t k, const int32_t *marks);
    void (*gram_rows)(const tw_lines *, int64_t first, int64_t last, const double *weights, const tw_triangle *);

    /* Dense lines only. */
    void (*transpose)(const tw_lines *, int64_t first, int64_t last, const tw_transposition *);
    void (*scale_segment)(const tw_lines *, int64_t k, int64_t first, int64_t size, const double *scales, tw_panel_line);
    void (*scale_chosen)(const tw_lines *, int64_t k, int64_t count, const int32_t *chosen, double scale, tw_panel_line);
} tw_line_kernels;

/* The parameters of a loss. kernels/losses.inc says what they mean. */
typedef struct {
    double low, high, softness, dead_zone, margin, damping, classifies; /* piecewise */
    double power;                                                       /* Tweedie */
} tw_loss_shape;

typedef struct {
    /* The weighted sum of the losses at the scores z, with each row's weighted first and second derivative. */
    double (*expand)(const tw_loss_shape *, int64_t n, const double *y, const double *weights, const double *z,
                     double *slope, double *curvature);
    /* The weighted sum of the Fenchel-Young gaps at the dual values scale * slope / weight, or a bound on it. */
    double (*gap)(const tw_loss_shape *, int64_t n, const double *y, const double *weights, const double *z,
                  const double *slope, double scale);
    double (*slope)(const tw_loss_shape *, double y, double z);
    double (*derivatives)(const tw_loss_shape *, double y, double z, double *curvature); /* returns the slope */
} tw_loss_kernels;

/* The activation of a network. Its derivatives are taken from its values, a. */
typedef struct {
    void (*apply)(int64_t n, double *z);
    void (*chain)(int64_t n, const double *a, double *change); /* times the slope */
    /* Turns the tangent of `error` into that of slope * error, given the tangent of a. */
    void (*curve)(int64_t n, const double *a, const double *tangent, const double *error, double *out);
} tw_activation_kernels;

typedef struct {
    const tw_line_kernels *lines[TW_POSITION_TYPES][TW_VALUE_TYPES];
    tw_loss_kernels squared, logistic, piecewise, poisson, gamma, tweedie;
    tw_activation_kernels sigmoid, tanh, relu;
    double (*softmax_expand)(int64_t n, int64_t classes, int64_t stride, const double *y, const double *weights,
                             double *p, double *weighted, double *slope, double *curvature);
    double (*softmax_gap)(int64_t n, int64_t k, const double *y, const double *weights, const double *p,
                          const double *slope, double scale);
    void (*softmax_weigh)(int64_t n, int64_t classes, const double *p, const double *weights, double *change);
    const struct tw_step_kernels *steps; /* see steps.h */
    /* Turns TW_LANES products for each row into weight * (product + intercept - y). */
    void (*weigh_residuals)(int64_t n, const double *weights, const double *y, const double *intercepts, double *products);
    int64_t (*count_nonzero)(int64_t n, const double *x);
    int64_t (*compact)(int64_t n, double *x, int32_t *positions); /* moves non-zeros to the front, and counts them */
    double (*sum)(int64_t n, const double *x);
    double (*absolute_sum)(int64_t n, const double *x);
    double (*distance)(int64_t n, const double *x, const double *y); /* the sum of |x - y| */
    void (*shrink)(int64_t n, double threshold, double factor, double *x);
    double (*largest)(int64_t n, const double *x); /* in magnitude */
    double (*dot)(int64_t n, const double *x, const double *y);
    double (*weighted_square)(int64_t n, const double *weights, const double *x);
    void (*add)(int64_t n, double factor, const double *x, double *y);
    void (*dot_several)(int64_t n, int64_t count, const double *const *vectors, int64_t first, const double *x,
                        double *sums);
    void (*add_several)(int64_t n, int64_t count, const double *const *vectors, int64_t first, const double *factors,
                        double *y);
} tw_kernels;

/* The table for "baseline", "avx2" or "avx512", or NULL if this build or this processor lacks that set. */
const tw_kernels *tw_find_kernels(const char *name);

#endif
