#include "daemon/history/timeline.h"

static struct minute *latest(struct timeline *timeline)
{
    return &timeline->ring[(timeline->count - 1) % KEPT_MINUTES];
}

static void free_stall(struct stall *stall)
{
    if (!stall)
        return;
    free(stall->comm);
    free(stall->cgroup);
    free(stall);
}

static void free_minute(struct minute *minute)
{
    free_stall(minute->worst);
    free(minute->top_comm);
    free(minute->top_cgroup);
    free(minute->last_skipped);
    for (size_t i = 0; i < minute->finding_count; i++)
        free(minute->findings[i].subject.name);
    free(minute->findings);
    free(minute->changes);
}

static struct minute *open_minute(struct timeline *timeline, double time)
{
    double start = floor(time / 60) * 60;

    if (!timeline->count || latest(timeline)->time != start) {
        timeline->count++;
        free_minute(latest(timeline));
        *latest(timeline) = (struct minute){ .time = start, .level = { NAN, NAN, NAN } };
        delta_free(&timeline->stalled);
    }
    return latest(timeline);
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
        double seconds = task->increase[TASK_COMPACTION_SECONDS] +
                         task->increase[TASK_RECLAIM_SECONDS] + task->increase[TASK_LIMIT_SECONDS];

        if (seconds <= minute->top_seconds)
            continue;
        free(minute->top_comm);
        free(minute->top_cgroup);
        /* If the tasks without a series lead, nobody is known to have stalled most. */
        minute->top_comm = *task->comm ? check_alloc(strdup(task->comm)) : NULL;
        minute->top_cgroup = check_alloc(strdup(task->cgroup));
        minute->top_seconds = seconds;
    }
}

const struct past_finding *minute_finding(const struct minute *minute, const char *id,
                                          const struct subject *subject)
{
    for (size_t i = 0; minute && i < minute->finding_count; i++)
        if (streq(minute->findings[i].id, id) &&
            same_subject(&minute->findings[i].subject, subject))
            return &minute->findings[i];
    return NULL;
}

static void add_finding(struct minute *minute, const struct finding *finding)
{
    struct past_finding *past =
        (struct past_finding *)minute_finding(minute, finding->id, &finding->subject);

    if (past) {
        past->severity = MAX(past->severity, finding->severity);
    } else if (minute->finding_count < KEPT_FINDINGS) {
        *APPEND(minute->findings, minute->finding_count) =
            (struct past_finding){ finding->id,
                                   { finding->subject.kind,
                                     check_alloc(strdup(finding->subject.name)) },
                                   finding->severity };
    }
}

static void add_change(void *data, const struct policy_change *change)
{
    struct minute *minute = data;

    if (minute->change_count < KEPT_CHANGES)
        *APPEND(minute->changes, minute->change_count) = *change;
    else
        minute->change_count++;
}

void timeline_add(struct timeline *timeline, double time, const struct facts *facts,
                  const struct delta *delta, const struct report *report)
{
    struct minute *minute = open_minute(timeline, time - fmin(delta->seconds, 60) / 2);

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
        add_finding(minute, &report->finding[i]);
    policy_compare(&timeline->policy, facts, add_change, minute);
}

void timeline_end_round(struct timeline *timeline, double started,
                        const struct round_outcome *outcome)
{
    struct minute *minute = latest(timeline);

    assert(timeline->count);
    if (!outcome->skip) {
        minute->rounds_completed++;
        minute->round_time = started;
        return;
    }
    minute->rounds_skipped++;
    minute->last_skipped = check_alloc(realloc(minute->last_skipped, sizeof *minute->last_skipped));
    *minute->last_skipped = (struct skipped_round){ started, *outcome };
}

void timeline_add_stall(struct timeline *timeline, const struct stall *stall, bool own_round)
{
    struct minute *minute = latest(timeline);

    if (!timeline->count || (minute->worst && minute->worst->seconds >= stall->seconds))
        return;
    free_stall(minute->worst);
    minute->worst = check_alloc(malloc(sizeof *stall));
    *minute->worst = *stall;
    minute->worst->comm = check_alloc(strdup(stall->comm));
    minute->worst->cgroup = check_alloc(strdup(stall->cgroup));
    minute->worst_in_round = own_round;
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < MIN(timeline->count, KEPT_MINUTES); i++)
        free_minute(&timeline->ring[i]);
    delta_free(&timeline->stalled);
    free(timeline->policy.known);
}

const struct minute *minute_at(const struct minutes *minutes, ptrdiff_t index)
{
    size_t number = minutes->first + (size_t)index, count = minutes->timeline->count;

    return number < count && count - number <= KEPT_MINUTES
               ? &minutes->timeline->ring[number % KEPT_MINUTES]
               : NULL;
}

struct minutes timeline_recent(const struct timeline *timeline, double seconds, double now)
{
    struct minutes minutes = { timeline, timeline->count, 0, seconds, now };
    const struct minute *earlier;

    while ((earlier = minute_at(&minutes, -1)) && earlier->ended >= now - seconds) {
        minutes.first--;
        minutes.count++;
    }
    return minutes;
}
