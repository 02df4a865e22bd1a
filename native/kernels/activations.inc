/* The activations of a neural network. Each is its value at z and, from that value a, its first derivative and the
   ratio of its second derivative to the first. NaN stays NaN. */

static inline double sigmoid_value(double z) { return 1 / (1 + simd_exp(-z)); }
static inline double sigmoid_slope(double a) { return a * (1 - a); }
static inline double sigmoid_bend(double a) { return 1 - 2 * a; }

/* Near 0, where 1 - exp(-2 |z|) cancels, Lambert's continued fraction takes over. They share one division. */
static inline double tanh_value(double z)
{
    const double decay = simd_exp(-2 * fabs(z)), s = z * z;
    const double top = s < 0.04 ? fabs(z) * (10395 + s * (1260 + s * 21)) : 1 - decay;
    const double bottom = s < 0.04 ? 10395 + s * (4725 + s * (210 + s)) : 1 + decay;
    return copysign(top / bottom, z);
}
static inline double tanh_slope(double a) { return 1 - a * a; }
static inline double tanh_bend(double a) { return -2 * a; }

static inline double relu_value(double z) { return z < 0 ? 0 : z; }
static inline double relu_slope(double a) { return a > 0 ? 1 : 0; }
static inline double relu_bend(double a) { return (void)a, 0; }

#define DEFINE_ACTIVATION(name)                                                                              \
    static void name##_apply(int64_t n, double *z)                                                           \
    {                                                                                                        \
        _Pragma("omp simd") for (int64_t i = 0; i < n; i++) z[i] = name##_value(z[i]);                       \
    }                                                                                                        \
    static void name##_chain(int64_t n, const double *a, double *restrict change)                            \
    {                                                                                                        \
        for (int64_t i = 0; i < n; i++) change[i] *= name##_slope(a[i]);                                     \
    }                                                                                                        \
    static void name##_curve(int64_t n, const double *a, const double *tangent, const double *error,         \
                             double *restrict out)                                                           \
    {                                                                                                        \
        for (int64_t i = 0; i < n; i++)                                                                      \
            out[i] = name##_slope(a[i]) * out[i] + name##_bend(a[i]) * tangent[i] * error[i];                \
    }

DEFINE_ACTIVATION(sigmoid)
DEFINE_ACTIVATION(tanh)
DEFINE_ACTIVATION(relu)

#define ACTIVATION_KERNELS(name) {name##_apply, name##_chain, name##_curve}
