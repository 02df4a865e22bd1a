/* The multinomial loss. Arrays hold one class after another, `stride` apart, so the loops run along the rows. */

enum { SOFTMAX_ROWS = 1024 }; /* the most that `softmax_expand` takes */

/* Turns the scores in p into probabilities. The true class is kept apart, so that a sure row keeps its precision. */
FLATTEN static double softmax_expand(int64_t n, int64_t classes, int64_t stride, const double *y, const double *weights,
                                     double *restrict p, double *restrict weighted, double *restrict slope,
                                     double *restrict curvature)
{
    double top[SOFTMAX_ROWS], own[SOFTMAX_ROWS], others[SOFTMAX_ROWS], total = 0;
    for (int64_t i = 0; i < n; i++) {
        top[i] = own[i] = p[(int64_t)y[i] * stride + i];
        others[i] = curvature[i] = 0;
    }
    for (int64_t k = 0; k < classes; k++)
        for (int64_t i = 0; i < n; i++) top[i] = at_least(p[k * stride + i], top[i]);
    for (int64_t k = 0; k < classes; k++)
        for (int64_t i = 0; i < n; i++) {
            const double odds = simd_exp(p[k * stride + i] - top[i]);
            p[k * stride + i] = odds;
            others[i] += y[i] == (double)k ? 0 : odds;
        }
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < n; i++) {
        const double lag = top[i] - own[i], rest = others[i] + simd_expm1(-lag);
        total += weights[i] * (simd_log1p(rest) + lag);
        top[i] = 1 / (1 + rest);
    }
    for (int64_t k = 0; k < classes; k++)
#pragma omp simd
        for (int64_t i = 0; i < n; i++) {
            const double chance = p[k * stride + i] * top[i], missed = others[i] * top[i];
            p[k * stride + i] = chance;
            weighted[k * stride + i] = weights[i] * chance;
            slope[k * stride + i] = weights[i] * (y[i] == (double)k ? -missed : chance);
            curvature[i] += weights[i] * chance * (y[i] == (double)k ? missed : fabs(1 - chance)) * (1 / (double)classes);
        }
    return total;
}

/* One class's share of the weighted divergence of the dual probabilities from p. */
FLATTEN static double softmax_gap(int64_t n, int64_t k, const double *y, const double *weights, const double *p,
                                  const double *slope, double scale)
{
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < n; i++) {
        const double change = scale * slope[i] / (weights[i] + DBL_MIN) + ((y[i] == (double)k ? 1 : 0) - p[i]);
        const double gap = weights[i] * p[i] * exponential_gap(1, change / (p[i] + DBL_MIN));
        total += weights[i] > 0 ? gap : 0;
    }
    return total;
}

/* Multiplies each row of `change` by its weight times diag(p) - p p'. */
static void softmax_weigh(int64_t n, int64_t classes, const double *p, const double *weights, double *restrict change)
{
    double mean[SOFTMAX_ROWS];
    for (int64_t first = 0; first < n; first += SOFTMAX_ROWS) {
        const int64_t size = n - first < SOFTMAX_ROWS ? n - first : SOFTMAX_ROWS;
        for (int64_t i = 0; i < size; i++) mean[i] = 0;
        for (int64_t at = first; at < classes * n; at += n)
            for (int64_t i = 0; i < size; i++) mean[i] += p[at + i] * change[at + i];
        for (int64_t at = first; at < classes * n; at += n)
            for (int64_t i = 0; i < size; i++) change[at + i] = weights[first + i] * p[at + i] * (change[at + i] - mean[i]);
    }
}
