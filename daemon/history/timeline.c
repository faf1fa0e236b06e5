#include "daemon/history/timeline.h"

#define CLOCK_STEP 30      /* seconds; a smaller one is not worth a note */
#define SERVICES_EVERY 600 /* seconds */

struct minute *timeline_latest(struct timeline *timeline)
{
    assert(timeline->count);
    return &timeline->ring[(timeline->count - 1) % KEPT_MINUTES];
}

static struct minute *open_minute(struct timeline *timeline, double time)
{
    struct minute fresh = minute_new(time);

    if (!timeline->count || timeline_latest(timeline)->time != fresh.time) {
        timeline->count++;
        minute_free(timeline_latest(timeline));
        *timeline_latest(timeline) = fresh;
        delta_free(&timeline->stalled);
    }
    return timeline_latest(timeline);
}

static void add_flows(struct minute *minute, const struct delta *delta)
{
    const double flow[FLOW_COUNT] = {
        [FLOW_COMPACTIONS] = delta->increase[COMPACT_STALLS],
        [FLOW_RECLAIMS] = delta->increase[RECLAIM_STALLS],
        [FLOW_THP_FAULTS] = delta->increase[THP_FAULTS],
        [FLOW_FALLBACKS] = delta->increase[THP_FALLBACKS],
        [FLOW_COLLAPSES] = delta->increase[COLLAPSES],
        [FLOW_PRESSURE] = delta->increase[SOME_PRESSURE],
        [FLOW_OWN_COMPACTIONS] = delta->round.compact_stalls,
        [FLOW_OWN_THP_FAULTS] = delta->round.thp_faults,
    };

    for (size_t i = 0; delta->seconds > 0 && i < FLOW_COUNT; i++)
        minute->flow[i] += flow[i];
}

static void find_most_stalled(struct minute *minute, const struct delta *stalled)
{
    for (size_t i = 0; i < stalled->task_count; i++) {
        const struct task_delta *task = &stalled->task[i];

        if (is_background_thread(task->comm, task->cgroup))
            continue;
        minute_add_stalled(minute, task->comm, task->cgroup,
                           task->increase[TASK_COMPACTION_SECONDS] +
                               task->increase[TASK_RECLAIM_SECONDS] +
                               task->increase[TASK_LIMIT_SECONDS]);
    }
}

static void add_services(struct timeline *timeline, const struct facts *facts)
{
    if (!facts->services.count || facts->time < timeline->services_due ||
        facts->services.time == timeline->services_stored)
        return;
    timeline->services_stored = facts->services.time;
    timeline->services_due = facts->time + SERVICES_EVERY;
    for (size_t i = 0; i < facts->services.count; i++) {
        const struct service *service = &facts->services.service[i];

        minute_add_service(timeline_latest(timeline), service->name,
                           (const double[]){ [SIZE_ANON] = service->anon,
                                             [SIZE_SHARED] = service->shared,
                                             [SIZE_HUGE] = service->huge,
                                             [SIZE_HUGETLB] = service->hugetlb,
                                             [SIZE_ZERO] = service->zero.estimate });
    }
}

static void add_change(void *data, const struct policy_change *change)
{
    struct timeline *timeline = data;

    minute_add_change(timeline_latest(timeline), change);
    if (timeline->on_change)
        timeline->on_change(timeline->data, change);
}

void timeline_add(struct timeline *timeline, double time, const struct facts *facts,
                  const struct delta *delta, const struct report *report)
{
    double step = timeline->count ? time - facts->time - timeline->clock_offset : 0;
    struct minute *minute = open_minute(timeline, time - fmin(delta->seconds, 60) / 2);

    timeline->clock_offset = time - facts->time;
    if (fabs(step) >= CLOCK_STEP) {
        minute->clock_step += round(step);
        timeline->clock_steps++;
    }
    minute->ended = facts->time;
    minute->seconds += delta->seconds;
    if (minute->round_seconds == 0)
        minute->round_time = time - delta->round_seconds;
    minute->round_seconds += delta->round_seconds;
    minute->level[LEVEL_THP] = facts->memory.thp_anon;
    minute->level[LEVEL_AVAILABLE] = facts_available_memory(facts);
    minute->level[LEVEL_UNUSABLE] = facts_worst_fragmentation(facts).unusable;
    add_flows(minute, delta);
    delta_add_subjects(&timeline->stalled, delta);
    find_most_stalled(minute, &timeline->stalled);
    for (size_t i = 0; i < report->finding_count; i++)
        minute_add_finding(minute, report->finding[i].id, &report->finding[i].subject,
                           report->finding[i].severity);
    add_services(timeline, facts);
    policy_compare(&timeline->policy, facts, add_change, timeline);
}

void timeline_end_round(struct timeline *timeline, double started,
                        const struct round_outcome *outcome, const struct results *results)
{
    struct minute *minute = timeline_latest(timeline);
    bool is_first = true;

    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->result[i];
        struct past_result past = { .speedup = result->speedup };

        if (!(result->time >= started) || isnan(result->speedup.estimate))
            continue;
        if (is_first)
            minute->result_count = 0;
        is_first = false;
        CLEAN_COPY(past.benchmark, result->benchmark);
        CLEAN_COPY(past.name, result->name);
        CLEAN_COPY(past.backing, result->backing);
        minute_add_result(minute, &past);
    }
    if (outcome->skip) {
        minute->rounds_skipped++;
        minute_set_skipped(minute, &(struct skipped_round){ started, *outcome });
    } else {
        minute->rounds_completed++;
        minute->round_time = started;
    }
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < MIN(timeline->count, KEPT_MINUTES); i++)
        minute_free(&timeline->ring[i]);
    delta_free(&timeline->stalled);
    free(timeline->policy.known);
}

struct minutes timeline_span(const struct timeline *timeline, struct span span, double now)
{
    struct minutes minutes = { .ring = timeline->ring,
                               .capacity = KEPT_MINUTES,
                               .total = timeline->count,
                               .first = timeline->count,
                               .span = span,
                               .seconds = span.until - span.since,
                               .now = span.open ? now : span.until - timeline->clock_offset };
    const struct minute *earlier;

    while (!span.open && (earlier = minute_at(&minutes, -1)) && earlier->time >= span.until)
        minutes.first--;
    while (
        (earlier = minute_at(&minutes, -1)) &&
        (span.open ? earlier->ended >= now - minutes.seconds : earlier->time + 60 > span.since)) {
        minutes.first--;
        minutes.count++;
    }
    return minutes;
}
