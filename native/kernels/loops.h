/* Loop shapes that compilers turn into vector code without licence to reorder arithmetic. */
#ifndef TALWEG_LOOPS_H
#define TALWEG_LOOPS_H

#include <stdint.h>

#define VECTOR_LANES 16
#define CACHED_LENGTH (1 << 19) /* of a vector that is read at random */

/* Adds `term`, an expression in i, to `total` for i from 0 to size, in independent lanes. `each` is a statement in
   `done`, which is run once for each set of lanes. */
#define SUM(total, size, lanes, term) SUM_WITH(total, size, lanes, term, (void)0)
#define SUM_WITH(total, size, lanes, term, each)                                     \
    do {                                                                             \
        int64_t done = 0;                                                            \
        if ((size) >= (lanes)) {                                                     \
            double lane[lanes] = {0};                                                \
            for (; done + (lanes) <= (size); done += (lanes)) {                      \
                each;                                                                \
                for (int l = 0; l < (lanes); l++) {                                  \
                    const int64_t i = done + l;                                      \
                    lane[l] += (term);                                               \
                }                                                                    \
            }                                                                        \
            for (int l = 0; l < (lanes) / 2; l++) lane[l] += lane[l + (lanes) / 2];  \
            for (int l = 0; l < (lanes) / 2; l++) (total) += lane[l];                \
        }                                                                            \
        for (int64_t i = done; i < (size); i++) (total) += (term);                   \
    } while (0)

#ifdef _MSC_VER
#include <intrin.h>
static inline int lowest_bit(uint64_t word)
{
    unsigned long bit;
    _BitScanForward64(&bit, word);
    return (int)bit;
}
#define PREFETCH(address) ((void)(address))
#define FLATTEN
#else
#define lowest_bit __builtin_ctzll
#define PREFETCH __builtin_prefetch
#define FLATTEN __attribute__((flatten)) /* a call that is left in a loop keeps it from vectorising */
#endif

#endif
