/* Parallel loops that give the same bits on every run and can be interrupted. */
#ifndef TALWEG_PARALLEL_H
#define TALWEG_PARALLEL_H

#include <stdint.h>

enum { TW_MAX_PARTS = 256, TW_SUMS = 4 };

/* How the items of a loop are shared out. One unit of work is a visit to one entry of a sparse matrix. */
typedef struct {
    int64_t count;
    const int64_t *starts; /* the running total of the items' sizes, or NULL if they are all alike */
    double work;
    int parts; /* at most one thread runs each */
} tw_split;

/* A range of items. The slices of a part run in order, on one thread, and add to the same sums. */
typedef struct {
    int part;
    int64_t first, last;
    double sums[TW_SUMS];
} tw_slice;

typedef void (*tw_body)(void *job, tw_slice *slice);

/* Call once. `check` returns -1 when the user has asked to stop. */
void tw_parallel_init(int (*check)(void));

/* Runs that check if it is due. Cheap enough to call once for each step of an algorithm. */
int tw_poll(void);

/* Runs the body on every slice. `totals`, if given, gets the parts' sums, added in order. -1 if interrupted. */
int tw_run(tw_body body, void *job, tw_split split, double *totals);

#endif
