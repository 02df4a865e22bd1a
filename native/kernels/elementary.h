/* exp and log without branches or tables, so that loops over them vectorise. Good to a few units in the last place. */
#ifndef TALWEG_ELEMENTARY_H
#define TALWEG_ELEMENTARY_H

#include <stdint.h>

#define LN2_HIGH 0x1.62e42fee00000p-1 /* its product with an exponent is exact */
#define LN2_LOW 0x1.a39ef35793c76p-33
#define ROUNDER 0x1.8p52 /* adding it leaves the nearest integer in the low bits */

typedef union {
    double real;
    uint64_t bits;
} pun;

static inline double at_least(double x, double low) { return x < low ? low : x; }
static inline double at_most(double x, double high) { return x > high ? high : x; }

/* exp(x) - less, with x clipped to [-708, 709]: 2^k times a Taylor polynomial on |r| <= ln(2) / 2. */
static inline double exp_minus(double x, double less)
{
    x = at_most(at_least(x, -708), 709);
    const pun rounded = {.real = x * 0x1.71547652b82fep0 + ROUNDER};
    const double k = rounded.real - ROUNDER, r = x - k * LN2_HIGH - k * LN2_LOW, r2 = r * r, r4 = r2 * r2;
    const double low = 1. / 2 + r * (1. / 6) + r2 * (1. / 24 + r * (1. / 120));
    const double middle = 1. / 720 + r * (1. / 5040) + r2 * (1. / 40320 + r * (1. / 362880));
    const double high = 1. / 3628800 + r * (1. / 39916800) + r2 * (1. / 479001600 + r * (1. / 6227020800));
    const pun power = {.bits = (rounded.bits + 1023) << 52};
    return (r + r2 * (low + r4 * (middle + r4 * high))) * power.real + (power.real - less);
}

static inline double simd_exp(double x) { return exp_minus(x, 0); }
static inline double simd_expm1(double x) { return exp_minus(x, 1); }

/* 2 atanh(s) = log((1 + s) / (1 - s)), by its series, for |s| <= 3 - 2 sqrt(2). */
static inline double twice_atanh(double s)
{
    const double t = s * s, t2 = t * t, t4 = t2 * t2;
    const double low = 2. / 3 + t * (2. / 5) + t2 * (2. / 7 + t * (2. / 9));
    const double middle = 2. / 11 + t * (2. / 13) + t2 * (2. / 15 + t * (2. / 17));
    return 2 * s + s * t * (low + t4 * (middle + t4 * (2. / 19 + t * (2. / 21))));
}

/* log(x + tail) for x >= 0 and a tail below the rounding of x. Finite at 0, so that 0 log 0 comes out as 0. */
static inline double log_with_tail(double x, double tail)
{
    const pun in = {.real = x}, root_half = {.real = 0x1.6a09e667f3bcdp-1}, rounder = {.real = ROUNDER};
    const uint64_t exponent = (in.bits + (UINT64_C(1023) << 52) - root_half.bits) >> 52;
    const pun mantissa = {.bits = in.bits - ((exponent - 1023) << 52)}, lifted = {.bits = rounder.bits + exponent};
    const double k = lifted.real - (ROUNDER + 1023), m = mantissa.real;
    return k * LN2_HIGH + (twice_atanh((m - 1 + (k == 0 ? tail : 0)) / (m + 1)) + k * LN2_LOW);
}

static inline double simd_log(double x) { return log_with_tail(x, 0); }
static inline double simd_log1p(double x) { return log_with_tail(1 + x, x - ((1 + x) - 1)); }

#endif
