/* The kernels of steps.h. */
#include <string.h>

#include "../steps.h"

#define EACH(size) for (int64_t i = 0; i < (size); i++)

/* Runs a statement that uses the column J of entry i, with one copy for each kind of row. */
#define BY_STORAGE(row, ...)                                       \
    do {                                                           \
        const int32_t *const positions = (row)->positions;         \
        if (positions) {                                           \
            enum { IS_DENSE = 0 };                                 \
            __VA_ARGS__;                                           \
        } else {                                                   \
            enum { IS_DENSE = 1 };                                 \
            __VA_ARGS__;                                           \
        }                                                          \
    } while (0)
#define J (IS_DENSE ? i : (int64_t)positions[i])

enum { STRETCH = 64 }; /* entries that are gathered side by side, so that the arithmetic on them vectorises */
#define STRETCHES(size) \
    for (int64_t first = 0, last; last = first + STRETCH < (size) ? first + STRETCH : (size), first < last; \
         first = last)
#define IN_STRETCH for (int64_t i = first, k = 0; i < last; i++, k++)

static inline double soft_threshold(double x, double threshold)
{
    const double above = x > -threshold ? x : -threshold;
    return x - (above < threshold ? above : threshold);
}

static inline double sum_of_eight(const double *x)
{
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]));
}

static void unpack(const tw_lines *lines, int64_t k, int32_t *restrict positions, double *restrict values, tw_row *row)
{
    const int64_t start = lines->starts[k], size = lines->starts[k + 1] - start;
    *row = (tw_row){size, lines->position_type == TW_DENSE ? NULL : positions, values, NULL, 0};
    if (lines->position_type == TW_INT32) row->positions = (const int32_t *)lines->positions + start;
    if (lines->position_type == TW_INT64)
        EACH(size) positions[i] = (int32_t)((const int64_t *)lines->positions)[start + i];
    if (lines->value_type == TW_FLOAT64) row->values = (const double *)lines->values + start;
    if (lines->value_type == TW_FLOAT32) EACH(size) values[i] = ((const float *)lines->values)[start + i];
    if (lines->value_type == TW_ONES) EACH(size) values[i] = 1;
}

static double count_nonzero(const tw_row *row)
{
    int64_t count = 0;
    EACH(row->size) count += row->values[i] != 0;
    return (double)count;
}

/* A dot calls this at every eighth entry, and `catch_up` after the last. It keeps `width` numbers for each column. */
static ALWAYS_INLINE void look_ahead(tw_row *row, int64_t entry, int width)
{
    if (entry % TW_GROUP == 0 && row->groups > 0) row->groups--, tw_scout_advance(row->scout, width);
}

static ALWAYS_INLINE void catch_up(tw_row *row, int width)
{
    for (; row->groups > 0; row->groups--) tw_scout_advance(row->scout, width);
}

/* The arguments in capitals are constants. */
static ALWAYS_INLINE double lazy_dot_as(tw_lazy lazy, tw_row row, double *reach, int IS_DENSE, int WIDTH, int HAS_L1)
{
    const int32_t *positions = row.positions;
    double totals[8] = {0}, squares[8] = {0}, total = 0, square = 0;
#define TERM(total, square, x, mass, stiffness)                                 \
    const double scaled = WIDTH == 2 ? (x) / ((stiffness) + lazy.shift) : (x);  \
    total += scaled * (HAS_L1 ? soft_threshold(mass, lazy.threshold) : (mass)); \
    square += scaled * (x)
    int64_t done = 0;
    for (; done + 8 <= row.size; done += 8) {
        double masses[8], stiffnesses[8];
        look_ahead(&row, done, WIDTH);
        for (int l = 0; l < 8; l++) {
            const int64_t i = done + l;
            masses[l] = lazy.columns[WIDTH * J], stiffnesses[l] = lazy.columns[WIDTH * J + WIDTH - 1];
        }
#pragma omp simd
        for (int l = 0; l < 8; l++) { TERM(totals[l], squares[l], row.values[done + l], masses[l], stiffnesses[l]); }
    }
    for (int64_t i = done; i < row.size; i++) {
        TERM(total, square, row.values[i], lazy.columns[WIDTH * J], lazy.columns[WIDTH * J + WIDTH - 1]);
    }
#undef TERM
    const double unit = WIDTH == 2 ? 1 : 1 / lazy.shift;
    *reach = unit * (square + sum_of_eight(squares));
    total = unit * (total + sum_of_eight(totals));
    catch_up(&row, WIDTH);
    return total;
}

static double lazy_dot(const tw_lazy *lazy, const tw_row *row, double *reach)
{
    if (lazy->is_scaled) BY_STORAGE(row, return lazy_dot_as(*lazy, *row, reach, IS_DENSE, 2, 1));
    if (lazy->threshold > 0) BY_STORAGE(row, return lazy_dot_as(*lazy, *row, reach, IS_DENSE, 1, 1));
    BY_STORAGE(row, return lazy_dot_as(*lazy, *row, reach, IS_DENSE, 1, 0));
}

/* A mass within the threshold stands for zero, so it moves to the edge from which the change takes it outwards. */
static inline double add_to_mass(double mass, double change, double threshold)
{
    const double moved = soft_threshold(mass, threshold) + change;
    return moved + copysign(threshold, moved);
}

static ALWAYS_INLINE void lazy_add_as(tw_lazy lazy, tw_row row, double factor, int IS_DENSE, int WIDTH)
{
    const int32_t *positions = row.positions;
    double *restrict columns = lazy.columns;
    if (lazy.threshold == 0 || lazy.is_cumulative) {
#pragma GCC unroll 4
        EACH(row.size) columns[WIDTH * J] += factor * row.values[i];
        return;
    }
#pragma omp simd /* no column comes twice */
    EACH(row.size) columns[WIDTH * J] = add_to_mass(columns[WIDTH * J], factor * row.values[i], lazy.threshold);
}

static void lazy_add(const tw_lazy *lazy, const tw_row *row, double factor)
{
    if (lazy->is_scaled) BY_STORAGE(row, lazy_add_as(*lazy, *row, factor, IS_DENSE, 2));
    else BY_STORAGE(row, lazy_add_as(*lazy, *row, factor, IS_DENSE, 1));
}

static ALWAYS_INLINE double coef_of(tw_lazy lazy, int64_t j, int WIDTH)
{
    const double excess = soft_threshold(lazy.columns[WIDTH * j], lazy.threshold);
    return WIDTH == 2 ? excess / (lazy.columns[2 * j + 1] + lazy.shift) : excess * (1 / lazy.shift);
}

static ALWAYS_INLINE double lazy_collect_as(tw_lazy lazy, int64_t count, double *restrict sums, int ADDS, int WIDTH)
{
    double total = 0;
#pragma omp simd reduction(+ : total)
    EACH(count) {
        const double coef = coef_of(lazy, i, WIDTH);
        sums[i] = ADDS ? sums[i] + coef : coef;
        total += coef;
    }
    return total;
}

static double lazy_collect(const tw_lazy *lazy, int64_t count, int adds, double *sums)
{
    if (lazy->is_scaled)
        return adds ? lazy_collect_as(*lazy, count, sums, 1, 2) : lazy_collect_as(*lazy, count, sums, 0, 2);
    return adds ? lazy_collect_as(*lazy, count, sums, 1, 1) : lazy_collect_as(*lazy, count, sums, 0, 1);
}

static ALWAYS_INLINE double lazy_rebase_as(tw_lazy lazy, int64_t count, double shift, double kept, double l1, double l2,
                                           int WIDTH)
{
    double penalty = 0;
#pragma omp simd reduction(+ : penalty)
    EACH(count) {
        const double stiffness = WIDTH == 2 ? lazy.columns[2 * i + 1] : 0;
        const double mass = lazy.columns[WIDTH * i], coef = coef_of(lazy, i, WIDTH);
        const double sunk = fabs(mass) <= lazy.threshold ? mass : copysign(lazy.threshold, mass);
        penalty += l1 * fabs(coef) + l2 / 2 * coef * coef;
        lazy.columns[WIDTH * i] = coef * (stiffness + shift) + kept * sunk;
    }
    return penalty;
}

static double lazy_rebase(tw_lazy *lazy, int64_t count, double shift, double kept, double l1, double l2)
{
    const tw_lazy old = *lazy;
    lazy->threshold *= kept, lazy->shift = shift;
    if (old.is_scaled) return lazy_rebase_as(old, count, shift, kept, l1, l2, 2);
    return lazy_rebase_as(old, count, shift, kept, l1, l2, 1);
}

/* step (1 + r + ... + r^(steps - 1)) for r = 1 - step l2 > 0: how far a unit gradient moves a coefficient. */
static inline double travel(double step, double l2, double steps)
{
    const double decay = step * l2, rate = -simd_log1p(-decay), x = steps * rate;
    const double series = 1 - x * (1. / 2 - x * (1. / 6 - x * (1. / 24 - x * (1. / 120 - x * (1. / 720)))));
    const double lost = x < 0.01 ? x * series : 1 - simd_exp(-x);
    return decay < 1e-100 ? steps * step : lost * (1 / l2);
}

/* For a coefficient that reaches zero on its way, and is pushed on through it. */
static double cross_zero(double coef, double gradient, double step, double l1, double l2, double steps)
{
    const double pull = gradient + copysign(l1, coef) + l2 * coef, distance = coef / pull;
    const double needed = step * l2 < 1e-100 ? distance / step : log1p(-distance * l2) / log1p(-step * l2);
    const double before = fmax(fmin(floor(needed), steps - 1), 0);
    coef -= travel(step, l2, before) * pull;
    coef = soft_threshold(coef - step * (gradient + l2 * coef), step * l1);
    return coef - travel(step, l2, steps - before - 1) * (soft_threshold(gradient, l1) + l2 * coef);
}

static double saga_dot(const tw_saga *saga, const tw_row *given)
{
    enum { SAGA_WIDTH = sizeof(struct tw_saga_column) / sizeof(double) };
    tw_row copy = *given, *const row = &copy;
    const tw_saga state = *saga;
    const double l1 = state.l1, l2 = state.l2, *x = row->values;
    double total = 0;
    if (x && !row->positions) { /* dense rows leave nothing behind */
        SUM_WITH(total, row->size, 8, x[i] * state.columns[i].coef, look_ahead(row, done, SAGA_WIDTH));
        catch_up(row, SAGA_WIDTH);
        return total;
    }
    STRETCHES(row->size) {
        struct tw_saga_column near[STRETCH];
        double moved[STRETCH], crossings = 0;
        const int64_t size = last - first, padded = (size + 7) & -8;
        BY_STORAGE(row, IN_STRETCH {
            look_ahead(row, i, SAGA_WIDTH);
            near[k] = state.columns[J];
        });
        for (int64_t k = size; k < padded; k++) near[k] = (struct tw_saga_column){0};
        if (l2 == 0) EACH(padded) moved[i] = near[i].step * (state.now - near[i].age);
        else EACH(padded) moved[i] = travel(near[i].step, l2, state.now - near[i].age);
#pragma omp simd reduction(+ : crossings)
        EACH(padded) { /* as long as the sign holds, the steps add up to one long one */
            const double coef = near[i].coef, gradient = near[i].gradient;
            const double side = copysign(1, coef != 0 ? coef : -gradient);
            const double end = coef - moved[i] * (gradient + side * l1 + l2 * coef);
            const int flips = (end * side < 0) & (l1 > 0), goes_on = flips & (fabs(gradient) > l1);
            moved[i] = goes_on ? NAN : flips ? 0 : end;
            crossings += goes_on ? 1 : 0;
        }
        if (crossings > 0) EACH(size)
            if (isnan(moved[i]))
                moved[i] = cross_zero(near[i].coef, near[i].gradient, near[i].step, l1, l2, state.now - near[i].age);
        BY_STORAGE(row, IN_STRETCH state.columns[J].coef = moved[k]);
        if (x) SUM(total, size, 8, x[first + i] * moved[i]);
    }
    catch_up(row, SAGA_WIDTH);
    return total;
}

static void saga_step(const tw_saga *saga, const tw_row *row, double correction, double change)
{
    const tw_saga state = *saga;
    const double *x = row->values;
    BY_STORAGE(row, EACH(row->size) {
        struct tw_saga_column *column = state.columns + J;
        const double gradient = column->gradient + correction * x[i] + state.l2 * column->coef;
        column->coef = soft_threshold(column->coef - column->step * gradient, column->step * state.l1);
        column->gradient += change * x[i];
        column->age = state.now + 1;
    });
}

static ALWAYS_INLINE double pair_dot_as(const double *pairs, double drift, tw_row row, int IS_DENSE)
{
    const int32_t *positions = row.positions;
    double totals[4][2] = {{0}};
    int64_t done = 0;
#define ADD_PAIR(total)   \
    _Pragma("omp simd") for (int half = 0; half < 2; half++) total[half] += row.values[i] * pairs[2 * J + half]
    for (; done + 8 <= row.size; done += 8) {
        look_ahead(&row, done, 2);
#pragma GCC unroll 8
        for (int l = 0; l < 8; l++) {
            const int64_t i = done + l;
            ADD_PAIR(totals[l % 4]);
        }
    }
    for (int64_t i = done; i < row.size; i++) { ADD_PAIR(totals[0]); }
#undef ADD_PAIR
    catch_up(&row, 2);
    double total = 0;
    for (int l = 0; l < 4; l++) total += totals[l][0] - drift * totals[l][1];
    return total;
}

static double pair_dot(const double *pairs, double drift, const tw_row *row)
{
    BY_STORAGE(row, return pair_dot_as(pairs, drift, *row, IS_DENSE));
}

static void pair_add(double *restrict pairs, const tw_row *row, double to_first, double to_second)
{
    const double *x = row->values;
    const int64_t size = row->size;
    BY_STORAGE(row, EACH(size) {
        double *pair = pairs + 2 * J;
        const double first = pair[0] + to_first * x[i], second = pair[1] + to_second * x[i];
        pair[0] = first;
        pair[1] = second;
    });
}

static const tw_step_kernels step_kernels = {
    unpack, count_nonzero, lazy_dot, lazy_add, lazy_collect, lazy_rebase, saga_dot, saga_step, pair_dot, pair_add,
};

#undef EACH
#undef BY_STORAGE
#undef J
#undef STRETCHES
#undef IN_STRETCH
