#include "daemon/history/record.h"

#define LAST_TIME 253402300740.0 /* a minute before the year 10000 */

double record_time(const char *line)
{
    const char *at = skip_prefix(line, "{\"time\":\"");
    char text[sizeof "1970-01-01T00:00:00.000Z"] = "";
    double time;

    if (at)
        memcpy(text, at, strnlen(at, sizeof text - 1));
    return parse_time(text, &time) == 0 ? time : NAN;
}

/* Half a millisecond more, so that it is printed as it was read. */
static double get_time(const cJSON *object, const char *key)
{
    double time;

    return parse_time(json_get_string(object, key), &time) == 0 && time < LAST_TIME ? time + 5e-4
                                                                                    : NAN;
}

static double get_amount(const cJSON *object, const char *key)
{
    double value = json_get_real(object, key);

    return value >= 0 && value <= 0x1p64 ? value : NAN;
}

static int get_int(const cJSON *object, const char *key, int fallback)
{
    double value = get_amount(object, key);

    return value <= INT_MAX ? (int)value : fallback;
}

/* The place of the key's word among the names, or -1. */
static int get_choice(const cJSON *object, const char *key, const char *const *names, int count)
{
    while (count-- && !streq(names[count], json_get_string(object, key)))
        continue;
    return count;
}

static void read_figures(const cJSON *record, struct minute *minute)
{
    minute->seconds = or_zero(get_amount(record, "seconds"));
    for (size_t i = 0; minute->seconds > 0 && i < FLOW_COUNT; i++) {
        double sum;

        if (!rate_keys[i])
            continue;
        sum = get_amount(record, rate_keys[i]) * minute->seconds;
        minute->flow[i] = i == FLOW_PRESSURE ? sum : round(sum);
    }
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        minute->level[i] = get_amount(record, level_keys[i]);
}

static void read_stalls(const cJSON *worst, const cJSON *most, struct minute *minute)
{
    int kind = get_choice(worst, "kind", kind_names, STALL_KINDS);
    const struct stall stall = { .time = get_time(worst, "time"),
                                 .seconds = get_amount(worst, "seconds"),
                                 .pid = get_int(worst, "pid", 0),
                                 .order = get_int(worst, "order", -1),
                                 .numa_node = get_int(worst, "numa_node", -1),
                                 .kind = (enum trace_kind)kind,
                                 .outcome = json_get_string(worst, "outcome"),
                                 .comm = (char *)json_get_string(worst, "comm"),
                                 .cgroup = (char *)json_get_string(worst, "cgroup") };

    recall_pod_names(worst, stall.cgroup);
    recall_pod_names(most, json_get_string(most, "cgroup"));
    if (kind >= 0 && !isnan(stall.time + stall.seconds))
        minute_add_stall(minute, &stall, cJSON_IsTrue(json_get(worst, "during_own_round")));
    minute_add_stalled(minute, json_get_string(most, "comm"), json_get_string(most, "cgroup"),
                       get_amount(most, "seconds"));
}

static void read_finding(const cJSON *object, struct minute *minute)
{
    const cJSON *about = json_get(object, "subject");
    int severity = get_choice(object, "severity", severity_names, LENGTH(severity_names));
    int kind = get_choice(about, "kind", subject_kind_names, LENGTH(subject_kind_names));
    CLEANUP(free_pointer) char *name = clean_dup(json_get_string(about, "name"));
    char id[sizeof minute->findings->id];

    recall_pod_names(about, name);
    CLEAN_COPY(id, json_get_string(object, "id"));
    if (*id && severity > 0 && kind >= 0)
        minute_add_finding(minute, id, &(struct subject){ (enum subject_kind)kind, name },
                           (enum severity)severity);
}

static void read_findings(const cJSON *list, const struct minute *before, struct minute *minute)
{
    const cJSON *object;

    for (size_t i = 0; !list && before && i < before->finding_count; i++)
        minute_add_finding(minute, before->findings[i].id, &before->findings[i].subject,
                           before->findings[i].severity);
    cJSON_ArrayForEach (object, list)
        read_finding(object, minute);
}

static void read_changes(const cJSON *record, struct minute *minute)
{
    const cJSON *list = json_get(record, "policy_changes"), *object;
    struct policy_change change;

    cJSON_ArrayForEach (object, list) {
        CLEAN_COPY(change.setting, json_get_string(object, "setting"));
        CLEAN_COPY(change.from, json_get_string(object, "from"));
        CLEAN_COPY(change.to, json_get_string(object, "to"));
        minute_add_change(minute, &change);
    }
    if (minute->change_count >= KEPT_CHANGES)
        minute->change_count += (size_t)get_int(record, "more_policy_changes", 0);
}

static void read_result(const cJSON *object, struct minute *minute)
{
    const cJSON *speedup = json_get(object, "speedup");
    struct past_result result = { .speedup = { get_amount(speedup, "estimate"),
                                               get_amount(speedup, "lower"),
                                               get_amount(speedup, "upper") } };

    CLEAN_COPY(result.benchmark, json_get_string(object, "benchmark"));
    CLEAN_COPY(result.name, json_get_string(object, "case"));
    CLEAN_COPY(result.backing, json_get_string(object, "backing"));
    if (!isnan(result.speedup.estimate))
        minute_add_result(minute, &result);
}

static void read_skip(const cJSON *object, struct minute *minute)
{
    int skip = get_choice(object, "reason", skip_names, SKIP_COUNT);
    struct skipped_round skipped = { get_time(object, "time"),
                                     { .skip = skip > 0 ? (enum skip)skip : SKIP_FAILED,
                                       .took_memory =
                                           streq(json_get_string(object, "status"), "stopped") } };

    if (isnan(skipped.time))
        return;
    CLEAN_COPY(skipped.outcome.detail, json_get_string(object, "detail"));
    minute_set_skipped(minute, &skipped);
}

static void read_round(const cJSON *round, struct minute *minute)
{
    const cJSON *results = json_get(round, "results"), *result;
    double time = get_time(round, "time");

    if (isnan(time))
        return;
    minute->round_time = time;
    minute->round_seconds = or_zero(get_amount(round, "seconds"));
    minute->flow[FLOW_OWN_COMPACTIONS] = get_amount(round, "compaction_stalls");
    minute->flow[FLOW_OWN_THP_FAULTS] = get_amount(round, "thp_faults");
    minute->rounds_completed = (unsigned)get_int(round, "completed", 0);
    minute->rounds_skipped = (unsigned)get_int(round, "skips", 0);
    read_skip(json_get(round, "last_skip"), minute);
    cJSON_ArrayForEach (result, results)
        read_result(result, minute);
}

static void read_services(const cJSON *list, struct minute *minute)
{
    const cJSON *object;
    double bytes[SIZE_COUNT];

    cJSON_ArrayForEach (object, list) {
        for (size_t i = 0; i < SIZE_COUNT; i++)
            bytes[i] = get_amount(object, size_keys[i]);
        minute_add_service(minute, json_get_string(object, "name"), bytes);
    }
}

static void read_start(const cJSON *object, struct minute *minute)
{
    struct daemon_start start = { get_time(object, "time"), get_time(object, "boot_time") };

    if (isnan(start.time))
        return;
    CLEAN_COPY(start.version, json_get_string(object, "version"));
    CLEAN_COPY(start.kernel, json_get_string(object, "kernel"));
    CLEAN_COPY(start.enabled, json_get_string(object, "enabled"));
    CLEAN_COPY(start.defrag, json_get_string(object, "defrag"));
    CLEAN_COPY(start.shmem, json_get_string(object, "shmem_enabled"));
    minute_set_start(minute, &start);
}

bool record_read(const cJSON *record, const struct minute *before, struct minute *minute)
{
    double time = get_time(record, "time"), step = json_get_real(record, "clock_step_seconds");

    if (isnan(time))
        return false;
    *minute = minute_new(time);
    read_figures(record, minute);
    read_stalls(json_get(record, "worst_stall"), json_get(record, "most_stalled"), minute);
    read_findings(json_get(record, "findings"), before, minute);
    read_changes(record, minute);
    read_round(json_get(record, "own_round"), minute);
    read_services(json_get(record, "services"), minute);
    read_start(json_get(record, "start"), minute);
    minute->stopped = or_zero(get_time(record, "stopped"));
    minute->clock_step = fabs(step) < LAST_TIME ? step : 0;
    return true;
}
