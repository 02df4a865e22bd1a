/* Exact conversion between decimal text and doubles, whatever the locale. */
#ifndef TALWEG_DECIMAL_H
#define TALWEG_DECIMAL_H

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../kernels/loops.h"

enum {
    SAFE_DIGITS = 19,      /* always fit in 64 bits */
    DECIDING_DIGITS = 800, /* no tie between two doubles has this many */
    LARGEST_FIVE = 27,     /* the last power of 5 that fits in 64 bits */
};

static const double TENS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                              1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

#define FOUR_FIVES(first) (first), (first) * 5, (first) * 25, (first) * 125
static const uint64_t FIVES[LARGEST_FIVE + 1] = {
    FOUR_FIVES(1ull),            FOUR_FIVES(625ull),            FOUR_FIVES(390625ull),           FOUR_FIVES(244140625ull),
    FOUR_FIVES(152587890625ull), FOUR_FIVES(95367431640625ull), FOUR_FIVES(59604644775390625ull),
};

static inline int is_digit(char c) { return (unsigned char)(c - '0') < 10; }

/* Appends a run of digits to `number`, modulo 2^64, eight at a time. May look 8 bytes past the run. */
static inline const char *read_digits(const char *text, uint64_t *number)
{
    for (;; text += 8) {
        const unsigned char *b = (const unsigned char *)text;
#define BYTE(k) ((uint64_t)b[k] << 8 * (k))
        uint64_t word = (BYTE(0) | BYTE(1) | BYTE(2) | BYTE(3) | BYTE(4) | BYTE(5) | BYTE(6) | BYTE(7));
#undef BYTE
        word ^= 0x3030303030303030;
        const uint64_t others = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
        const int count = others ? lowest_bit(others) / 8 : 8;
        if (count == 0) return text;
        word <<= 64 - 8 * count;
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        *number = *number * (FIVES[count] << count) + ((word * 10000 + (word >> 32)) & 0xffffffff);
        if (count < 8) return text + count;
    }
}

static inline double power_of_two(int exponent)
{
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* digits * 10^exponent with a single rounding, or NaN where that takes longer arithmetic. */
static inline double scale_exactly(uint64_t digits, int64_t exponent)
{
    if (digits < 1ull << 53 && exponent >= -22 && exponent <= 22) /* both factors are exact */
        return exponent < 0 ? (double)(int64_t)digits / TENS[-exponent] : (double)(int64_t)digits * TENS[exponent];
    if (digits == 0) return 0;
#ifdef __SIZEOF_INT128__
    if (exponent >= 0 && exponent <= LARGEST_FIVE)
        return (double)((__uint128_t)digits * FIVES[exponent]) * power_of_two((int)exponent);
    if (exponent < 0 && exponent >= -LARGEST_FIVE) {
        /* A quotient of 62 or 63 bits, whose last bit records a remainder, rounds as the true one does. */
        const uint64_t divisor = FIVES[-exponent];
        const int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
        const __uint128_t dividend = (__uint128_t)digits << shift;
        const uint64_t quotient = (uint64_t)(dividend / divisor);
        const int64_t marked = (int64_t)(quotient | ((__uint128_t)quotient * divisor != dividend));
        return (double)marked * power_of_two((int)exponent - shift);
    }
#endif
    return NAN;
}

/* The same for any number of digits. strtod gets them without their point, which it would read by the locale. */
static double scale_slowly(const char *first, const char *last, int64_t exponent)
{
    char plain[DECIDING_DIGITS + 32] = "0";
    int size = 1, is_cut = 0;
    for (; first < last; first++) {
        if (*first == '.' || (*first == '0' && size == 1)) continue;
        if (size < DECIDING_DIGITS) plain[size++] = *first;
        else exponent++, is_cut |= *first != '0';
    }
    snprintf(plain + size, 32, "%de%lld", is_cut, (long long)exponent - 1);
    return strtod(plain, NULL);
}

/* The end of `word` if the text begins with it in either case, or NULL. */
static inline const char *read_word(const char *text, const char *word)
{
    for (; *word; text++, word++)
        if ((*text | 0x20) != *word) return NULL;
    return text;
}

static const char *read_special(const char *text, double sign, double *value)
{
    const char *end = read_word(text, "nan");
    *value = copysign(end ? NAN : INFINITY, sign);
    if (!end) end = read_word(text, "infinity");
    return end ? end : read_word(text, "inf");
}

/* Reads a number as Python's float() does. Returns its end, or NULL if there is none. */
static inline const char *read_real(const char *text, double *value)
{
    const double sign = 1 - 2 * (*text == '-');
    const char *first = text + ((*text == '-') | (*text == '+'));
    uint64_t digits = 0;
    text = read_digits(first, &digits);
    int64_t count = text - first, exponent = 0;
    if (*text == '.') {
        const char *fraction = text + 1;
        text = read_digits(fraction, &digits);
        exponent = fraction - text;
        count -= exponent;
    }
    if (count == 0) return read_special(first, sign, value);
    const char *last = text;
    if ((*text | 0x20) == 'e') {
        const int is_negative = *++text == '-';
        text += is_negative | (*text == '+');
        if (!is_digit(*text)) return NULL;
        int64_t written = 0;
        for (; is_digit(*text); text++)
            if (written < INT64_MAX / 100) written = 10 * written + (*text - '0');
        exponent += is_negative ? -written : written;
    }
    for (const char *zero = first; count > SAFE_DIGITS && (*zero == '0' || *zero == '.'); zero++) count -= *zero == '0';
    const double size = count <= SAFE_DIGITS ? scale_exactly(digits, exponent) : NAN;
    *value = sign * (isnan(size) ? scale_slowly(first, last, exponent) : size);
    return text;
}

static inline char *write_digits(char *out, uint64_t number)
{
    char digits[20], *first = digits + 20;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    while (first < digits + 20) *out++ = *first++;
    return out;
}

/* Digits that give the positive `size` back when scaled by 10^exponent: at most 17, and fewer where 15 will do. */
static inline uint64_t find_digits(double size, int *exponent)
{
#ifdef __SIZEOF_INT128__
    int twos;
    const uint64_t mantissa = (uint64_t)(frexp(size, &twos) * 0x1p53);
    const int fewest = 14 - (int)floor(twos * 0.30102999566398120); /* the places that make 14 or 15 digits */
    for (int places = fewest; fewest >= 0 && places <= LARGEST_FIVE && places + twos < 53; places++) {
        const uint64_t digits = (uint64_t)((((__uint128_t)mantissa * FIVES[places] >> (52 - twos - places)) + 1) / 2);
        *exponent = -places;
        if (scale_exactly(digits, -places) == size) return digits;
    }
#endif
    for (int places = 14;; places++) {
        char text[48], *c = text;
        uint64_t digits = 0;
        for (snprintf(text, sizeof text, "%.*e", places, size); *c != 'e'; c++)
            if (is_digit(*c)) digits = 10 * digits + (uint64_t)(*c - '0');
        *exponent = atoi(c + 1) - places;
        if (places == 16 || strtod(text, NULL) == size) return digits;
    }
}

/* At most 25 characters, from which read_real gets the same double. */
static inline char *write_real(char *out, double value)
{
    const double size = fabs(value);
    if (signbit(value) && !isnan(value)) *out++ = '-';
    if (!isfinite(size)) return (char *)memcpy(out, isnan(size) ? "nan" : "inf", 3) + 3;
    if (size < 1e15 && size == (double)(int64_t)size) return write_digits(out, (uint64_t)size);

    int exponent;
    char digits[20];
    int count = (int)(write_digits(digits, find_digits(size, &exponent)) - digits);
    const int leading = count - 1 + exponent; /* the first digit's power of ten */
    const int is_plain = leading >= -4 && leading < 15, point = is_plain ? leading + 1 : 1;
    while (digits[count - 1] == '0') count--;
    for (int k = point > 0 ? 0 : point - 1; k < count; k++) {
        if (k == point) *out++ = '.';
        *out++ = k < 0 ? '0' : digits[k];
    }
    if (is_plain) return out;
    *out++ = 'e';
    if (leading < 0) *out++ = '-';
    return write_digits(out, (uint64_t)abs(leading));
}

#endif
