/* The part of lines.inc that multiplies several vectors in one pass. They are interleaved, `lanes` to a position. */

/* Each works on `width` lanes from lane l, which stay in registers for the whole of line k. */
#ifndef LANE_DOTS
#define LANE_DOTS(width)                                                                           \
    do {                                                                                           \
        double even[width] = {0}, odd[width] = {0};                                                \
        for (int64_t i = 0; i + 1 < size; i += 2) {                                                \
            const double *one = vectors + AT(i) * lanes + l, *two = vectors + AT(i + 1) * lanes + l; \
            LANE_PREFETCH(vectors);                                                                \
            _Pragma("omp simd") for (int m = 0; m < width; m++)                                    \
            {                                                                                      \
                even[m] += X(i) * one[m];                                                          \
                odd[m] += X(i + 1) * two[m];                                                       \
            }                                                                                      \
        }                                                                                          \
        for (int m = 0; m < width; m++)                                                            \
            out[k * lanes + l + m] = even[m] + odd[m] + (size % 2 ? X(size - 1) * vectors[AT(size - 1) * lanes + l + m] : 0); \
    } while (0)

#define LANE_ADDS(width)                                                               \
    do {                                                                               \
        double factor[width];                                                          \
        for (int m = 0; m < width; m++) factor[m] = factors[k * lanes + l + m];        \
        for (int64_t i = 0; i < size; i++) {                                           \
            double *to = out + AT(i) * lanes + l;                                      \
            const double x = X(i);                                                     \
            LANE_PREFETCH(out);                                                        \
            _Pragma("omp simd") for (int m = 0; m < width; m++) to[m] += x * factor[m]; \
        }                                                                              \
    } while (0)

#define LANE_PREFETCH(table) \
    STREAM(i);               \
    if (AHEAD && i + 16 < size) PREFETCH(table + AT(i + 16) * lanes + l)
#endif

static void NAME(dots_lanes)(const tw_lines *lines, int64_t first, int64_t last, int64_t lanes, const double *vectors,
                             double *restrict out)
{
#ifndef position_t
    for (; lanes == TW_LANES && first + 4 <= last; first += 4)
        NAME(four_dots_lanes)(lines, first, vectors, out + first * lanes);
#endif
    for (int64_t k = first; k < last; k++) {
        LINE(k);
        int64_t l = 0;
        for (; l + 8 <= lanes; l += 8) LANE_DOTS(8);
        for (; l + 4 <= lanes; l += 4) LANE_DOTS(4);
        for (; l + 2 <= lanes; l += 2) LANE_DOTS(2);
        for (; l < lanes; l++) LANE_DOTS(1);
    }
}

static void NAME(combine_lanes)(const tw_lines *lines, int64_t first, int64_t last, int64_t lanes,
                                const double *factors, double *restrict out)
{
#ifndef position_t
    for (; lanes == TW_LANES && first + 4 <= last; first += 4)
        NAME(four_adds_lanes)(lines, first, factors + first * lanes, out);
#endif
    for (int64_t k = first; k < last; k++) {
        LINE(k);
        int64_t l = 0;
        for (; l + 8 <= lanes; l += 8) LANE_ADDS(8);
        for (; l + 4 <= lanes; l += 4) LANE_ADDS(4);
        for (; l + 2 <= lanes; l += 2) LANE_ADDS(2);
        for (; l < lanes; l++) LANE_ADDS(1);
    }
}
