/* The last 24 hours by the minute, in a fixed ring. Its counters are the kernel's: what thpmon's
 * own rounds did is included, and also given apart. What was not read is NAN. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/history/policy.h"
#include "daemon/window/delta.h"
#include "probes/bench/outcome.h"

#define KEPT_MINUTES 1440
#define KEPT_SECONDS (KEPT_MINUTES * 60.0)
#define KEPT_CHANGES 8   /* in one minute; more are counted */
#define KEPT_FINDINGS 32 /* in one minute; the most severe of a report come first */

/* What is summed over a minute. */
enum flow {
    FLOW_COMPACTIONS,
    FLOW_RECLAIMS,
    FLOW_THP_FAULTS,
    FLOW_FALLBACKS,
    FLOW_COLLAPSES,
    FLOW_PRESSURE,
    FLOW_OWN_COMPACTIONS,
    FLOW_OWN_THP_FAULTS,
    FLOW_COUNT
};

/* What is taken from a minute's last reading, without a round's buffers. */
enum level {
    LEVEL_THP,
    LEVEL_AVAILABLE,
    LEVEL_UNUSABLE,
    LEVEL_COUNT
};

/* A round that was refused, stopped early, failed or was killed. */
struct skipped_round {
    double time; /* its start */
    struct round_outcome outcome;
};

/* A finding that held in a minute, with its highest severity. */
struct past_finding {
    const char *id;
    struct subject subject;
    enum severity severity;
};

struct minute {
    double time;    /* its start by the wall clock, which may step */
    double ended;   /* monotonic, at its last reading */
    double seconds; /* that its readings cover */
    double flow[FLOW_COUNT], level[LEVEL_COUNT];
    double round_time;    /* the start of the round that completed in it, or else of its first */
    double round_seconds; /* how long rounds ran in it */
    unsigned rounds_completed, rounds_skipped; /* of those that ended in it */
    struct skipped_round *last_skipped;        /* or NULL */

    struct stall *worst; /* the longest traced stall, or NULL */
    bool worst_in_round;
    char *top_comm, *top_cgroup; /* who stalled for the most time in all, or NULL */
    double top_seconds;

    struct past_finding *findings;
    size_t finding_count;
    struct policy_change *changes;
    size_t change_count; /* may exceed KEPT_CHANGES */
};

/* Zero-initialised is empty. */
struct timeline {
    struct minute ring[KEPT_MINUTES];
    size_t count;         /* of minutes ever begun */
    struct delta stalled; /* the tasks of the latest minute */
    struct policy_watch policy;
};

/* Adds a reading, taken at the wall time `time`. Its delta goes to the minute in which most of the
 * delta's time lay. */
void timeline_add(struct timeline *timeline, double time, const struct facts *facts,
                  const struct delta *delta, const struct report *report);

/* Notes in the latest minute how the round that began at the wall time `started` has ended. */
void timeline_end_round(struct timeline *timeline, double started,
                        const struct round_outcome *outcome);

/* Keeps the stall if it is the longest of the latest minute. */
void timeline_add_stall(struct timeline *timeline, const struct stall *stall, bool own_round);

void timeline_free(struct timeline *timeline);

/* NULL if that rule had no finding on that subject in the minute, which may be NULL too. */
const struct past_finding *minute_finding(const struct minute *minute, const char *id,
                                          const struct subject *subject);

/* The minutes that reach into the last `seconds` before the monotonic time `now`. */
struct minutes {
    const struct timeline *timeline;
    size_t first, count;
    double seconds, now;
    bool round_running;
};
struct minutes timeline_recent(const struct timeline *timeline, double seconds, double now);

/* From 0, the oldest. With -1, the minute before them, or NULL if that is not kept. */
const struct minute *minute_at(const struct minutes *minutes, ptrdiff_t index);
