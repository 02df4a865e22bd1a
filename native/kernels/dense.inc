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
                                double *restrict out)
{
    const int64_t start = lines->starts[k] + first;
    for (int64_t i = 0; i < size; i++) out[i] = scales[i] * X(i);
}

static void NAME(scale_chosen)(const tw_lines *lines, int64_t k, int64_t count, const int32_t *chosen, double scale,
                               double *restrict out)
{
    const int64_t start = lines->starts[k];
    for (int64_t c = 0; c < count; c++) out[c] = scale * X(chosen[c]);
}
