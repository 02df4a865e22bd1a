#include <string.h>

#include "kernels.h"

extern const tw_kernels tw_kernels_baseline, tw_kernels_avx2, tw_kernels_avx512;

#if defined(TW_HAS_AVX2) && defined(_MSC_VER)
#include <intrin.h>

/* Whether the system saves these registers, and the processor has these extended features. */
static int supports(unsigned registers, unsigned features)
{
    const int fma_and_xsave = 1 << 12 | 1 << 27;
    int info[4];
    __cpuid(info, 1);
    if ((info[2] & fma_and_xsave) != fma_and_xsave || (_xgetbv(0) & registers) != registers) return 0;
    __cpuidex(info, 7, 0);
    return ((unsigned)info[1] & features) == features;
}
#define RUNS_AVX2 supports(0x06, 1u << 3 | 1u << 5 | 1u << 8)
#define RUNS_AVX512 supports(0xe6, 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31)

#else
#define HAS __builtin_cpu_supports
#define RUNS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
#define RUNS_AVX512 (HAS("avx512f") && HAS("avx512vl") && HAS("avx512dq") && HAS("avx512bw"))
#endif

const tw_kernels *tw_find_kernels(const char *name)
{
#ifdef TW_HAS_AVX512
    if (!strcmp(name, "avx512") && RUNS_AVX2 && RUNS_AVX512) return &tw_kernels_avx512;
#endif
#ifdef TW_HAS_AVX2
    if (!strcmp(name, "avx2") && RUNS_AVX2) return &tw_kernels_avx2;
#endif
    return strcmp(name, "baseline") ? NULL : &tw_kernels_baseline;
}
