#include "probes/bench/outcome.h"

const char *const skip_names[] = { "",       "memory", "pressure", "busy",   "shared_cpu",
                                   "stalls", "budget", "deadline", "killed", "failed" };

cJSON *outcome_json(const struct round_outcome *outcome)
{
    cJSON *object = round_usage_message(&outcome->usage);

    json_string(object, "skip", skip_names[outcome->skip]);
    json_string(object, "detail", outcome->skip ? outcome->detail : "");
    cJSON_AddBoolToObject(object, "took_memory", outcome->took_memory);
    json_real(object, "cpu_seconds", outcome->cpu_seconds);
    json_real(object, "displaced_cache_bytes", outcome->displaced_cache);
    return object;
}

struct round_outcome outcome_from_json(const cJSON *object)
{
    struct round_outcome outcome = {
        .took_memory = cJSON_IsTrue(cJSON_GetObjectItem(object, "took_memory")),
        .cpu_seconds = fmax(0, json_get_real(object, "cpu_seconds")),
        .displaced_cache = json_get_real(object, "displaced_cache_bytes"),
    };

    round_usage_parse(object, &outcome.usage);
    while (outcome.skip < SKIP_FAILED &&
           !streq(skip_names[outcome.skip], json_get_string(object, "skip")))
        outcome.skip++;
    FORMAT(outcome.detail, "%s", json_get_string(object, "detail"));
    return outcome;
}
