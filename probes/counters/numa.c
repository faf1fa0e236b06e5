/* /sys/devices/system/node/nodeN: meminfo, numastat and cpulist. */
#include "probes/counters/fields.h"

#define AT(member) offsetof(struct numa_node, member)
static const struct field memory_fields[] = {
    { "MemTotal", AT(total), M_NODE_TOTAL, KIBIBYTES },
    { "MemFree", AT(free), M_NODE_FREE, KIBIBYTES },
    { "FilePages", AT(file), M_NODE_FILE, KIBIBYTES },
    { "AnonPages", AT(anon), M_NODE_ANON, KIBIBYTES },
    { "Shmem", AT(shmem), NO_METRIC, KIBIBYTES },
    { "SReclaimable", AT(reclaimable_slab), NO_METRIC, KIBIBYTES },
    { "AnonHugePages", AT(thp_anon), M_NODE_THP_ANON, KIBIBYTES },
    { "ShmemHugePages", AT(thp_shmem), M_NODE_THP_SHMEM, KIBIBYTES },
    { "FileHugePages", AT(thp_file), M_NODE_THP_FILE, KIBIBYTES },
    { 0 },
};
static const struct field event_fields[] = {
    { "numa_hit", AT(hit), M_NODE_HIT },
    { "numa_miss", AT(miss), M_NODE_MISS },
    { "numa_foreign", AT(foreign), M_NODE_FOREIGN },
    { "interleave_hit", AT(interleave), M_NODE_INTERLEAVE },
    { "local_node", AT(local), M_NODE_LOCAL },
    { "other_node", AT(other), M_NODE_OTHER },
    { 0 },
};

bool numa_events_counted(struct root *root)
{
    uint64_t enabled;

    return root_read_count(root, ROOT_SETTING, &enabled, "proc/sys/vm/numa_stat") < 0 || enabled;
}

/* "0-7,16-23" */
static void count_cpus(struct numa_node *node, const char *list)
{
    uint64_t first, last;

    node->lacks_cpus = *list < '0' || *list > '9';
    for (; scan_count(&list, &first) == 0; list += *list == ',') {
        last = first;
        if (*list == '-' && (list++, scan_count(&list, &last) < 0))
            break;
        node->cpus += last >= first && last < MAX_CPUS ? (unsigned)(last - first + 1) : 0;
    }
}

static int read_node(struct collection *collection, const char *id, bool counted, bool has_peers)
{
    struct numa_node *node = list_append(collection->lists, sizeof *node);
    struct root *root = collection->root;
    char path[80], prefix[32], *cpus;
    int r;

    *node = (struct numa_node){ strtoull(id, NULL, 10), .hit = NAN,   .miss = NAN, .foreign = NAN,
                                .interleave = NAN,      .local = NAN, .other = NAN };
    FORMAT(path, NODE_DIRECTORY "/node%s/meminfo", id);
    FORMAT(prefix, "Node %s ", id);
    r = optional(fields_read_lines(node, memory_fields, root, path, prefix));
    FORMAT(path, NODE_DIRECTORY "/node%s/numastat", id);
    if (r == 0 && counted)
        r = optional(fields_read_lines(node, event_fields, root, path, ""));
    fields_export(node, memory_fields, &collection->samples, LABELS(id));
    fields_export(node, event_fields, &collection->samples, LABELS(id));
    if (r == 0 && collection->samples.count &&
        root_read(root, has_peers ? ROOT_SETTING : ROOT_FIXED, &cpus,
                  NODE_DIRECTORY "/node%s/cpulist", id) == 0)
        count_cpus(node, cpus);
    return r;
}

static int read_numa(struct collection *collection)
{
    CLEANUP(names_free) struct names ids = { 0 };
    bool counted = numa_events_counted(collection->root);
    int r = host_nodes(collection->root, &ids);

    if (r == 0 && !ids.count)
        return root_garbled(collection->root, "lists no node");
    for (size_t i = 0; r == 0 && i < ids.count; i++)
        r = read_node(collection, ids.name[i], counted, ids.count > 1);
    collection->facts->nodes =
        (struct numa_nodes){ LIST_ITEMS(collection->lists[0], struct numa_node) };
    return r < 0 || collection->samples.count ? r : -ENOENT;
}

const struct collector numa_collector = { read_numa, RECORD(nodes) };
