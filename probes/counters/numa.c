/* /sys/devices/system/node/nodeN: meminfo, numastat and cpulist. */
#include "probes/counters/collector.h"

#define AT(member) offsetof(struct numa_node, member)
static const struct field memory_fields[] = {
    { "MemTotal", AT(total), M_NODE_TOTAL, KIBIBYTES },
    { "MemFree", AT(free), M_NODE_FREE, KIBIBYTES },
    { "FilePages", AT(file), M_NODE_FILE, KIBIBYTES },
    { "AnonPages", AT(anon), M_NODE_ANON, KIBIBYTES },
    { "Shmem", AT(shmem), M_NODE_SHMEM, KIBIBYTES },
    { "SReclaimable", AT(reclaimable_slab), M_NODE_RECLAIMABLE, KIBIBYTES },
    { "AnonHugePages", AT(thp_anon), M_NODE_THP_ANON, KIBIBYTES },
    { "ShmemHugePages", AT(thp_shmem), M_NODE_THP_SHMEM, KIBIBYTES },
    { "FileHugePages", AT(thp_file), M_NODE_THP_FILE, KIBIBYTES },
    { 0 },
};
static const struct field event_fields[] = {
    { "numa_hit", AT(hit), M_NODE_HIT, EXACT },
    { "numa_miss", AT(miss), M_NODE_MISS, EXACT },
    { "numa_foreign", AT(foreign), M_NODE_FOREIGN, EXACT },
    { "interleave_hit", AT(interleave), M_NODE_INTERLEAVE, EXACT },
    { "local_node", AT(local), M_NODE_LOCAL, EXACT },
    { "other_node", AT(other), M_NODE_OTHER, EXACT },
    { 0 },
};

/* This and the next return how many fields they found, or a negative errno. */
static int read_memory(struct root *root, struct numa_node *node, const char *id)
{
    char *text;
    int r = root_read(root, ROOT_KEEP_OPEN, &text, NODE_DIRECTORY "/node%s/meminfo", id);

    fields_clear(node, memory_fields);
    return r < 0 ? optional(r) : fields_parse_meminfo(node, memory_fields, root, text, id);
}

static int read_events(struct root *root, struct numa_node *node, const char *id)
{
    uint32_t seen = 0;
    char *rest, *line;
    int r = root_read(root, ROOT_KEEP_OPEN, &rest, NODE_DIRECTORY "/node%s/numastat", id);

    if (r < 0)
        return optional(r);
    while ((line = next_line(&rest))) {
        const struct field *field;
        const char *key;
        uint64_t count;

        if (parse_pair(line, &key, &count) < 0)
            return root_garbled(root, "expected a name and a 64-bit count at \"%.30s\"", line);
        if ((field = field_find(event_fields, key)))
            field_set_from_line(node, event_fields, field, &count, &seen);
    }
    return __builtin_popcount(seen);
}

static bool lacks_cpus(struct root *root, const char *id)
{
    char *list;

    return root_read(root, ROOT_KEEP_OPEN, &list, NODE_DIRECTORY "/node%s/cpulist", id) == 0 &&
           (*list < '0' || *list > '9');
}

static int read_numa(struct collection *collection)
{
    const struct names *ids = collection->node_ids;
    struct root *root = collection->root;
    bool counted = numa_events_counted(root), found = false;
    int r = list_nodes(collection);

    if (r == 0 && !ids->count)
        return root_garbled(root, "lists no node");
    for (size_t i = 0; r >= 0 && i < ids->count; i++) {
        struct numa_node *node = list_append(collection->lists, sizeof *node);

        node->id = strtoull(ids->name[i], NULL, 10);
        r = read_memory(root, node, ids->name[i]);
        found |= r > 0;
        if (r >= 0 && counted)
            r = read_events(root, node, ids->name[i]);
        found |= r > 0;
        if (r >= 0 && found && ids->count > 1)
            node->lacks_cpus = lacks_cpus(root, ids->name[i]);
    }
    collection->facts->nodes = (struct numa_nodes){ LIST_ITEMS(collection->lists[0]), ids->count };
    return r < 0 ? r : at_least_one(found);
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    const struct numa_nodes *nodes = &collection->facts->nodes;

    for (size_t i = 0; i < nodes->count; i++) {
        struct word id = show_count(nodes->node[i].id);

        fields_export(&nodes->node[i], memory_fields, snapshot, LABELS(id.text));
        fields_export(&nodes->node[i], event_fields, snapshot, LABELS(id.text));
        snapshot_count(snapshot, M_NODE_HAS_CPUS, LABELS(id.text), !nodes->node[i].lacks_cpus);
    }
}

const struct collector numa_collector = { read_numa, add_samples, RECORD(nodes) };
