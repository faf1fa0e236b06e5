#include "daemon/history/record.h"
#include "probes/measure/json.h"
#include "probes/trace/stall.h"

static double rounded(double value)
{
    return round(value * 1e6) / 1e6;
}

static void add_figures(cJSON *object, const struct minute *minute)
{
    json_time(object, "time", minute->time);
    json_real(object, "seconds", rounded(minute->seconds));
    for (size_t i = 0; i < FLOW_COUNT; i++)
        if (rate_keys[i])
            json_real(object, rate_keys[i], rounded(minute->flow[i] / minute->seconds));
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        json_real(object, level_keys[i], rounded(minute->level[i]));
}

static void add_stalls(cJSON *object, const struct minute *minute)
{
    if (minute->worst) {
        cJSON *stall = stall_json(minute->worst);

        cJSON_AddBoolToObject(stall, "during_own_round", minute->worst_in_round);
        cJSON_AddItemToObject(object, "worst_stall", stall);
    }
    if (minute->top_comm) {
        cJSON *task = json_object(object, "most_stalled");

        json_string(task, "comm", minute->top_comm);
        json_string(task, "cgroup", minute->top_cgroup);
        json_pod_names(task, minute->top_cgroup);
        json_real(task, "seconds", rounded(minute->top_seconds));
    }
}

static void add_results(cJSON *list, const struct minute *minute)
{
    for (size_t i = 0; i < minute->result_count; i++) {
        const struct past_result *result = &minute->results[i];
        const struct interval *speedup = &result->speedup;
        cJSON *object = json_append(list);

        json_string(object, "benchmark", result->benchmark);
        json_string(object, "case", result->name);
        json_string(object, "backing", result->backing);
        json_speedup(object,
                     (struct interval){ rounded(speedup->estimate), rounded(speedup->lower),
                                        rounded(speedup->upper) },
                     true);
    }
}

static void add_round(cJSON *round, const struct minute *minute)
{
    const struct skipped_round *skipped = minute->last_skipped;
    cJSON *last;

    json_time(round, "time", minute->round_time);
    json_real(round, "seconds", rounded(minute->round_seconds));
    json_real(round, "compaction_stalls", minute->flow[FLOW_OWN_COMPACTIONS]);
    json_real(round, "thp_faults", minute->flow[FLOW_OWN_THP_FAULTS]);
    json_count(round, "completed", minute->rounds_completed);
    json_count(round, "skips", minute->rounds_skipped);
    if (minute->result_count)
        add_results(json_array(round, "results"), minute);
    if (!skipped)
        return;
    last = json_object(round, "last_skip");
    json_time(last, "time", skipped->time);
    json_string(last, "status", round_status(&skipped->outcome));
    json_string(last, "reason", skip_names[skipped->outcome.skip]);
    json_string(last, "detail", skipped->outcome.detail);
}

cJSON *record_findings_json(const struct minute *minute)
{
    cJSON *list = check_alloc(cJSON_CreateArray());

    for (size_t i = 0; i < minute->finding_count; i++) {
        const struct past_finding *finding = &minute->findings[i];

        json_finding(json_append(list), finding->id, finding->severity, &finding->subject);
    }
    return list;
}

static void add_changes(cJSON *object, const struct minute *minute)
{
    cJSON *changes = json_array(object, "policy_changes");

    for (size_t i = 0; i < MIN(minute->change_count, KEPT_CHANGES); i++) {
        cJSON *change = json_append(changes);

        json_string(change, "setting", minute->changes[i].setting);
        json_string(change, "from", minute->changes[i].from);
        json_string(change, "to", minute->changes[i].to);
    }
    if (minute->change_count > KEPT_CHANGES)
        json_count(object, "more_policy_changes", minute->change_count - KEPT_CHANGES);
}

static void add_services(cJSON *list, const struct minute *minute)
{
    for (size_t i = 0; i < minute->service_count; i++) {
        cJSON *object = json_append(list);

        json_string(object, "name", minute->services[i].name);
        for (size_t size = 0; size < SIZE_COUNT; size++)
            json_real(object, size_keys[size], round(minute->services[i].bytes[size]));
    }
}

static void add_start(cJSON *object, const struct daemon_start *start)
{
    json_time(object, "time", start->time);
    json_string(object, "version", start->version);
    json_time(object, "boot_time", start->booted);
    json_string(object, "kernel", start->kernel);
    json_string(object, "enabled", start->enabled);
    json_string(object, "defrag", start->defrag);
    json_string(object, "shmem_enabled", start->shmem);
}

cJSON *record_json(const struct minute *minute, bool with_findings)
{
    cJSON *object = check_alloc(cJSON_CreateObject());

    add_figures(object, minute);
    add_stalls(object, minute);
    if (with_findings)
        cJSON_AddItemToObject(object, "findings", record_findings_json(minute));
    add_changes(object, minute);
    if (minute->round_seconds > 0)
        add_round(json_object(object, "own_round"), minute);
    if (minute->service_count)
        add_services(json_array(object, "services"), minute);
    if (minute->start)
        add_start(json_object(object, "start"), minute->start);
    if (minute->stopped > 0)
        json_time(object, "stopped", minute->stopped);
    if (minute->clock_step != 0)
        json_real(object, "clock_step_seconds", minute->clock_step);
    return object;
}
