/* /sys/devices/system/node/nodeN: meminfo and numastat. */
#include "probes/counters/collector.h"

bool numa_events_counted(struct root *root)
{
    uint64_t enabled;

    return root_read_count(root, ROOT_KEEP_OPEN, &enabled, "proc/sys/vm/numa_stat") < 0 || enabled;
}

static int collect_memory(struct root *root, struct snapshot *snapshot, const char *node)
{
    static const struct meminfo_key keys[] = {
        { "MemTotal", M_NODE_TOTAL, NULL },
        { "MemFree", M_NODE_FREE, NULL },
        { "FilePages", M_NODE_FILE, NULL },
        { "AnonPages", M_NODE_ANON, NULL },
        { "Shmem", M_NODE_SHMEM, NULL },
        { "SReclaimable", M_NODE_RECLAIMABLE, NULL },
        { "AnonHugePages", M_NODE_THP_ANON, NULL },
        { "ShmemHugePages", M_NODE_THP_SHMEM, NULL },
        { "FileHugePages", M_NODE_THP_FILE, NULL },
        { 0 },
    };
    char *text;
    int r = root_read(root, ROOT_KEEP_OPEN, &text, NODE_DIRECTORY "/node%s/meminfo", node);

    return r < 0 ? optional(r) : collect_meminfo_text(root, snapshot, text, keys, node);
}

static int collect_events(struct root *root, struct snapshot *snapshot, const char *node)
{
    static const struct {
        const char *key;
        enum metric_id metric;
    } events[] = {
        { "numa_hit", M_NODE_HIT },         { "numa_miss", M_NODE_MISS },
        { "numa_foreign", M_NODE_FOREIGN }, { "interleave_hit", M_NODE_INTERLEAVE },
        { "local_node", M_NODE_LOCAL },     { "other_node", M_NODE_OTHER },
    };
    char *rest, *line;
    int r = root_read(root, ROOT_KEEP_OPEN, &rest, NODE_DIRECTORY "/node%s/numastat", node);

    if (r < 0)
        return optional(r);
    while ((line = next_line(&rest))) {
        const char *key;
        uint64_t count;

        if (parse_pair(line, &key, &count) < 0)
            return root_garbled(root, "expected a name and a 64-bit count at \"%.30s\"", line);
        for (size_t i = 0; i < LENGTH(events); i++)
            if (streq(key, events[i].key))
                snapshot_count(snapshot, events[i].metric, LABELS(node), count);
    }
    return 0;
}

static void collect_cpus(struct root *root, struct snapshot *snapshot, const char *node)
{
    char *list;

    if (root_read(root, ROOT_KEEP_OPEN, &list, NODE_DIRECTORY "/node%s/cpulist", node) == 0)
        snapshot_count(snapshot, M_NODE_HAS_CPUS, LABELS(node), *list >= '0' && *list <= '9');
}

int collect_numa(struct counters *counters, struct snapshot *snapshot)
{
    const struct names *nodes = &counters->nodes;
    struct root *root = counters->root;
    bool counted = numa_events_counted(root);
    uint32_t before = snapshot->count;
    int r = list_nodes(counters);

    if (r == 0 && !nodes->count)
        return root_garbled(root, "lists no node");
    for (size_t i = 0; r == 0 && i < nodes->count; i++) {
        r = collect_memory(root, snapshot, nodes->name[i]);
        if (r == 0 && counted)
            r = collect_events(root, snapshot, nodes->name[i]);
        if (r == 0 && nodes->count > 1 && snapshot->count > before)
            collect_cpus(root, snapshot, nodes->name[i]);
    }
    return r < 0 ? r : at_least_one(snapshot->count > before);
}
