/* The last 24 hours by the minute, in a fixed ring. Unlike the findings, it leaves nothing out:
 * thpmon's own rounds are counted with the rest, and marked. What was not read is NAN. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/history/policy.h"
#include "daemon/window/window.h"

#define KEPT_MINUTES 1440
#define KEPT_SECONDS (KEPT_MINUTES * 60.0)
#define KEPT_CHANGES 8 /* in one minute; more are counted */

/* What is summed over a minute. */
enum flow {
    FLOW_COMPACTIONS,
    FLOW_RECLAIMS,
    FLOW_THP_FAULTS,
    FLOW_FALLBACKS,
    FLOW_COLLAPSES,
    FLOW_PRESSURE,
    FLOW_OWN_COMPACTIONS,
    FLOW_OWN_SKIPS, /* rounds that a guard refused or cut short */
    FLOW_COUNT
};

/* What is taken from a minute's last reading outside a round. */
enum level {
    LEVEL_THP,
    LEVEL_AVAILABLE,
    LEVEL_UNUSABLE,
    LEVEL_COUNT
};

struct minute {
    double time;    /* its start by the wall clock, which may step */
    double ended;   /* monotonic, at its last reading */
    double seconds; /* that its readings cover */
    double flow[FLOW_COUNT], level[LEVEL_COUNT];
    double round_time, round_seconds; /* the start of its first round, and the length of all */

    struct stall *worst; /* the longest traced stall, or NULL */
    bool worst_in_round;
    char *top_comm, *top_cgroup; /* who stalled for the most time in all, or NULL */
    double top_seconds;

    uint8_t severity[RULE_COUNT]; /* the highest, for each of timeline.rule */
    struct policy_change *changes;
    size_t change_count; /* may exceed KEPT_CHANGES */
};

/* Zero-initialised is empty. */
struct timeline {
    struct minute ring[KEPT_MINUTES];
    size_t count; /* of minutes ever begun */
    const char *rule[RULE_COUNT];

    double total[FLOW_COUNT];
    struct span last;    /* the totals at the last reading */
    struct span stalled; /* tasks, in the latest minute */
    struct policy_watch policy;
    uint64_t stall_cursor;
};

struct reading {
    double time, monotonic;
    const struct snapshot *snapshot;
    const struct report *report;
    bool own_round; /* thpmon's round ran ever since the previous reading */
};

/* All that changed since the previous reading goes to the minute in which most of that time lay. */
void timeline_add(struct timeline *timeline, const struct reading *reading);

/* Offers a stall to the latest minute. */
void timeline_add_stall(struct timeline *timeline, const struct stall *stall, bool own_round);

void timeline_free(struct timeline *timeline);

/* The minutes that reach into the last `seconds` before the monotonic time `now`. */
struct minutes {
    const struct timeline *timeline;
    size_t first, count;
    double seconds, now;
};
struct minutes timeline_recent(const struct timeline *timeline, double seconds, double now);

/* From 0, the oldest. With -1, the minute before them, or NULL if that is not kept. */
const struct minute *minute_at(const struct minutes *minutes, ptrdiff_t index);
