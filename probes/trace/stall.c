#include "probes/trace/stall.h"

#include "probes/cgroup/identity.h"

/* Names stay even when empty: together, that is how the row for all the rest is known. */
cJSON *task_json(const char *comm, const char *cgroup, enum trace_kind kind)
{
    cJSON *row = check_alloc(cJSON_CreateObject());

    cJSON_AddStringToObject(row, "comm", comm);
    cJSON_AddStringToObject(row, "cgroup", cgroup);
    json_pod_names(row, cgroup);
    json_string(row, "kind", kind_names[kind]);
    return row;
}

cJSON *stall_json(const struct stall *stall)
{
    cJSON *row = task_json(stall->comm, stall->cgroup, stall->kind);

    json_time(row, "time", stall->time);
    json_count(row, "pid", (uint64_t)stall->pid);
    json_real(row, "order", stall->order < 0 ? NAN : (double)stall->order);
    json_real(row, "numa_node", stall->numa_node < 0 ? NAN : (double)stall->numa_node);
    json_real(row, "seconds", stall->seconds);
    json_string(row, "outcome", stall->outcome);
    return row;
}

/* Any process can take such a name, but only root can put one in the root cgroup. */
bool is_background_thread(const char *comm, const char *cgroup)
{
    static const char *const names[] = { "khugepaged", "kcompactd", "kswapd", "ksmd", "kdamond." };

    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *number = skip_prefix(comm, names[i]);

        if (number && !number[strspn(number, "0123456789")])
            return streq(cgroup, "/");
    }
    return false;
}
