#include "parallel.h"

#include <time.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif

#define SLICE_WORK 4e6    /* a few milliseconds */
#define POLL_SECONDS 0.04 /* each check takes the GIL, which may mean a wait */
#define STALL_SECONDS 1e-3
#define MAX_SOLITUDE_SECONDS 0.1

static int (*check_interrupt)(void);

#if defined(_OPENMP) && defined(__GNUC__) && !defined(__clang__) && !defined(_WIN32)
#include <pthread.h>

/* A forked child would wait for ever on libgomp's pool, whose threads it lacks. Both sides start a new one. */
static void release_threads(void) { omp_pause_resource_all(omp_pause_soft); }
static void prepare_for_forks(void) { pthread_atfork(release_threads, NULL, NULL); }
#else
static void prepare_for_forks(void) {}
#endif

void tw_parallel_init(int (*check)(void))
{
    check_interrupt = check;
    prepare_for_forks();
}

static double seconds(void)
{
    struct timespec clock;
    timespec_get(&clock, TIME_UTC);
    return (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
}

int tw_poll(void)
{
    static THREAD_LOCAL double last_check;
    const double now = seconds();
    if (now >= last_check && now < last_check + POLL_SECONDS) return 0;
    last_check = now;
    return check_interrupt();
}

/* The first item of the given slice, when there are `slices` of equal work. */
static int64_t boundary(const tw_split *split, int64_t slice, int64_t slices)
{
    if (slice == slices) return split->count;
    if (!split->starts) return split->count * slice / slices;
    const int64_t *starts = split->starts;
    const double goal = (double)(starts[split->count] - starts[0] + split->count) * (double)slice / (double)slices;
    int64_t low = 0, high = split->count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if ((double)(starts[middle] - starts[0] + middle) < goal) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Only the thread that called tw_run may poll. */
static tw_slice run_part(tw_body body, void *job, const tw_split *split, int part, int polls, volatile int *interrupted)
{
    const int64_t each = 1 + (int64_t)(split->work / split->parts / SLICE_WORK), all = each * split->parts;
    tw_slice slice = {.part = part, .last = boundary(split, part * each, all)};
    for (int64_t k = 1; k <= each && !*interrupted; k++) {
        slice.first = slice.last;
        slice.last = boundary(split, part * each + k, all);
        if (slice.first < slice.last) body(job, &slice);
        if (split->work > SLICE_WORK / 100 && polls && tw_poll() < 0) *interrupted = 1;
    }
    return slice;
}

/* When other work has the cores, every loop waits for a thread that is not running, and a fit can take 30 times as
   long. So after such a wait the parts run one after another for a while, and for longer if it recurs. The results
   are the same either way. */
static THREAD_LOCAL struct {
    double start, length;
} solitude;

static void run_together(tw_body body, void *job, const tw_split *split, tw_slice *finished, volatile int *interrupted)
{
    const double start = seconds();
    double busy[TW_MAX_PARTS], longest = 0;
    int part;
#pragma omp parallel for num_threads(split->parts) schedule(static, 1)
    for (part = 0; part < split->parts; part++) {
        const double begun = seconds();
        finished[part] = run_part(body, job, split, part, part == 0, interrupted);
        busy[part] = seconds() - begun;
    }
    for (part = 0; part < split->parts; part++) longest = busy[part] > longest ? busy[part] : longest;
    const double end = seconds(), wait = end - start - longest;
    if (wait > STALL_SECONDS && wait > longest) {
        const int recurs = start < solitude.start + solitude.length + 2 * wait;
        solitude.length = recurs ? 4 * solitude.length + wait : wait;
        solitude.length = solitude.length < MAX_SOLITUDE_SECONDS ? solitude.length : MAX_SOLITUDE_SECONDS;
        solitude.start = end;
    }
}

static int is_solitary(void)
{
    const double now = seconds();
    return now >= solitude.start && now < solitude.start + solitude.length;
}

int tw_run(tw_body body, void *job, tw_split split, double *totals)
{
    tw_slice finished[TW_MAX_PARTS];
    volatile int interrupted = 0;
    int part;
    if (split.parts > 1 && !is_solitary()) run_together(body, job, &split, finished, &interrupted);
    else
        for (part = 0; part < split.parts; part++) finished[part] = run_part(body, job, &split, part, 1, &interrupted);
    for (int k = 0; totals && k < TW_SUMS; k++) {
        totals[k] = 0;
        for (part = 0; part < split.parts; part++) totals[k] += finished[part].sums[k];
    }
    return -interrupted;
}
