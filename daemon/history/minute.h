/* One minute of a host's past. Its counters are the kernel's: what thpmon's own rounds did is
 * included, and also given apart. What was not read is NAN. Times are in seconds since 1970. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/history/policy.h"
#include "probes/bench/outcome.h"
#include "probes/trace/tracer.h"

/* The most that a minute keeps. */
#define KEPT_CHANGES 8   /* more are counted */
#define KEPT_FINDINGS 32 /* the most severe of a report come first */
#define KEPT_SERVICES 10
#define KEPT_RESULTS 16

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

enum service_size {
    SIZE_ANON,
    SIZE_SHARED,
    SIZE_HUGE,
    SIZE_HUGETLB,
    SIZE_ZERO,
    SIZE_COUNT
};

/* Their keys in JSON. A round's own flows have none, as they are stored with the round. */
extern const char *const rate_keys[FLOW_COUNT], *const level_keys[LEVEL_COUNT];
extern const char *const size_keys[SIZE_COUNT];

/* A round that was refused, stopped early, failed or was killed. */
struct skipped_round {
    double time; /* its start */
    struct round_outcome outcome;
};

/* Of a round with a skip: "refused", "stopped", "failed" or "killed". */
const char *round_status(const struct round_outcome *outcome);

/* A finding that held in a minute, with its highest severity. */
struct past_finding {
    char id[32];
    struct subject subject;
    enum severity severity;
};

struct past_service {
    char *name;
    double bytes[SIZE_COUNT];
};

struct past_result {
    char benchmark[16], name[32], backing[16];
    struct interval speedup;
};

/* A start of the daemon, and the host as it was then. */
struct daemon_start {
    double time, booted;
    char version[24], kernel[96];
    char enabled[MODE_SIZE], defrag[MODE_SIZE], shmem[MODE_SIZE];
};

struct minute {
    double time;    /* its start by the wall clock, which may step */
    double ended;   /* at its last reading, on a clock that does not */
    double seconds; /* that its readings cover */
    double flow[FLOW_COUNT], level[LEVEL_COUNT];
    double round_time;    /* the start of the round that completed in it, or else of its first */
    double round_seconds; /* how long rounds ran in it */
    unsigned rounds_completed, rounds_skipped; /* of those that ended in it */
    struct skipped_round *last_skipped;        /* or NULL */
    struct past_result *results;
    size_t result_count;

    struct stall *worst; /* the longest traced stall, or NULL */
    bool worst_in_round;
    char *top_comm, *top_cgroup; /* who stalled for the most time in all, or NULL */
    double top_seconds;

    struct past_finding *findings;
    size_t finding_count;
    struct policy_change *changes;
    size_t change_count;           /* may exceed KEPT_CHANGES */
    struct past_service *services; /* the largest, in some minutes only */
    size_t service_count;

    struct daemon_start *start; /* the last in it, or NULL */
    unsigned earlier_starts;    /* in it too */
    double stopped;             /* when the daemon stopped in good order, or 0 */
    double clock_step;          /* seconds by which the wall clock jumped, or 0 */
};

/* The empty minute in which `time` lies. */
struct minute minute_new(double time);
void minute_free(struct minute *minute);

/* NULL if that rule had no finding on that subject in the minute, which may be NULL too. */
const struct past_finding *minute_finding(const struct minute *minute, const char *id,
                                          const struct subject *subject);
bool minute_same_findings(const struct minute *a, const struct minute *b);

/* These copy what they are given, if there is room for it. */
void minute_add_finding(struct minute *minute, const char *id, const struct subject *subject,
                        enum severity severity);
void minute_add_change(struct minute *minute, const struct policy_change *change);
void minute_add_result(struct minute *minute, const struct past_result *result);
void minute_add_service(struct minute *minute, const char *name, const double bytes[SIZE_COUNT]);
void minute_set_start(struct minute *minute, const struct daemon_start *start);
void minute_set_skipped(struct minute *minute, const struct skipped_round *skipped);

/* These keep what they are given if it took longer than what the minute has. An empty `comm` stands
 * for tasks that are not known by name. */
void minute_add_stall(struct minute *minute, const struct stall *stall, bool own_round);
void minute_add_stalled(struct minute *minute, const char *comm, const char *cgroup,
                        double seconds);

/* Adds a later part of the same minute, as a restart leaves. */
void minute_merge(struct minute *minute, const struct minute *later);
