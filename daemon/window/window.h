/* What changed between readings, kept in fixed rings, and summed over any recent span. */
#pragma once

#include "lib/parse.h"
#include "probes/metrics/snapshot.h"
#include "probes/trace/tracer.h"

enum series {
    COMPACT_STALLS,
    COMPACT_FAILURES,
    RECLAIM_STALLS,
    DIRECTLY_RECLAIMED,
    THP_FAULTS,
    THP_FALLBACKS,
    THP_REFUSALS, /* the fallbacks that a cgroup's limit caused */
    MTHP_FAULTS,  /* of every size, granted or not */
    COLLAPSES,
    COLLAPSE_FAILURES,
    BACKGROUND_COLLAPSES,
    PAGE_FAULTS,
    HINT_FAULTS,
    LOCAL_HINT_FAULTS,
    BALANCED_PAGES,
    SWAPPED_OUT,
    POOL_FAILURES,
    SOME_WAITING,
    ALL_WAITING,
    KCOMPACTD_SECONDS,
    KHUGEPAGED_SECONDS,
    ANON_GROWTH, /* the only one that may fall */
    SERIES_COUNT
};

enum amount {
    TASK_COMPACTIONS,
    TASK_COMPACTION_SECONDS,
    TASK_RECLAIM_SECONDS,
    TASK_LIMIT_SECONDS, /* in reclaim at its cgroup's limit */
    TASK_COLLAPSES,
    NODE_HITS,
    NODE_SPILLS,
    TASK_LONGEST, /* its longest wait for a large block: a maximum, not a sum */
    AMOUNT_COUNT
};

/* What a process name in a cgroup paid, or a node, which has its id as name. */
struct tally {
    char *name, *cgroup;
    double amount[AMOUNT_COUNT];
};

struct tallies {
    struct tally *tally;
    size_t count;
    size_t next; /* where a search starts, as names come in the same order each time */
};

/* A stretch of time. An increase is NAN if any reading in it lacked the counter. */
struct span {
    double seconds, left_out;
    double increase[SERIES_COUNT];
    double unusable; /* the worst that any node was, at any reading */
    struct tallies tasks, nodes;
};

#define RING_LENGTH 48
struct ring {
    double reach, step; /* readings closer than the step share a span */
    struct span span[RING_LENGTH];
    size_t count; /* of spans ever begun */
};

/* Zero-initialised is empty. Call history_fit before adding. */
struct history {
    struct ring fine, coarse; /* two, so that a long reach does not blur a short window */

    bool started, moved; /* it has a reading; some total has changed since */
    double time, total[SERIES_COUNT];
    struct snapshot named; /* the last totals of tasks and nodes */

    char first_mode[MODE_SIZE], mode[MODE_SIZE];
    double mode_changed;
};

/* Takes the time between readings, the usual span to be asked for, and the longest. */
void history_fit(struct history *history, double interval, double window, double longest);

/* Adds a reading, at a monotonic time. With `own`, all since the previous one is left out. */
void history_add(struct history *history, const struct snapshot *snapshot, double time, bool own);

/* Adds the tracer's stalls after *cursor to the latest reading, or with `own` passes over them. */
void history_add_stalls(struct history *history, const struct tracer *tracer, uint64_t *cursor,
                        bool own);

void history_free(struct history *history);

/* The latest `seconds` that count, or as many as there are. Free it. */
struct span history_span(const struct history *history, double seconds);

/* The same without tasks and nodes, so with nothing to free. */
struct span history_totals(const struct history *history, double seconds);

/* The lowest rate in any fifth of those seconds, which a burst leaves low. */
double history_lowest_rate(const struct history *history, enum series series, double seconds);

/* The totals of one sample. Its seconds are the uptime, or NAN. Free it. */
struct span span_since_boot(const struct snapshot *snapshot);
void span_free(struct span *span);

/* Adds to the tally of that name, which is made if need be. */
void tallies_add(struct tallies *tallies, const char *name, const char *cgroup, enum amount amount,
                 double value);
