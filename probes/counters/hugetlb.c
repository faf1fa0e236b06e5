/* The hugetlb pools, for the host and for each node. */
#include "probes/counters/collector.h"

static int collect_pools(struct root *root, struct snapshot *snapshot, const char *parent,
                         const struct scalar *files, const char *node)
{
    struct page_sizes sizes;
    int r = host_page_sizes(root, node ? ROOT_KEEP_OPEN : ROOT_FIXED, parent, &sizes);

    for (size_t i = 0; r >= 0 && i < sizes.count; i++) {
        struct word size = show_count(sizes.bytes[i]);

        r = collect_scalars(root, snapshot, size_directory(parent, sizes.bytes[i]).path, files,
                            node ? LABELS(node, size.text) : LABELS(size.text));
    }
    return optional(MIN(r, 0));
}

int collect_hugetlb(struct counters *counters, struct snapshot *snapshot)
{
    static const struct scalar host_files[] = {
        { "nr_hugepages", M_HUGETLB_PAGES, AS_IS },
        { "free_hugepages", M_HUGETLB_FREE, AS_IS },
        { "resv_hugepages", M_HUGETLB_RESERVED, AS_IS },
        { "surplus_hugepages", M_HUGETLB_SURPLUS, AS_IS },
        { "nr_overcommit_hugepages", M_HUGETLB_OVERCOMMIT, AS_IS },
        { 0 },
    };
    static const struct scalar node_files[] = {
        { "nr_hugepages", M_NODE_HUGETLB_PAGES, AS_IS },
        { "free_hugepages", M_NODE_HUGETLB_FREE, AS_IS },
        { "surplus_hugepages", M_NODE_HUGETLB_SURPLUS, AS_IS },
        { 0 },
    };
    const struct names *nodes = &counters->nodes;
    struct root *root = counters->root;
    uint32_t before = snapshot->count;
    int r = optional(list_nodes(counters));

    for (size_t i = 0; r == 0 && i < nodes->count; i++) {
        char directory[80];

        FORMAT(directory, NODE_DIRECTORY "/node%s/hugepages", nodes->name[i]);
        r = collect_pools(root, snapshot, directory, node_files, nodes->name[i]);
    }
    if (r == 0)
        r = collect_pools(root, snapshot, HUGETLB_DIRECTORY, host_files, NULL);
    if (r < 0 || snapshot->count > before)
        return r;
    root_garbled(root, "no hugetlb pool found");
    return -ENOENT;
}
