/* Loops over plain vectors. Unlike BLAS they never start threads, and they take 64-bit lengths. */

static double vector_sum(int64_t n, const double *x)
{
    double total = 0;
    SUM(total, n, VECTOR_LANES, x[i]);
    return total;
}

static double vector_largest(int64_t n, const double *x)
{
    double largest = 0;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < n; i++) largest = fabs(x[i]) > largest ? fabs(x[i]) : largest;
    return largest;
}

static double vector_dot(int64_t n, const double *x, const double *y)
{
    double total = 0;
    SUM(total, n, VECTOR_LANES, x[i] * y[i]);
    return total;
}

static double vector_weighted_square(int64_t n, const double *weights, const double *x)
{
    double total = 0;
    SUM(total, n, VECTOR_LANES, weights[i] * x[i] * x[i]);
    return total;
}

static void vector_add(int64_t n, double factor, const double *x, double *restrict y)
{
    for (int64_t i = 0; i < n; i++) y[i] += factor * x[i];
}

/* These two take n entries of each vector, from `first`. One core reads four streams from memory faster than one. */
#define FOUR_VECTORS *a = vectors[k] + first, *b = vectors[k + 1] + first, *c = vectors[k + 2] + first, \
                     *d = vectors[k + 3] + first

static void vector_dot_several(int64_t n, int64_t count, const double *const *vectors, int64_t first, const double *x,
                               double *sums)
{
    int64_t k = 0;
    for (; k + 4 <= count; k += 4) {
        const double FOUR_VECTORS;
        double ax = 0, bx = 0, cx = 0, dx = 0;
#pragma omp simd reduction(+ : ax, bx, cx, dx)
        for (int64_t i = 0; i < n; i++) ax += a[i] * x[i], bx += b[i] * x[i], cx += c[i] * x[i], dx += d[i] * x[i];
        sums[k] += ax, sums[k + 1] += bx, sums[k + 2] += cx, sums[k + 3] += dx;
    }
    for (; k < count; k++) sums[k] += vector_dot(n, vectors[k] + first, x);
}

static void vector_add_several(int64_t n, int64_t count, const double *const *vectors, int64_t first,
                               const double *factors, double *restrict y)
{
    int64_t k = 0;
    for (; k + 4 <= count; k += 4) {
        const double FOUR_VECTORS, *f = factors + k;
        for (int64_t i = 0; i < n; i++) y[i] += f[0] * a[i] + f[1] * b[i] + f[2] * c[i] + f[3] * d[i];
    }
    for (; k < count; k++) vector_add(n, factors[k], vectors[k] + first, y);
}

static double vector_absolute_sum(int64_t n, const double *x)
{
    double total = 0;
    SUM(total, n, VECTOR_LANES, fabs(x[i]));
    return total;
}

static double vector_distance(int64_t n, const double *x, const double *y)
{
    double total = 0;
    SUM(total, n, VECTOR_LANES, fabs(x[i] - y[i]));
    return total;
}

/* Soft thresholding, then a factor. */
static void vector_shrink(int64_t n, double threshold, double factor, double *x)
{
    for (int64_t i = 0; i < n; i++) x[i] = factor * (x[i] - at_most(at_least(x[i], -threshold), threshold));
}

static void weigh_residuals(int64_t n, const double *weights, const double *y, const double *intercepts,
                            double *restrict products)
{
    for (int64_t i = 0; i < n; i++, products += TW_LANES)
#pragma omp simd
        for (int l = 0; l < TW_LANES; l++) products[l] = weights[i] * (products[l] + intercepts[l] - y[i]);
}

static int64_t vector_count_nonzero(int64_t n, const double *x)
{
    int64_t count = 0;
    for (int64_t i = 0; i < n; i++) count += x[i] != 0;
    return count;
}

static int64_t vector_compact(int64_t n, double *x, int32_t *restrict positions)
{
    int64_t count = 0;
    for (int64_t first = 0; first < n; first += 64) {
        const int size = n - first < 64 ? (int)(n - first) : 64;
        uint64_t hits = 0;
        for (uint64_t i = 0; i < (uint64_t)size; i++) hits |= (uint64_t)(x[first + i] != 0) << i;
        for (; hits; hits &= hits - 1, count++) {
            positions[count] = (int32_t)(first + lowest_bit(hits));
            x[count] = x[positions[count]];
        }
    }
    return count;
}
