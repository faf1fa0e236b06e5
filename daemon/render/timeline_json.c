#include "daemon/render/report_json.h"
#include "daemon/render/stalls.h"
#include "daemon/render/timeline.h"

static double rounded(double value)
{
    return round(value * 1e6) / 1e6;
}

static void add_figures(cJSON *object, const struct minute *minute)
{
    static const char *const rates[] = {
        [FLOW_COMPACTIONS] = "compaction_stalls_per_second",
        [FLOW_RECLAIMS] = "reclaim_stalls_per_second",
        [FLOW_THP_FAULTS] = "thp_faults_per_second",
        [FLOW_FALLBACKS] = "thp_fallbacks_per_second",
        [FLOW_COLLAPSES] = "thp_collapses_per_second",
        [FLOW_PRESSURE] = "memory_pressure_ratio",
    };
    static const char *const levels[LEVEL_COUNT] = { "thp_anon_bytes", "memory_available_bytes",
                                                     "unusable_free_ratio" };

    json_time(object, "time", minute->time);
    json_real(object, "seconds", rounded(minute->seconds));
    for (size_t i = 0; i < LENGTH(rates); i++)
        json_real(object, rates[i], rounded(minute->flow[i] / minute->seconds));
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        json_real(object, levels[i], rounded(minute->level[i]));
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
        json_real(task, "seconds", rounded(minute->top_seconds));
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
    if (!skipped)
        return;
    last = json_object(round, "last_skip");
    json_time(last, "time", skipped->time);
    json_string(last, "status", round_status(&skipped->outcome));
    json_string(last, "reason", skip_names[skipped->outcome.skip]);
    json_string(last, "detail", skipped->outcome.detail);
}

static void add_events(cJSON *object, const struct minute *minute)
{
    cJSON *findings = json_array(object, "findings");
    cJSON *changes = json_array(object, "policy_changes");

    for (size_t i = 0; i < minute->finding_count; i++) {
        const struct past_finding *finding = &minute->findings[i];

        json_finding(json_append(findings), finding->id, finding->severity, &finding->subject);
    }
    for (size_t i = 0; i < MIN(minute->change_count, KEPT_CHANGES); i++) {
        cJSON *change = json_append(changes);

        json_string(change, "setting", minute->changes[i].setting);
        json_string(change, "from", minute->changes[i].from);
        json_string(change, "to", minute->changes[i].to);
    }
    if (minute->change_count > KEPT_CHANGES)
        json_count(object, "more_policy_changes", minute->change_count - KEPT_CHANGES);
    if (minute->round_seconds > 0)
        add_round(json_object(object, "own_round"), minute);
}

cJSON *timeline_json(const struct minutes *minutes)
{
    cJSON *document = json_document(), *list = json_array(document, "minutes");

    for (size_t i = 0; i < minutes->count; i++) {
        const struct minute *minute = minute_at(minutes, i);
        cJSON *object = json_append(list);

        add_figures(object, minute);
        add_stalls(object, minute);
        add_events(object, minute);
    }
    return document;
}
