/* Instantiates lines.inc for each type of value, under names that begin with STORAGE(...). */

#ifdef position_t
#define NAME(f) STORAGE(ones_##f)
#include "lines.inc"
#endif

#define value_t float
#define NAME(f) STORAGE(float32_##f)
#include "lines.inc"

#define value_t double
#define NAME(f) STORAGE(float64_##f)
#include "lines.inc"

#undef STORAGE
#undef position_t
