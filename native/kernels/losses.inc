/* Each loss is two formulas for one row: its expansion at a score z, and its Fenchel-Young gap
   loss(z) + loss*(u) - u z at a dual value u, which is 0 where u is the slope and infinite outside the dual domain. */

typedef struct {
    double value, slope, curvature;
} expansion;

/* (y - z)^2 / 2 */
static inline expansion squared_expansion(tw_loss_shape shape, double y, double z)
{
    (void)shape;
    return (expansion){(z - y) * (z - y) / 2, z - y, 1};
}

static inline double squared_gap(tw_loss_shape shape, double y, double z, double u)
{
    (void)shape;
    return (z - y - u) * (z - y - u) / 2;
}

/* log(1 + exp(-y z)), for y = -1 or 1 */
static inline expansion logistic_expansion(tw_loss_shape shape, double y, double z)
{
    const double margin = y * z, odds = simd_exp(-fabs(margin)), likelier = 1 / (1 + odds);
    const double wrong = margin > 0 ? odds * likelier : likelier;
    (void)shape;
    return (expansion){simd_log1p(odds) + (margin > 0 ? 0 : -margin), -y * wrong, odds * likelier * likelier};
}

static inline double logistic_gap(tw_loss_shape shape, double y, double z, double u)
{
    const double unclipped = -y * u, wrong = at_most(unclipped, 1); /* dividing by the weight rounds */
    const double conjugate = wrong * (simd_log(wrong) + y * z) + (1 - wrong) * simd_log1p(-wrong);
    const double gap = logistic_expansion(shape, y, z).value + conjugate;
    return (unclipped < 0) | (unclipped > 1 + 4 * DBL_EPSILON) ? INFINITY : gap;
}

/* The maximum over u in [low, high] of u r - dead_zone |u| - softness u^2 / 2, where r is z - y, or y z - margin for
   classes. Huber, quantile and the hinges are all of this kind. Where it is straight, it reports `damping` times the
   curvature of a parabola that reaches from there to the bend. */
static inline expansion piecewise_expansion(tw_loss_shape shape, double y, double z)
{
    const double side = shape.classifies ? y : 1, r = side * z - (shape.classifies ? shape.margin : y);
    const double excess = copysign(at_least(fabs(r) - shape.dead_zone, 0), r), softness = shape.softness + 1e-300;
    const double wanted = (excess - shape.classifies * 1e-290) / softness; /* on a hinge, take the steep side */
    const double u = at_most(at_least(wanted, shape.low), shape.high);
    const double distance = fabs(excess - softness * u) + at_least(shape.dead_zone - fabs(r), 0);
    const double share = (u == wanted) & (fabs(r) >= shape.dead_zone) ? shape.softness > 0 : shape.damping;
    return (expansion){
        u * (excess - shape.softness * u / 2), side * u, share / (softness + distance / (shape.high - shape.low))};
}

static inline double piecewise_gap(tw_loss_shape shape, double y, double z, double u)
{
    /* These losses' slopes are only ever scaled down, so u is in the domain. */
    const double linear = u * ((shape.classifies ? shape.margin * y : y) - z) + shape.dead_zone * fabs(u);
    return piecewise_expansion(shape, y, z).value + linear + shape.softness * u * u / 2;
}

/* Half the Tweedie deviance at the mean exp(z), for the power 1 + b = 2 - a. Its slope is rising - falling, two
   exponentials in z with the rates a and -b. It is written in z - log y, so that a close fit cancels nothing. */
typedef struct {
    double value, rising, falling;
} deviance;

static inline deviance tweedie_deviance(double a, double b, double y, double z)
{
    const double base = y > 0 ? y : 1, log_base = simd_log(base), s = z - log_base;
    const double power = a == 1 ? base : a == 0 ? 1 : simd_exp(a * log_base);
    const double up = a == 0 ? s : simd_expm1(a * s) / a, down = b == 0 ? -s : simd_expm1(-b * s) / b;
    const double rising = a == 0 ? 1 : power * simd_exp(a * s), falling = b == 0 ? y : power * simd_exp(-b * s);
    return (deviance){y > 0 ? power * (up + down) : rising / a, rising, y > 0 ? falling : 0};
}

/* The gap of exp(rate z) / rate at z = 0, when its slope grows by rate * shift. */
static inline double exponential_gap(double rate, double shift)
{
    const double unclipped = rate * shift, t = at_least(unclipped, -1);
    return rate == 0 ? 0 : unclipped < -1 - 4 * DBL_EPSILON ? INFINITY : ((1 + t) * simd_log1p(t) - t) / rate;
}

/* The change of slope is shared between the two exponentials by curvature. That is exact for the powers 1 and 2, and
   between them an upper bound that is tight near the optimum. Far out on a straight side the exponential is lost in the
   rounding of the slope, which is therefore no change; and before it underflows, the gap goes on in a line. */
static inline double deviance_gap(double a, double b, double y, double z, double u)
{
    const double near = b == 0 ? at_least(z, -460) : a == 0 ? at_most(z, 460) : z;
    const deviance d = tweedie_deviance(a, b, y, near);
    const double rounding = 8 * DBL_EPSILON * (d.rising + d.falling), difference = u - (d.rising - d.falling);
    const double change = difference - at_most(at_least(difference, -rounding), rounding);
    const double shift = change / (a * d.rising + b * d.falling + DBL_MIN);
    const double second = d.falling > 0 ? d.falling * exponential_gap(b, -shift) : 0;
    return d.rising * exponential_gap(a, shift) + second + fabs(change * (near - z));
}

#define DEFINE_DEVIANCE(name, a, b)                                                             \
    static inline expansion name##_expansion(tw_loss_shape shape, double y, double z)           \
    {                                                                                           \
        const deviance d = tweedie_deviance(a, b, y, z);                                        \
        (void)shape;                                                                            \
        return (expansion){d.value, d.rising - d.falling, (a) * d.rising + (b) * d.falling};    \
    }                                                                                           \
    static inline double name##_gap(tw_loss_shape shape, double y, double z, double u)          \
    {                                                                                           \
        (void)shape;                                                                            \
        return deviance_gap(a, b, y, z, u);                                                   \
    }

DEFINE_DEVIANCE(poisson, 1., 0.)
DEFINE_DEVIANCE(gamma, 0., 1.)
DEFINE_DEVIANCE(tweedie, 2 - shape.power, shape.power - 1)

/* A row without weight may have any score, and must not turn the sum into NaN. */
#define SCORE(i) (z[i] * (weights[i] > 0))

#define DEFINE_LOSS(name)                                                                                      \
    FLATTEN static double name##_expand_rows(const tw_loss_shape *given, int64_t n, const double *y,           \
                                             const double *weights, const double *z, double *restrict slope,   \
                                             double *restrict curvature)                                       \
    {                                                                                                          \
        const tw_loss_shape shape = *given;                                                                    \
        double total = 0;                                                                                      \
        _Pragma("omp simd reduction(+ : total)") for (int64_t i = 0; i < n; i++)                               \
        {                                                                                                      \
            const double weight = weights[i], target = y[i], score = SCORE(i);                                 \
            total += weight * name##_expansion(shape, target, score).value;                                    \
            slope[i] = weight * name##_expansion(shape, target, score).slope;                                  \
            curvature[i] = weight * name##_expansion(shape, target, score).curvature;                          \
        }                                                                                                      \
        return total;                                                                                          \
    }                                                                                                          \
    FLATTEN static double name##_gap_rows(const tw_loss_shape *given, int64_t n, const double *y,              \
                                          const double *weights, const double *z, const double *slope,         \
                                          double scale)                                                        \
    {                                                                                                          \
        const tw_loss_shape shape = *given;                                                                    \
        double total = 0;                                                                                      \
        _Pragma("omp simd reduction(+ : total)") for (int64_t i = 0; i < n; i++)                               \
            total += weights[i] * name##_gap(shape, y[i], SCORE(i), scale * slope[i] / (weights[i] + DBL_MIN)); \
        return total;                                                                                          \
    }                                                                                                          \
    FLATTEN static double name##_slope(const tw_loss_shape *shape, double y, double z)                         \
    {                                                                                                          \
        return name##_expansion(*shape, y, z).slope;                                                           \
    }                                                                                                          \
    FLATTEN static double name##_derivatives(const tw_loss_shape *shape, double y, double z, double *second)   \
    {                                                                                                          \
        const expansion at = name##_expansion(*shape, y, z);                                                   \
        *second = at.curvature;                                                                                \
        return at.slope;                                                                                       \
    }

DEFINE_LOSS(squared)
DEFINE_LOSS(logistic)
DEFINE_LOSS(piecewise)
DEFINE_LOSS(poisson)
DEFINE_LOSS(gamma)
DEFINE_LOSS(tweedie)

#define LOSS_KERNELS(name) {name##_expand_rows, name##_gap_rows, name##_slope, name##_derivatives}
