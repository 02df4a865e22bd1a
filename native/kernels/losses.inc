/* Each loss is two formulas for one row: its expansion at a score z, and loss*(u) - u z for its conjugate loss*. */

typedef struct {
    double value, slope, curvature;
} expansion;

/* (y - z)^2 / 2 */
static inline expansion squared_expansion(double y, double z) { return (expansion){(z - y) * (z - y) / 2, z - y, 1}; }
static inline double squared_conjugate(double y, double z, double u) { return u * (u / 2 - (z - y)); }

/* log(1 + exp(-y z)), for y = -1 or 1 */
static inline expansion logistic_expansion(double y, double z)
{
    const double margin = y * z, odds = simd_exp(-fabs(margin)), likelier = 1 / (1 + odds);
    const double wrong = margin > 0 ? odds * likelier : likelier;
    return (expansion){simd_log1p(odds) + (margin > 0 ? 0 : -margin), -y * wrong, odds * likelier * likelier};
}

static inline double logistic_conjugate(double y, double z, double u)
{
    const double unclipped = -y * u, wrong = unclipped > 1 ? 1 : unclipped; /* dividing by the weight rounds */
    const double value = wrong * (simd_log(wrong) + y * z) + (1 - wrong) * simd_log1p(-wrong);
    return (unclipped < 0) | (unclipped > 1 + 4 * DBL_EPSILON) ? INFINITY : value;
}

#define DEFINE_LOSS(name)                                                                                         \
    static double name##_expand_rows(int64_t n, const double *y, const double *weights, const double *z,          \
                                     double *restrict slope, double *restrict curvature)                          \
    {                                                                                                             \
        double total = 0;                                                                                         \
        _Pragma("omp simd reduction(+ : total)") for (int64_t i = 0; i < n; i++)                                  \
        {                                                                                                         \
            total += weights[i] * name##_expansion(y[i], z[i]).value;                                             \
            slope[i] = weights[i] * name##_expansion(y[i], z[i]).slope;                                           \
            curvature[i] = weights[i] * name##_expansion(y[i], z[i]).curvature;                                   \
        }                                                                                                         \
        return total;                                                                                             \
    }                                                                                                             \
    static double name##_conjugate_rows(int64_t n, const double *y, const double *weights, const double *z,       \
                                        const double *slope, double scale)                                        \
    {                                                                                                             \
        double total = 0;                                                                                         \
        _Pragma("omp simd reduction(+ : total)") for (int64_t i = 0; i < n; i++)                                  \
            total += weights[i] * name##_conjugate(y[i], z[i], scale * slope[i] / (weights[i] + DBL_MIN));        \
        return total;                                                                                             \
    }

DEFINE_LOSS(squared)
DEFINE_LOSS(logistic)

#define LOSS_KERNELS(name) {name##_expand_rows, name##_conjugate_rows}
