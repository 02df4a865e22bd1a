/* In a random order of rows, the main cost is waiting for memory. A scout runs a fixed distance ahead of a pass, and
   asks for the entries there and, a little later, for their columns. It keeps pace with the arithmetic, a group of
   entries at a time, since requests that come in bursts stall the processor. It changes no result. */
#ifndef TALWEG_SCOUT_H
#define TALWEG_SCOUT_H

#include "kernels.h"
#include "kernels/loops.h"

#ifdef _MSC_VER
#define ALWAYS_INLINE __forceinline
#else
#define ALWAYS_INLINE inline __attribute__((always_inline))
#endif

enum {
    TW_GROUP = 2 * TW_LANES, /* entries, whose values fill two cache lines */
    TW_SCOUT_LEAD = 32,      /* groups between the scout and the pass */
    TW_SCOUT_DELAY = 16,     /* groups, within which positions arrive and can be read */
    TW_SCOUT_ROWS = 8,       /* further ahead still, it asks where a row starts */
};

typedef struct {
    const tw_lines *lines;
    uintptr_t values, positions, value_size, position_size;
    const double *columns;          /* NULL if they stay in the cache anyway */
    const int64_t *order;           /* the rows that it has yet to enter */
    int64_t remaining;              /* their number */
    int64_t at, end;                /* the next entry, and the end of its row */
    uint64_t groups;                /* so far */
    int64_t trail[TW_SCOUT_DELAY];  /* the first entries of the latest groups */
} tw_scout;

/* The scout's steps through a row: enough to reach its last cache line, wherever in a line it starts. */
static inline int64_t tw_count_groups(int64_t size) { return (size + TW_LANES + TW_GROUP - 1) / TW_GROUP; }

/* The pass keeps `width` numbers for each column. */
static ALWAYS_INLINE void tw_scout_advance(tw_scout *restrict scout, int64_t width)
{
    const tw_lines *lines = scout->lines;
    if (scout->at >= scout->end + TW_LANES) {
        if (scout->remaining == 0) return;
        if (--scout->remaining >= TW_SCOUT_ROWS) PREFETCH(lines->starts + scout->order[TW_SCOUT_ROWS]);
        const int64_t k = *scout->order++;
        scout->at = lines->starts[k], scout->end = lines->starts[k + 1];
    }
    const int64_t at = scout->at;
    scout->at += TW_GROUP;
    for (int l = 0; l < TW_GROUP; l += TW_LANES) {
        PREFETCH((const void *)(scout->values + scout->value_size * (uintptr_t)(at + l)));
        PREFETCH((const void *)(scout->positions + scout->position_size * (uintptr_t)(at + l)));
    }
    if (!scout->columns) return;

    /* Unlike a request, a read must stay within the array, so a group ends with its row at the latest. */
    int64_t *slot = scout->trail + scout->groups++ % TW_SCOUT_DELAY;
    const int64_t first = *slot, last_group = scout->end > TW_GROUP ? scout->end - TW_GROUP : 0;
    *slot = at < last_group ? at : last_group;
    if (scout->position_size == 4)
        for (int l = 0; l < TW_GROUP; l++) PREFETCH(scout->columns + width * ((int32_t *)scout->positions)[first + l]);
    else
        for (int l = 0; l < TW_GROUP; l++) PREFETCH(scout->columns + width * ((int64_t *)scout->positions)[first + l]);
}

/* For a pass over these rows. The order must outlast the pass. */
static inline void tw_scout_start(tw_scout *scout, const tw_lines *lines, const int64_t *order, int64_t count,
                                  const double *columns, int width)
{
    const int is_sparse = lines->position_type != TW_DENSE;
    const int outgrows_cache = width * lines->length > CACHED_LENGTH && lines->starts[lines->count] >= TW_GROUP;
    *scout = (tw_scout){
        .lines = lines, .order = order, .remaining = count, .at = INT64_MAX,
        .values = (uintptr_t)lines->values, .value_size = lines->value_type == TW_FLOAT32 ? 4 : 8,
        .positions = (uintptr_t)lines->positions, .position_size = lines->position_type == TW_INT32 ? 4 : 8,
        .columns = is_sparse && outgrows_cache ? columns : NULL,
    };
    /* In place of an array that is not read it asks twice for the other, which is cheaper than a test. */
    if (!is_sparse) scout->positions = scout->values, scout->position_size = scout->value_size;
    if (lines->value_type == TW_ONES) scout->values = scout->positions, scout->value_size = scout->position_size;
    for (int k = 0; k < TW_SCOUT_LEAD; k++) tw_scout_advance(scout, width);
}

#endif
