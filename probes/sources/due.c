#include "probes/sources/due.h"

/* Fewer failures than this happen on a healthy host, and no rule judges them. */
#define NOTABLE_FAILURES 20

/* With this share of RAM free, kswapd has no cause to run but a lack of large blocks. */
#define AMPLE_FREE 0.05

/* Memory has moved once it changes by both of these. Less is the noise of an idle host. */
#define NOTABLE_BYTES (32.0 * MIB)
#define NOTABLE_SHARE 0.05

/* No rule judges a smaller change of a cgroup. */
#define RESTING_BYTES (16.0 * MIB)

/* The share of a CPU that a costly source's early readings should stay within. */
#define EARLY_READING_DUTY 0.001

/* The share of its age by which a reading may be renewed early. */
#define TOLERANCE 0.05

struct host_state host_state_of(const struct facts *facts, bool has_warning)
{
    const struct host_memory *memory = &facts->memory;
    const struct vmstat *vmstat = &facts->vmstat;
    const struct pool_usage pools = facts_pool_usage(facts);
    struct host_state state = {
        .oom_kills = vmstat->oom_kill,
        .compaction_failures = vmstat->compact_fail,
        .thp_fallbacks = vmstat->thp_fault_fallback,
        .kswapd_runs = vmstat->pageoutrun,
        .free_share = memory->free / memory->total,
        .used_in_pools = pools.bytes - pools.idle_bytes,
        .anon = memory->anon,
        .thp_anon = memory->thp_anon,
        .shmem = memory->shmem,
        .thp_shmem = memory->thp_shmem,
        .free_in_pool = memory->default_pool.free * memory->default_pool.page_size,
        .has_pods = facts->cgroups.has_pods,
        .has_warning = has_warning,
    };

    for (size_t i = 0; i < facts->services.count; i++)
        state.has_seen_trial |= facts->services.service[i].is_under_trial;
    FORMAT(state.thp_mode, "%s", facts->thp.enabled);
    FORMAT(state.shmem_mode, "%s", facts->thp.shmem);
    return state;
}

bool oom_killer_has_run(const struct host_state *then, const struct host_state *now)
{
    return now->oom_kills > or_zero(then->oom_kills);
}

/* No counter tells of a failed allocation, but each has tried to compact or has woken kswapd. */
bool allocation_may_have_failed(const struct host_state *then, const struct host_state *now)
{
    return now->compaction_failures > or_zero(then->compaction_failures) ||
           now->kswapd_runs > or_zero(then->kswapd_runs);
}

bool large_blocks_are_short(const struct host_state *then, const struct host_state *now)
{
    const double failures = or_zero(now->compaction_failures) - or_zero(then->compaction_failures) +
                            or_zero(now->thp_fallbacks) - or_zero(then->thp_fallbacks);

    return failures >= NOTABLE_FAILURES ||
           (now->free_share >= AMPLE_FREE && allocation_may_have_failed(then, now));
}

/* A process that dies leaves the pool's figures as they were, so no change can be waited for. */
bool pool_is_in_use(const struct host_state *then, const struct host_state *now)
{
    return now->used_in_pools >= NOTABLE_BYTES || then->used_in_pools >= NOTABLE_BYTES;
}

bool host_has_pods(const struct host_state *then, const struct host_state *now)
{
    (void)then;
    return now->has_pods;
}

static bool has_moved(double then, double now)
{
    return fabs(now - then) >= fmax(NOTABLE_BYTES, NOTABLE_SHARE * then);
}

bool services_may_differ(const struct host_state *then, const struct host_state *now)
{
    bool memory_moved =
        has_moved(then->anon, now->anon) || has_moved(then->thp_anon, now->thp_anon) ||
        has_moved(then->shmem, now->shmem) || has_moved(then->thp_shmem, now->thp_shmem) ||
        has_moved(then->free_in_pool, now->free_in_pool);
    bool policy_changed =
        !streq(then->thp_mode, now->thp_mode) || !streq(then->shmem_mode, now->shmem_mode);

    return memory_moved || policy_changed || now->has_warning || now->has_seen_trial;
}

static bool memory_is_at_rest(const struct host_state *then, const struct host_state *now)
{
    const double moved = fmax(fabs(now->anon - then->anon), fabs(now->thp_anon - then->thp_anon)) +
                         fabs(now->shmem - then->shmem) +
                         fabs(or_zero(now->used_in_pools) - or_zero(then->used_in_pools));

    return moved < RESTING_BYTES && !now->has_warning;
}

/* In seconds. */
static double age_when_due(const struct due_rule *rule, double interval,
                           const struct last_reading *last, const struct host_state *now)
{
    const bool rests = rule->resting_age > 0 && memory_is_at_rest(&last->host, now);
    double age = (rests ? rule->resting_age : rule->max_age) * interval;

    if (rule->trigger && rule->trigger(&last->host, now)) {
        double for_its_cost =
            fmin(or_zero(last->seconds) / EARLY_READING_DUTY, rule->costly_min_age * interval);

        age = fmin(age, fmax(rule->min_age * interval, for_its_cost));
    }
    return last->was_cut_short ? fmin(age, interval) : age;
}

double due_time(const struct due_rule *rule, double interval, const struct last_reading *last,
                const struct host_state *now)
{
    double age = age_when_due(rule, interval, last, now);

    return last->time == 0 && isfinite(age) ? 0 : last->time + age;
}

bool is_due(const struct due_rule *rule, double interval, const struct last_reading *last,
            const struct host_state *now, double time)
{
    double age = age_when_due(rule, interval, last, now);

    return isfinite(age) && (last->time == 0 || time - last->time >= (1 - TOLERANCE) * age);
}
