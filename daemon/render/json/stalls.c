#include "daemon/render/stalls.h"

#include "probes/cgroup/identity.h"

cJSON *stalls_json(const struct tracer *tracer)
{
    cJSON *document = json_document();
    cJSON *tasks = json_array(document, "tasks");
    cJSON *events = json_array(document, "events");
    const struct stall *stall;
    uint64_t cursor = 0;
    size_t count;
    CLEANUP(free_pointer) struct task_total *totals = tracer_tasks(tracer, &count);

    for (size_t i = 0; i < count; i++) {
        cJSON *row = task_json(totals[i].comm, totals[i].cgroup, totals[i].kind);

        cJSON_AddItemToArray(tasks, row);
        json_count(row, "count", totals[i].count);
        json_real(row, "seconds", totals[i].seconds);
    }
    while ((stall = tracer_next_stall(tracer, &cursor)))
        cJSON_AddItemToArray(events, stall_json(stall));
    return document;
}

#define HUGE_KINDS 4

static void add_huge(cJSON *row, const double bytes[HUGE_KINDS])
{
    static const char *const keys[HUGE_KINDS] = { "thp_anon_bytes", "thp_shmem_bytes",
                                                  "thp_file_bytes", "hugetlb_bytes" };
    double total = NAN;

    for (size_t i = 0; i < HUGE_KINDS; i++) {
        json_real(row, keys[i], bytes[i]);
        total = sum_known(total, bytes[i]);
    }
    json_real(row, "huge_bytes", total);
}

void processes_json(cJSON *document, const struct process_scan *scan)
{
    cJSON *rows = json_array(document, "holders");

    for (size_t i = 0; i < scan->count; i++) {
        const struct huge_process *huge = &scan->process[i];
        cJSON *row = json_append(rows);

        json_count(row, "pid", (uint64_t)huge->process.pid);
        cJSON_AddStringToObject(row, "comm", huge->process.comm);
        json_string(row, "cgroup", huge->cgroup);
        json_pod_names(row, huge->cgroup);
        json_real(row, "resident_bytes", huge->resident);
        add_huge(row, (double[]){ huge->thp_anon, huge->thp_shmem, huge->thp_file, huge->hugetlb });
    }
    json_sort_falling(rows, "huge_bytes");
    json_count(document, "unreadable_processes", scan->unreadable);
}

void cgroups_json(cJSON *document, const struct cgroup_scan *scan)
{
    cJSON *rows = json_array(document, "cgroups");

    for (size_t i = 0; i < scan->count; i++) {
        const struct cgroup *cgroup = &scan->cgroup[i];
        struct cgroup_identity names = cgroup_identify(cgroup->path);
        cJSON *row = json_append(rows);

        json_string(row, "cgroup", cgroup->path);
        json_string(row, "unit", names.unit);
        json_string(row, "pod_uid", names.pod_uid);
        json_string(row, "container_id", names.container_id);
        json_string(row, "machine", names.machine);
        json_pod_names(row, cgroup->path);
        json_real(row, "usage_bytes", cgroup->usage);
        json_real(row, "limit_bytes", cgroup->limit);
        json_real(row, "anon_bytes", cgroup->anon);
        add_huge(row, (double[]){ cgroup->thp_anon, cgroup->thp_shmem, cgroup->thp_file,
                                  cgroup->hugetlb });
    }
    json_sort_falling(rows, "huge_bytes");
}
