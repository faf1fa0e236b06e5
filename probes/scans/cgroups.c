/* The largest cgroups. */
#include "probes/own_round/cgroups.h"
#include "probes/counters/collector.h"

static int read_cgroups(struct collection *collection)
{
    struct cgroup_scan *scan = &collection->facts->cgroups;
    uint64_t kills = 0;
    int r;

    root_find_count(collection->root, "proc/vmstat", "oom_kill", &kills);
    r = scan_cgroups_without_rounds(collection->root, &collection->options->cgroups,
                                    &collection->lists[0], scan);
    scan->host_oom_kills = kills;
    return r;
}

static void finish(struct collection *collection)
{
    struct cgroup_scan *scan = &collection->facts->cgroups;
    struct snapshot *snapshot = &collection->samples;
    size_t listed = collection->lists[0].length / sizeof *scan->cgroup;

    scan->cgroup = (struct cgroup *)collection->lists[0].data;
    scan->count = MIN(scan->count, listed);
    scan->unexported = listed - scan->count;
    for (size_t i = 0; i < scan->count; i++)
        cgroup_add_samples(&scan->cgroup[i], snapshot);
    snapshot_count(snapshot, M_CGROUPS_SEEN, NULL, scan->seen);
    snapshot_count(snapshot, M_CGROUPS_SKIPPED, LABELS("limit"), scan->over_limit);
    snapshot_count(snapshot, M_CGROUPS_SKIPPED, LABELS("unreadable"), scan->unreadable);
}

const struct collector cgroups_collector = { read_cgroups, RECORD(cgroups), finish };
