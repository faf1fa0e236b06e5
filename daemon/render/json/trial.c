#include "daemon/render/trial.h"

#include "daemon/render/steps.h"
#include "probes/measure/json.h"

static void add_left(cJSON *object, const struct trial *trial)
{
    const struct trial_traces *traces = &trial->traces;

    cJSON_AddBoolToObject(object, "as_found", trial_left_as_found(trial));
    json_real(object, "still_huge_bytes", traces->still_huge);
    json_real(object, "still_base_bytes", traces->still_base);
    json_real(object, "other_node_bytes", traces->strayed);
    json_real(object, "filled_bytes", traces->filled);
    json_real(object, "freed_bytes", traces->freed);
    json_string(object, "reason", traces->still_huge + traces->still_base > 0 ? traces->cause : "");
}

cJSON *trial_json(const struct trial *trial, const struct steps *lasting, cJSON *host)
{
    const struct trial_outcome *outcome = &trial->outcome;
    struct result results[TRIAL_BACKINGS] = { outcome->result[ON_BASE], outcome->result[ON_THP] };
    cJSON *document, *object, *left;

    trial_reason(results[ON_THP].reason, sizeof results->reason, trial);
    figures_set(&results[ON_THP].details, "longest_pause_seconds", trial->longest_pause);
    figures_set(&results[ON_THP].details, "memory_change_bytes", outcome->memory_change);
    for (size_t i = 0; i < TRIAL_BACKINGS; i++)
        figures_set(&results[i].details, "higher_is_better", *trial->counter != '\0');
    document = results_json(&(struct results){ results, TRIAL_BACKINGS }, host, NAN);
    object = json_object(document, "trial");
    json_string(object, "target", trial->name);
    json_string(object, "cgroup", trial->cgroup);
    json_string(object, "counter", trial->counter);
    json_string(object, "verdict", verdict_names[outcome->verdict]);
    json_string(object, "reason", results[ON_THP].reason);
    json_string(object, "assumption", *trial->counter || *trial->latency ? NULL : TRIAL_ASSUMPTION);
    json_real(object, "seconds", round(trial->seconds * 10) / 10);
    json_real(object, "needed_seconds", trial->needed_budget);
    if (!isnan(outcome->throughput.estimate))
        json_speedup(json_object(object, "work_per_second"), outcome->throughput, true);
    if (!isnan(outcome->latency.estimate))
        json_speedup(json_object(object, "latency"), outcome->latency, true);
    if (!isnan(outcome->residue.estimate))
        json_speedup(json_object(object, "after_split"), outcome->residue, false);
    json_real(object, "restart_speedup_upper", outcome->restart_upper);
    json_real(object, "moved_bytes", trial->is_control ? 0 : trial->plan.movable);
    json_real(object, "unrestored_bytes", traces_unrestored(&trial->traces));
    json_real(object, "resident_before_bytes", round(trial->memory_found));
    json_real(object, "resident_after_bytes", round(trial->memory_left));
    json_real(object, "huge_before_bytes", round(trial->huge_found));
    json_real(object, "huge_after_bytes", round(trial->huge_left));
    add_left(json_object(object, "left"), trial);
    left = json_object(object, "not_moved_bytes");
    for (enum exclusion i = 0; i < EXCLUSION_COUNT; i++)
        json_nonzero(left, exclusion_names[i].id, (uint64_t)trial->plan.left[i]);
    steps_json(document, "steps", lasting);
    return document;
}
