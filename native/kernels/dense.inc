/* The part of lines.inc that only dense storage has. */

/* Four streams at once come from memory faster than one, and share each visit to the vector. The lines are full. */
static inline void NAME(four_dots)(const tw_lines *lines, int64_t k, const double *vector, double *out)
{
    const int64_t size = lines->length;
    const value_t *x = (const value_t *)lines->values + lines->starts[k];
    double a = 0, b = 0, c = 0, d = 0;
#pragma omp simd reduction(+ : a, b, c, d)
    for (int64_t i = 0; i < size; i++) {
        a += x[i] * vector[i];
        b += x[size + i] * vector[i];
        c += x[2 * size + i] * vector[i];
        d += x[3 * size + i] * vector[i];
    }
    out[0] = a, out[1] = b, out[2] = c, out[3] = d;
}

static inline void NAME(four_adds)(const tw_lines *lines, const int64_t *k, const double *by, double *restrict out)
{
    const int64_t *starts = lines->starts, size = lines->length;
    const value_t *x = lines->values;
    const value_t *a = x + starts[k[0]], *b = x + starts[k[1]], *c = x + starts[k[2]], *d = x + starts[k[3]];
    for (int64_t i = 0; i < size; i++) out[i] += by[0] * a[i] + by[1] * b[i] + by[2] * c[i] + by[3] * d[i];
}

/* The same for TW_LANES vectors at once, which are interleaved, and for four lines in a row. */
static inline void NAME(four_dots_lanes)(const tw_lines *lines, int64_t k, const double *vectors, double *restrict out)
{
    const int64_t size = lines->length;
    const value_t *x = (const value_t *)lines->values + lines->starts[k];
    double sums[4][TW_LANES] = {{0}};
    for (int64_t i = 0; i < size; i++) {
#pragma GCC unroll 4
        for (int line = 0; line < 4; line++) {
#pragma omp simd
            for (int m = 0; m < TW_LANES; m++) sums[line][m] += x[line * size + i] * vectors[i * TW_LANES + m];
        }
    }
    memcpy(out, sums, sizeof sums);
}

static inline void NAME(four_adds_lanes)(const tw_lines *lines, int64_t k, const double *factors, double *restrict out)
{
    const int64_t size = lines->length;
    const value_t *x = (const value_t *)lines->values + lines->starts[k];
    double by[4][TW_LANES];
    memcpy(by, factors, sizeof by);
    for (int64_t i = 0; i < size; i++) {
        const double a = x[i], b = x[size + i], c = x[2 * size + i], d = x[3 * size + i];
#pragma omp simd
        for (int m = 0; m < TW_LANES; m++)
            out[i * TW_LANES + m] += a * by[0][m] + b * by[1][m] + c * by[2][m] + d * by[3][m];
    }
}

static void NAME(transpose)(const tw_lines *lines, int64_t first, int64_t last, const tw_transposition *job)
{
    enum { TILE = 32 }; /* lines read together, so that whole cache lines are written */
    const value_t *from = lines->values;
    for (int64_t tile = first; tile < last; tile += TILE) {
        const int64_t end = tile + TILE < last ? tile + TILE : last;
        for (int64_t c = 0; c < job->count; c++) {
            value_t *restrict to = (value_t *)job->values + c * lines->count;
            for (int64_t k = tile; k < end; k++) to[k] = from[k * lines->length + job->chosen[c]];
        }
    }
}

static void NAME(scale_segment)(const tw_lines *lines, int64_t k, int64_t first, int64_t size, const double *scales,
                                tw_panel_line to)
{
    const int64_t start = lines->starts[k] + first;
    double sum = 0, square = 0;
    for (int64_t i = size; i < 2 * size && first + i < lines->length; i += 64 / sizeof(value_t))
        PREFETCH((const value_t *)lines->values + start + i); /* too many streams for the processor to follow */
#pragma omp simd reduction(+ : sum, square)
    for (int64_t i = 0; i < size; i++) {
        const double x = scales[i] * X(i);
        sum += scales[i] * x, square += x * x;
        if (to.is_single) ((float *)to.values)[i] = (float)x;
        else ((double *)to.values)[i] = x;
    }
    *to.sums += sum, *to.squares += square;
}

static void NAME(scale_chosen)(const tw_lines *lines, int64_t k, int64_t count, const int32_t *chosen, double scale,
                               tw_panel_line to)
{
    const int64_t start = lines->starts[k];
    if (16 * count > lines->length && k + 1 < lines->count) /* the processor cannot tell that all of it is needed */
        for (int64_t i = 0; i < lines->length; i += 64 / sizeof(value_t))
            PREFETCH((const value_t *)lines->values + lines->starts[k + 1] + i);
#pragma omp simd
    for (int64_t c = 0; c < count; c++) {
        const double x = scale * X(chosen[c]);
        to.sums[c] += scale * x, to.squares[c] += x * x;
        if (to.is_single) ((float *)to.values)[c] = (float)x;
        else ((double *)to.values)[c] = x;
    }
}
