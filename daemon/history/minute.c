#include "daemon/history/minute.h"

const char *const rate_keys[FLOW_COUNT] = {
    [FLOW_COMPACTIONS] = "compaction_stalls_per_second",
    [FLOW_RECLAIMS] = "reclaim_stalls_per_second",
    [FLOW_THP_FAULTS] = "thp_faults_per_second",
    [FLOW_FALLBACKS] = "thp_fallbacks_per_second",
    [FLOW_COLLAPSES] = "thp_collapses_per_second",
    [FLOW_PRESSURE] = "memory_pressure_ratio",
};
const char *const level_keys[LEVEL_COUNT] = { "thp_anon_bytes", "memory_available_bytes",
                                              "unusable_free_ratio" };
const char *const size_keys[SIZE_COUNT] = { "anon_bytes", "shared_bytes", "huge_bytes",
                                            "hugetlb_bytes", "zero_bytes" };

struct minute minute_new(double time)
{
    return (struct minute){ .time = floor(time / 60) * 60, .level = { NAN, NAN, NAN } };
}

static void free_stall(struct stall *stall)
{
    if (!stall)
        return;
    free((char *)stall->outcome);
    free(stall->comm);
    free(stall->cgroup);
    free(stall);
}

static void clear_services(struct minute *minute)
{
    while (minute->service_count)
        free(minute->services[--minute->service_count].name);
}

void minute_free(struct minute *minute)
{
    free_stall(minute->worst);
    free(minute->top_comm);
    free(minute->top_cgroup);
    free(minute->last_skipped);
    free(minute->results);
    for (size_t i = 0; i < minute->finding_count; i++)
        free(minute->findings[i].subject.name);
    free(minute->findings);
    free(minute->changes);
    clear_services(minute);
    free(minute->services);
    free(minute->start);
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

bool minute_same_findings(const struct minute *a, const struct minute *b)
{
    for (size_t i = 0; i < a->finding_count; i++) {
        const struct past_finding *one = &a->findings[i];
        const struct past_finding *other = minute_finding(b, one->id, &one->subject);

        if (!other || other->severity != one->severity)
            return false;
    }
    return a->finding_count == b->finding_count;
}

void minute_add_finding(struct minute *minute, const char *id, const struct subject *subject,
                        enum severity severity)
{
    struct past_finding *past = (struct past_finding *)minute_finding(minute, id, subject);

    if (past) {
        past->severity = MAX(past->severity, severity);
    } else if (minute->finding_count < KEPT_FINDINGS) {
        past = APPEND(minute->findings, minute->finding_count);
        *past = (struct past_finding){ "",
                                       { subject->kind, check_alloc(strdup(subject->name)) },
                                       severity };
        memcpy(past->id, id, strnlen(id, sizeof past->id - 1));
    }
}

void minute_add_change(struct minute *minute, const struct policy_change *change)
{
    if (minute->change_count < KEPT_CHANGES)
        *APPEND(minute->changes, minute->change_count) = *change;
    else
        minute->change_count++;
}

void minute_add_result(struct minute *minute, const struct past_result *result)
{
    if (minute->result_count < KEPT_RESULTS)
        *APPEND(minute->results, minute->result_count) = *result;
}

void minute_add_service(struct minute *minute, const char *name, const double bytes[SIZE_COUNT])
{
    struct past_service *service;

    if (minute->service_count == KEPT_SERVICES)
        return;
    service = APPEND(minute->services, minute->service_count);
    service->name = clean_dup(name);
    memcpy(service->bytes, bytes, sizeof service->bytes);
}

void minute_set_start(struct minute *minute, const struct daemon_start *start)
{
    minute->start = check_alloc(realloc(minute->start, sizeof *start));
    *minute->start = *start;
}

void minute_set_skipped(struct minute *minute, const struct skipped_round *skipped)
{
    minute->last_skipped = check_alloc(realloc(minute->last_skipped, sizeof *skipped));
    *minute->last_skipped = *skipped;
}

void minute_add_stall(struct minute *minute, const struct stall *stall, bool own_round)
{
    if (minute->worst && minute->worst->seconds >= stall->seconds)
        return;
    free_stall(minute->worst);
    minute->worst = check_alloc(malloc(sizeof *stall));
    *minute->worst = *stall;
    minute->worst->outcome = clean_dup(stall->outcome);
    minute->worst->comm = clean_dup(stall->comm);
    minute->worst->cgroup = clean_dup(stall->cgroup);
    minute->worst_in_round = own_round;
}

void minute_add_stalled(struct minute *minute, const char *comm, const char *cgroup, double seconds)
{
    if (!(seconds > minute->top_seconds))
        return;
    free(minute->top_comm);
    free(minute->top_cgroup);
    minute->top_comm = *comm ? clean_dup(comm) : NULL;
    minute->top_cgroup = clean_dup(cgroup);
    minute->top_seconds = seconds;
}

static void merge_rounds(struct minute *minute, const struct minute *later)
{
    if (later->rounds_completed || minute->round_seconds == 0)
        minute->round_time = later->round_time;
    minute->round_seconds += later->round_seconds;
    minute->rounds_completed += later->rounds_completed;
    minute->rounds_skipped += later->rounds_skipped;
    if (later->last_skipped)
        minute_set_skipped(minute, later->last_skipped);
    for (size_t i = 0; i < later->result_count; i++)
        minute_add_result(minute, &later->results[i]);
}

static void merge_events(struct minute *minute, const struct minute *later)
{
    size_t listed = MIN(later->change_count, KEPT_CHANGES);

    if (later->worst)
        minute_add_stall(minute, later->worst, later->worst_in_round);
    if (later->top_comm)
        minute_add_stalled(minute, later->top_comm, later->top_cgroup, later->top_seconds);
    for (size_t i = 0; i < later->finding_count; i++)
        minute_add_finding(minute, later->findings[i].id, &later->findings[i].subject,
                           later->findings[i].severity);
    for (size_t i = 0; i < listed; i++)
        minute_add_change(minute, &later->changes[i]);
    minute->change_count += later->change_count - listed;
    minute->earlier_starts +=
        later->start && minute->start && fabs(later->start->time - minute->start->time) > 0.002;
    if (later->start)
        minute_set_start(minute, later->start);
    minute->stopped = fmax(minute->stopped, later->stopped);
    minute->clock_step += later->clock_step;
}

void minute_merge(struct minute *minute, const struct minute *later)
{
    for (size_t i = 0; later->seconds > 0 && i < FLOW_COUNT; i++)
        minute->flow[i] += later->flow[i];
    minute->seconds += later->seconds;
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        if (!isnan(later->level[i]))
            minute->level[i] = later->level[i];
    if (later->service_count)
        clear_services(minute);
    for (size_t i = 0; i < later->service_count; i++)
        minute_add_service(minute, later->services[i].name, later->services[i].bytes);
    merge_rounds(minute, later);
    merge_events(minute, later);
}

const char *round_status(const struct round_outcome *outcome)
{
    if (outcome->skip == SKIP_KILLED || outcome->skip == SKIP_DEADLINE)
        return "killed";
    if (outcome->skip == SKIP_FAILED)
        return "failed";
    return outcome->took_memory ? "stopped" : "refused";
}
