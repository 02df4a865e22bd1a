#include "allocate.h"

#include <stdlib.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

#ifdef _WIN32
#include <malloc.h>

void *tw_allocate(size_t bytes) { return _aligned_malloc(bytes, CACHE_LINE); }
void tw_free(void *memory) { _aligned_free(memory); }

#else
#include <sys/mman.h>

/* A fit touches its large buffers only a few times, so faults on small pages would cost as much as the work. */
void *tw_allocate(size_t bytes)
{
    void *memory;
    if (bytes < 16 * CACHE_LINE) return malloc(bytes);
    if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

void tw_free(void *memory) { free(memory); }
#endif
