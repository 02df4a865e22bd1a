/* The part of lines.inc that only dense storage has. */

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
