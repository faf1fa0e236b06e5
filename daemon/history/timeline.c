#include "daemon/history/timeline.h"

#include "daemon/findings/memory.h"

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
    free(minute->changes);
}

static struct minute *open_minute(struct timeline *timeline, double time)
{
    double start = floor(time / 60) * 60;

    if (!timeline->count || latest(timeline)->time != start) {
        timeline->count++;
        free_minute(latest(timeline));
        *latest(timeline) = (struct minute){ .time = start, .level = { NAN, NAN, NAN } };
        span_free(&timeline->stalled);
    }
    return latest(timeline);
}

static double sum_of(const struct snapshot *snapshot, enum metric_id metric)
{
    double sum = 0;

    FOR_SAMPLES (sample, snapshot, metric)
        sum += sample_value(sample);
    return sum;
}

/* A counter that fell was replaced, as when a replay's files change, and tells nothing. */
static void add_flows(struct timeline *timeline, const struct span *totals,
                      const struct snapshot *snapshot)
{
    const double now[FLOW_COUNT] = {
        [FLOW_COMPACTIONS] = totals->increase[COMPACT_STALLS],
        [FLOW_RECLAIMS] = totals->increase[RECLAIM_STALLS],
        [FLOW_THP_FAULTS] = totals->increase[THP_FAULTS],
        [FLOW_FALLBACKS] = totals->increase[THP_FALLBACKS],
        [FLOW_COLLAPSES] = totals->increase[COLLAPSES],
        [FLOW_PRESSURE] = totals->increase[SOME_WAITING],
        [FLOW_OWN_COMPACTIONS] = sum_of(snapshot, M_BENCH_COMPACT_STALLS),
        [FLOW_OWN_SKIPS] = sum_of(snapshot, M_BENCH_SKIPS),
    };

    for (size_t i = 0; i < FLOW_COUNT; i++) {
        if (latest(timeline)->seconds > 0)
            latest(timeline)->flow[i] +=
                now[i] >= timeline->total[i] ? now[i] - timeline->total[i] : NAN;
        timeline->total[i] = now[i];
    }
}

static const struct tally *find_task(const struct tallies *tasks, const struct tally *wanted)
{
    for (size_t i = 0; i < tasks->count; i++)
        if (streq(tasks->tally[i].name, wanted->name) &&
            streq(tasks->tally[i].cgroup, wanted->cgroup))
            return &tasks->tally[i];
    return NULL;
}

/* A task's totals start from 0 again after its series expired. */
static void add_tasks(struct timeline *timeline, const struct tallies *tasks)
{
    static const enum amount times[] = { TASK_COMPACTION_SECONDS, TASK_RECLAIM_SECONDS,
                                         TASK_LIMIT_SECONDS };
    struct tallies *stalled = &timeline->stalled.tasks;
    struct minute *minute = latest(timeline);

    for (size_t i = 0; i < tasks->count; i++) {
        const struct tally *task = &tasks->tally[i];
        const struct tally *before = find_task(&timeline->last.tasks, task);

        for (size_t kind = 0; kind < LENGTH(times); kind++) {
            double now = task->amount[times[kind]], then = before ? before->amount[times[kind]] : 0;

            tallies_add(stalled, task->name, task->cgroup, times[0],
                        now >= then ? now - then : now);
        }
    }
    for (size_t i = 0; i < stalled->count; i++) {
        if (stalled->tally[i].amount[times[0]] <= minute->top_seconds)
            continue;
        free(minute->top_comm);
        free(minute->top_cgroup);
        /* If the tasks without a series lead, nobody is known to have stalled most. */
        minute->top_comm =
            *stalled->tally[i].name ? check_alloc(strdup(stalled->tally[i].name)) : NULL;
        minute->top_cgroup = check_alloc(strdup(stalled->tally[i].cgroup));
        minute->top_seconds = stalled->tally[i].amount[times[0]];
    }
}

static void add_findings(struct timeline *timeline, const struct report *report)
{
    for (size_t i = 0; i < RULE_COUNT && report->finding[i].severity; i++) {
        uint8_t *severity = latest(timeline)->severity;
        size_t rule = 0;

        while (timeline->rule[rule] && !streq(timeline->rule[rule], report->finding[i].id))
            rule++;
        timeline->rule[rule] = report->finding[i].id;
        severity[rule] = MAX(severity[rule], (uint8_t)report->finding[i].severity);
    }
}

static void add_change(void *data, const struct policy_change *change)
{
    struct minute *minute = data;

    if (++minute->change_count > KEPT_CHANGES)
        return;
    minute->changes =
        check_alloc(reallocarray(minute->changes, minute->change_count, sizeof *change));
    minute->changes[minute->change_count - 1] = *change;
}

void timeline_add(struct timeline *timeline, const struct reading *reading)
{
    const struct snapshot *snapshot = reading->snapshot;
    double seconds = timeline->count ? reading->monotonic - latest(timeline)->ended : 0;
    struct minute *minute = open_minute(timeline, reading->time - fmin(seconds, 60) / 2);
    struct span totals = span_since_boot(snapshot);

    minute->ended = reading->monotonic;
    minute->seconds += seconds;
    if (reading->own_round) {
        minute->round_time =
            minute->round_seconds > 0 ? minute->round_time : reading->time - seconds;
        minute->round_seconds += seconds;
    } else {
        minute->level[LEVEL_THP] = gauge(snapshot, M_THP_ANON);
        minute->level[LEVEL_AVAILABLE] = memory_available(snapshot);
        minute->level[LEVEL_UNUSABLE] = totals.unusable;
    }
    add_flows(timeline, &totals, snapshot);
    add_tasks(timeline, &totals.tasks);
    add_findings(timeline, reading->report);
    policy_compare(&timeline->policy, snapshot, add_change, minute);
    span_free(&timeline->last);
    timeline->last = totals;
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
    span_free(&timeline->last);
    span_free(&timeline->stalled);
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
