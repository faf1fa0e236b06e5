#include "daemon/render/stalls.h"

#include "probes/process/processes.h"

/* Names stay even when empty: together, that is how the row for all the rest is known. */
static cJSON *new_row(const char *comm, const char *cgroup, enum trace_kind kind)
{
    cJSON *row = check_alloc(cJSON_CreateObject());

    cJSON_AddStringToObject(row, "comm", comm);
    cJSON_AddStringToObject(row, "cgroup", cgroup);
    json_string(row, "kind", kind_names[kind]);
    return row;
}

cJSON *stall_json(const struct stall *stall)
{
    cJSON *row = new_row(stall->comm, stall->cgroup, stall->kind);

    json_time(row, "time", stall->time);
    json_count(row, "pid", (uint64_t)stall->pid);
    json_real(row, "order", stall->order < 0 ? NAN : (double)stall->order);
    json_real(row, "numa_node", stall->numa_node < 0 ? NAN : (double)stall->numa_node);
    json_real(row, "seconds", stall->seconds);
    json_string(row, "outcome", stall->outcome);
    return row;
}

cJSON *stalls_json(const struct tracer *tracer)
{
    cJSON *document = json_document();
    cJSON *tasks = cJSON_AddArrayToObject(document, "tasks");
    cJSON *events = cJSON_AddArrayToObject(document, "events");
    const struct stall *stall;
    uint64_t cursor = 0;
    size_t count;
    CLEANUP(free_pointer) struct task_total *totals = tracer_tasks(tracer, &count);

    for (size_t i = 0; i < count; i++) {
        cJSON *row = new_row(totals[i].comm, totals[i].cgroup, totals[i].kind);

        cJSON_AddItemToArray(tasks, row);
        json_count(row, "count", totals[i].count);
        json_real(row, "seconds", totals[i].seconds);
    }
    while ((stall = tracer_next_stall(tracer, &cursor)))
        cJSON_AddItemToArray(events, stall_json(stall));
    return document;
}

/* Adds the row's total, and moves it to its place among the rows before it. */
static void add_huge(cJSON *rows, cJSON *row, const double bytes[HUGE_KINDS])
{
    static const char *const keys[HUGE_KINDS] = { "thp_anon_bytes", "thp_shmem_bytes",
                                                  "thp_file_bytes", "hugetlb_bytes" };
    const cJSON *other;
    double total = NAN;
    int place = 0;

    for (size_t i = 0; i < HUGE_KINDS; i++) {
        json_real(row, keys[i], bytes[i]);
        total = isnan(bytes[i]) ? total : fmax(0, total) + bytes[i];
    }
    json_real(row, "huge_bytes", total);
    cJSON_ArrayForEach (other, rows)
        place += !(json_get_real(other, "huge_bytes") < total);
    cJSON_InsertItemInArray(rows, place, row);
}

static void add_processes(cJSON *rows, const struct snapshot *snapshot)
{
    FOR_SAMPLES (sample, snapshot, M_HOLDER_RESIDENT) {
        const char *pid = sample_label(snapshot, sample, 0);
        const char *comm = sample_label(snapshot, sample, 1);
        const char *cgroup = sample_label(snapshot, sample, 2);
        cJSON *row = check_alloc(cJSON_CreateObject());
        double bytes[HUGE_KINDS];

        json_count(row, "pid", strtoull(pid, NULL, 10));
        cJSON_AddStringToObject(row, "comm", comm);
        json_string(row, "cgroup", cgroup);
        json_real(row, "resident_bytes", sample_value(sample));
        for (size_t i = 0; i < HUGE_KINDS; i++)
            bytes[i] =
                snapshot_get(snapshot, M_HOLDER_HUGE, LABELS(pid, comm, cgroup, huge_kinds[i]));
        add_huge(rows, row, bytes);
    }
}

static void add_cgroups(cJSON *rows, const struct snapshot *snapshot)
{
    static const enum metric_id kinds[HUGE_KINDS] = { M_CGROUP_THP_ANON, M_CGROUP_THP_SHMEM,
                                                      M_CGROUP_THP_FILE, M_CGROUP_HUGETLB };

    FOR_SAMPLES (info, snapshot, M_CGROUP_INFO) {
        const char *const *path = LABELS(sample_label(snapshot, info, 0));
        const char *const *keys = metrics[M_CGROUP_INFO].keys;
        cJSON *row = check_alloc(cJSON_CreateObject());
        double bytes[HUGE_KINDS];

        for (size_t i = 0; keys[i]; i++)
            json_string(row, keys[i], sample_label(snapshot, info, i));
        json_real(row, "usage_bytes", snapshot_get(snapshot, M_CGROUP_USAGE, path));
        json_real(row, "limit_bytes", snapshot_get(snapshot, M_CGROUP_LIMIT, path));
        json_real(row, "anon_bytes", snapshot_get(snapshot, M_CGROUP_ANON, path));
        for (size_t i = 0; i < HUGE_KINDS; i++)
            bytes[i] = snapshot_get(snapshot, kinds[i], path);
        add_huge(rows, row, bytes);
    }
}

void holders_json(cJSON *document, const struct snapshot *snapshot)
{
    double unreadable = snapshot_get(snapshot, M_HOLDERS_UNREADABLE, NULL);

    if (!isnan(unreadable))
        add_processes(cJSON_AddArrayToObject(document, "holders"), snapshot);
    json_real(document, "unreadable_processes", unreadable);
    if (!isnan(snapshot_get(snapshot, M_CGROUPS_SEEN, NULL)))
        add_cgroups(cJSON_AddArrayToObject(document, "cgroups"), snapshot);
}
