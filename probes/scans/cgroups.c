/* The largest cgroups. */
#include "probes/own_round/cgroups.h"
#include "probes/counters/collector.h"

static int read_cgroups(struct collection *collection)
{
    return scan_cgroups_without_rounds(collection->root, &collection->options->cgroups,
                                       &collection->lists[0], &collection->facts->cgroups);
}

static void finish(struct collection *collection)
{
    struct cgroup_scan *scan = &collection->facts->cgroups;
    struct snapshot *snapshot = &collection->samples;

    if (!cgroup_scan_attach(scan, collection->lists[0].data, collection->lists[0].length))
        *scan = (struct cgroup_scan){ 0 };
    for (size_t i = 0; i < scan->count; i++)
        cgroup_add_samples(&scan->cgroup[i], snapshot);
    snapshot_count(snapshot, M_CGROUPS_SEEN, NULL, scan->seen);
    snapshot_count(snapshot, M_CGROUPS_SKIPPED, LABELS("limit"), scan->over_limit);
    snapshot_count(snapshot, M_CGROUPS_SKIPPED, LABELS("unreadable"), scan->unreadable);
}

const struct collector cgroups_collector = { read_cgroups, RECORD(cgroups), finish };
