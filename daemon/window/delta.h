/* What changed between two readings. The rules and the history both start from this. */
#pragma once

#include "probes/facts/facts.h"
#include "probes/own_round/usage.h"
#include "probes/trace/stall.h"

#define COSTLY_ORDER 3 /* above it, the kernel reclaims in order to compact, and may give up */

enum host_counter {
    COMPACT_STALLS,
    COMPACT_FAILURES,
    RECLAIM_STALLS,
    DIRECTLY_RECLAIMED,
    KSWAPD_RECLAIMED,
    THP_FAULTS,
    THP_FALLBACKS,
    THP_LIMIT_FALLBACKS, /* the fallbacks that a cgroup's limit caused */
    MTHP_FAULTS,         /* of every size, granted or not */
    COLLAPSES,
    COLLAPSE_FAILURES,
    BACKGROUND_COLLAPSES,
    PAGE_FAULTS,
    HINT_FAULTS,
    LOCAL_HINT_FAULTS,
    BALANCED_PAGES,
    SWAPPED_OUT,
    POOL_FAILURES,
    FILE_THP_FAULTS, /* of shared memory, granted or not */
    POOL_GROWTH,     /* pages that pools took or failed to get */
    NODE_RECLAIMS,
    MIGRATION_FAILURES,
    SPLIT_MAPPINGS, /* of THPs, which may stay whole */
    SPLIT_PAGES,
    OOM_KILLS,
    SOME_PRESSURE, /* in seconds */
    FULL_PRESSURE, /* in seconds */
    KCOMPACTD_SECONDS,
    KHUGEPAGED_SECONDS,
    ANON_GROWTH, /* may be negative */
    THP_GROWTH,  /* may be negative */
    HOST_COUNTER_COUNT
};

enum task_counter {
    TASK_COMPACTIONS,
    TASK_COMPACTION_SECONDS,
    TASK_RECLAIM_SECONDS,
    TASK_LIMIT_SECONDS, /* in reclaim at its cgroup's limit */
    TASK_COLLAPSES,
    TASK_ADDED_PAGES,  /* the base pages that those collapses filled with zeroes */
    TASK_SUCCESSES,    /* its compactions that made a block */
    TASK_KSWAPD_WAKES, /* by its requests for more than one page */
    TASK_WAKE_ORDER,   /* of those */
    TASK_LONGEST,      /* its longest wait for a large block */
    TASK_ORDER,        /* of the blocks that it compacted for */
    TASK_COUNTER_COUNT
};

/* Over several readings, such a one is the highest value and not the sum. */
static inline bool is_task_maximum(enum task_counter counter)
{
    return counter == TASK_LONGEST || counter == TASK_ORDER || counter == TASK_WAKE_ORDER;
}

/* The processes of one name in one cgroup. Empty names stand for all that the tracer left out. */
struct task_delta {
    char *comm, *cgroup;
    double increase[TASK_COUNTER_COUNT];
};

struct node_delta {
    uint64_t id;
    double hits, spills; /* allocations meant for it that it served, and that another node did */
    double unusable;     /* the highest share of its free memory too scattered for a THP */
    double least_free;
};

/* Zero-initialised is empty. An increase is NAN if a reading lacked the counter, or if it fell. */
struct delta {
    double seconds;
    double increase[HOST_COUNTER_COUNT];
    double round_seconds;     /* the part of the time in which thpmon's own round ran */
    struct round_usage round; /* and its part of the increases */
    struct task_delta *task;  /* sorted by cgroup, then name */
    struct node_delta *node;  /* sorted by id */
    size_t task_count, node_count;
};

void delta_free(struct delta *delta);

/* The totals of one reading, without tasks. Its seconds are the uptime, or NAN. */
struct delta delta_since_boot(const struct facts *facts);

/* Adds the times and the host's counters; the tasks and the nodes. */
void delta_add_host(struct delta *sum, const struct delta *delta);
void delta_add_subjects(struct delta *sum, const struct delta *delta);

/* Takes the round's part out of the increases. */
void delta_subtract_round(struct delta *delta);

void delta_count_task(struct delta *delta, const char *comm, const char *cgroup,
                      enum task_counter counter, double value);

/* NULL if the delta has no such node. */
const struct node_delta *delta_node(const struct delta *delta, uint64_t id);

/* Keeps the totals of the previous reading, which need delta_free. Zero-initialised is new. */
struct delta_reader {
    bool started;
    bool has_grown; /* some counter has risen since the first reading */
    double time;
    struct delta totals;
    uint64_t stall_cursor;
};

/* Returns the change since the previous call; the first covers 0 seconds. `tracer` may be NULL.
 * `rounds` has the totals of all rounds so far, and `in_round` says if one ran in between. */
struct delta delta_read(struct delta_reader *reader, const struct facts *facts,
                        struct tracer *tracer, const struct round_usage *rounds, bool in_round);

/* The same without tasks, from totals that the caller has gathered, which the reader takes over. */
struct delta delta_advance(struct delta_reader *reader, struct delta totals, double time,
                           bool in_round);
