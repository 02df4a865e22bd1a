/* Every loop over a matrix, written once. Included for each storage type, with these defined:
   NAME(f), which names a function, and value_t and position_t for what is stored. */

#ifdef value_t
#define VALUE(entry) ((double)((const value_t *)lines->values)[entry])
#define STORED(value) (value)
#else
#define VALUE(entry) 1.0
#define STORED(value) 1.0
#endif

/* Entry i of the line that begins at `start`. */
#define X(i) VALUE(start + (i))
#ifdef position_t
#define AT(i) (((const position_t *)lines->positions)[start + (i)])
#define LANES 4
#else
#define AT(i) (i)
#define LANES VECTOR_LANES
#endif

/* Amid reads at random, the processor does not fetch a stream of entries early enough by itself. */
#if defined(position_t) && defined(value_t)
#define STREAM(i) (PREFETCH(&AT((i) + 512)), PREFETCH((const value_t *)lines->values + start + (i) + 512))
#elif defined(position_t)
#define STREAM(i) PREFETCH(&AT((i) + 512))
#else
#define STREAM(i) ((void)0)
#endif
#define LINE(k) const int64_t start = lines->starts[k], size = lines->starts[(k) + 1] - start

static inline double NAME(dot)(const tw_lines *lines, int64_t k, const double *weights, const double *vector)
{
    LINE(k);
    double total = 0;
    if (weights) SUM_WITH(total, size, LANES, X(i) * weights[AT(i)] * vector[AT(i)], STREAM(done));
    else SUM_WITH(total, size, LANES, X(i) * vector[AT(i)], STREAM(done));
    return total;
}

/* For lines visited in an order that the processor cannot foresee. */
static double NAME(dot_fetching)(const tw_lines *lines, int64_t k, int64_t soon, const double *vector)
{
    const int64_t first = lines->starts[soon], end = lines->starts[soon + 1];
    const int64_t last = end < first + 512 ? end : first + 512; /* by when the processor follows by itself */
#ifdef position_t
    for (int64_t i = first; i < last; i += 64 / sizeof(position_t)) PREFETCH((const position_t *)lines->positions + i);
#endif
#ifdef value_t
    for (int64_t i = first; i < last; i += 64 / sizeof(value_t)) PREFETCH((const value_t *)lines->values + i);
#endif
    LINE(k);
    double total = 0;
    SUM(total, size, LANES, X(i) * vector[AT(i)]);
    return total;
}

static inline void NAME(add)(const tw_lines *lines, int64_t k, double factor, double *restrict vector)
{
    LINE(k);
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; i++) vector[AT(i)] += factor * X(i);
}

static void NAME(add_weighted)(const tw_lines *lines, int64_t k, double factor, const double *weights,
                               double *restrict vector)
{
    LINE(k);
    for (int64_t i = 0; i < size; i++) vector[AT(i)] += factor * X(i) * weights[AT(i)];
}

static double NAME(square)(const tw_lines *lines, int64_t k)
{
    LINE(k);
    double total = 0;
#ifdef value_t
    SUM(total, size, VECTOR_LANES, X(i) * X(i));
#else
    total = (double)size;
#endif
    return total;
}

static void NAME(moments)(const tw_lines *lines, int64_t k, const double *weights, double *sum, double *square)
{
    LINE(k);
    double squares = 0;
    *sum = NAME(dot)(lines, k, NULL, weights);
#if defined(value_t)
    SUM(squares, size, LANES, X(i) * weights[AT(i)] * X(i));
#else
    (void)size;
    squares = *sum;
#endif
    *square = squares;
}

/* `dot` and `add` for a pass over many lines. When the vector outgrows the cache, they ask for its entries early. */
#ifdef position_t
#define AHEAD 64
#define LOOKS_AHEAD (lines->length > CACHED_LENGTH && start + size + AHEAD <= lines->starts[lines->count])
#else
#define AHEAD 0
#define LOOKS_AHEAD 0
#endif

static inline double NAME(dot_ahead)(const tw_lines *lines, int64_t k, const double *vector)
{
    LINE(k);
    double total = 0;
    if (!LOOKS_AHEAD) return NAME(dot)(lines, k, NULL, vector);
    SUM_WITH(total, size, LANES, (PREFETCH(vector + AT(i + AHEAD)), X(i) * vector[AT(i)]), STREAM(done));
    return total;
}

static inline void NAME(add_ahead)(const tw_lines *lines, int64_t k, double factor, double *restrict vector)
{
    LINE(k);
    int64_t done = 0;
#ifdef position_t
    const int looks_ahead = LOOKS_AHEAD;
    for (; done + 4 <= size; done += 4) {
        STREAM(done);
#pragma GCC unroll 4
        for (int64_t i = done; i < done + 4; i++) {
            if (looks_ahead) PREFETCH(vector + AT(i + AHEAD));
            vector[AT(i)] += factor * X(i);
        }
    }
#endif
    for (int64_t i = done; i < size; i++) vector[AT(i)] += factor * X(i);
}

#ifdef position_t
#include "compressed.inc"
#else
#include "dense.inc"
#endif

static void NAME(dots)(const tw_lines *lines, int64_t first, int64_t last, const double *vector, double *restrict out)
{
#ifndef position_t
    for (; first + 4 <= last; first += 4) NAME(four_dots)(lines, first, vector, out + first);
#endif
    for (int64_t k = first; k < last; k++) out[k] = NAME(dot_ahead)(lines, k, vector);
}

static void NAME(combine)(const tw_lines *lines, int64_t first, int64_t last, const double *factors, double *out)
{
#ifndef position_t
    int64_t four[4], count = 0;
    for (int64_t k = first; k < last; k++) {
        four[count] = k;
        count += factors[k] != 0;
        if (count < 4) continue;
        const double by[4] = {factors[four[0]], factors[four[1]], factors[four[2]], factors[k]};
        NAME(four_adds)(lines, four, by, out);
        first = k + 1, count = 0;
    }
#endif
    for (int64_t k = first; k < last; k++)
        if (factors[k] != 0) NAME(add_ahead)(lines, k, factors[k], out);
}

static void NAME(combine_squares)(const tw_lines *lines, int64_t first, int64_t last, const double *factors,
                                  double *restrict out)
{
    for (int64_t k = first; k < last; k++) {
        LINE(k);
        for (int64_t i = 0; i < size; i++) out[AT(i)] += factors[k] * X(i) * X(i);
    }
}

static void NAME(combine_sizes)(const tw_lines *lines, int64_t first, int64_t last, const double *factors,
                                double *restrict out)
{
    for (int64_t k = first; k < last; k++) {
        LINE(k);
        for (int64_t i = 0; i < size; i++) out[AT(i)] += factors[k] * fabs(X(i));
    }
}

static void NAME(sizes)(const tw_lines *lines, int64_t first, int64_t last, const double *vector, double *restrict out)
{
    for (int64_t k = first; k < last; k++) {
        LINE(k);
        double total = 0;
        SUM(total, size, LANES, fabs(X(i)) * vector[AT(i)]);
        out[k] = total;
    }
}

static void NAME(combine_dots)(const tw_lines *lines, int64_t first, int64_t last, const double *weights,
                               const double *vector, double *out)
{
#ifndef position_t
    for (; first + 4 <= last; first += 4) {
        const int64_t four[4] = {first, first + 1, first + 2, first + 3};
        double by[4];
        NAME(four_dots)(lines, first, vector, by);
        for (int m = 0; m < 4; m++) by[m] *= weights[first + m];
        NAME(four_adds)(lines, four, by, out);
    }
#endif
    for (int64_t k = first; k < last; k++)
        NAME(add_ahead)(lines, k, weights[k] * NAME(dot_ahead)(lines, k, vector), out);
}

static void NAME(inspect)(const tw_lines *lines, int64_t first, int64_t last, double *findings)
{
    const int64_t start = lines->starts[first], size = lines->starts[last] - start;
    int64_t not_finite = 0, not_one = 0;
    for (int64_t i = 0; i < size; i++) {
        not_finite += !(fabs(X(i)) <= DBL_MAX);
        not_one += X(i) != 1;
    }
    findings[TW_NOT_FINITE] += (double)not_finite;
    findings[TW_NOT_ONE] += (double)not_one;
#ifdef position_t
    if (size == 0) return;
    position_t lowest = AT(0), highest = AT(0);
    int64_t descents = 0;
    for (int64_t i = 1; i < size; i++) {
        lowest = AT(i) < lowest ? AT(i) : lowest;
        highest = AT(i) > highest ? AT(i) : highest;
        descents += AT(i) <= AT(i - 1);
    }
    for (int64_t k = first + 1; k < last; k++) { /* a new line may start lower */
        const int64_t i = lines->starts[k] - start;
        if (i > 0 && lines->starts[k + 1] > lines->starts[k]) descents -= AT(i) <= AT(i - 1);
    }
    findings[TW_OUT_OF_RANGE] += lowest < 0 || highest >= lines->length;
    findings[TW_OUT_OF_ORDER] += (double)descents;
#endif
}

#include "lanes.inc"

static const tw_line_kernels NAME(kernels) = {
    NAME(dot), NAME(dot_fetching), NAME(add), NAME(add_weighted), NAME(square), NAME(moments), NAME(dots_lanes), NAME(combine_lanes),
    NAME(dots), NAME(combine), NAME(combine_squares), NAME(combine_sizes), NAME(sizes), NAME(combine_dots),
    NAME(inspect),
#ifdef position_t
    NAME(has_duplicates), NAME(count_hits), NAME(move_hits), NAME(gram_line), NAME(count_marked), NAME(gram_rows),
    NULL, NULL, NULL,
#else
    NULL, NULL, NULL, NULL, NULL, NULL, NAME(transpose), NAME(scale_segment), NAME(scale_chosen),
#endif
};

#undef VALUE
#undef STORED
#undef X
#undef AT
#undef LANES
#undef LINE
#undef STREAM
#undef AHEAD
#undef LOOKS_AHEAD
#undef NAME
#undef value_t
