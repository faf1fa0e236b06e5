/* When a source is due: the one rule, and the triggers that a row can name. */
#pragma once

#include "probes/facts/facts.h"

/* What the triggers compare: now, and at a source's last reading. */
struct host_state {
    double oom_kills, compaction_failures, thp_fallbacks, kswapd_runs; /* since boot */
    double free_share;                                                 /* of RAM */
    double anon, thp_anon, shmem, thp_shmem, free_in_pool, used_in_pools;
    char thp_mode[MODE_SIZE], shmem_mode[MODE_SIZE];
    bool has_pods;
    bool has_seen_trial; /* the services were last read while a trial moved the pages of one */
    bool has_warning;    /* a finding that is a warning or worse holds */
};
struct host_state host_state_of(const struct facts *facts, bool has_warning);

typedef bool due_trigger(const struct host_state *then, const struct host_state *now);
bool oom_killer_has_run(const struct host_state *then, const struct host_state *now);
bool allocation_may_have_failed(const struct host_state *then, const struct host_state *now);
bool large_blocks_are_short(const struct host_state *then, const struct host_state *now);
bool pool_is_in_use(const struct host_state *then, const struct host_state *now);
bool host_has_pods(const struct host_state *then, const struct host_state *now);
bool services_may_differ(const struct host_state *then, const struct host_state *now);

/* A source is due once its reading is `max_age` old, or `min_age` while its trigger holds. Ages are
 * in seconds on the loop, and in scan intervals off it. Zero-initialised is always due. */
struct due_rule {
    double max_age; /* INFINITY if only the trigger makes it due */
    double
        resting_age; /* replaces it while the host's memory use stands still; 0 if nothing does */
    due_trigger *trigger;
    double min_age;
    double costly_min_age; /* `min_age` rises up to this where a reading takes long */
    double expiry;         /* seconds after which a reading is dropped; 0 for never */
};

/* A `min_age` that by default is shorter than the hold of a finding, which so starts with its
 * explanation. */
#define PROMPTLY (1.0 / 6)

/* A source's last reading. Zero-initialised is none, on a host that has just booted. */
struct last_reading {
    double time;    /* on the monotonic clock; 0 if there is none */
    double seconds; /* that it took */
    bool was_cut_short;
    struct host_state host;
};

/* When the source is due, on the monotonic clock: 0 for at once, INFINITY for not as things are.
 * The rule's ages are multiples of `interval`, in seconds. */
double due_time(const struct due_rule *rule, double interval, const struct last_reading *last,
                const struct host_state *now);

/* The same question for this instant. It says yes a little early, so that a caller who comes at
 * the rule's own interval does not just miss it. */
bool is_due(const struct due_rule *rule, double interval, const struct last_reading *last,
            const struct host_state *now, double time);
