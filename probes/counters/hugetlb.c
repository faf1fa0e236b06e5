/* The hugetlb pools, for the host and for each node. */
#include "probes/counters/collector.h"

#define AT(member) offsetof(struct hugetlb_pool, member)
static const struct field host_fields[] = {
    { "nr_hugepages", AT(pages), M_HUGETLB_PAGES },
    { "free_hugepages", AT(free), M_HUGETLB_FREE },
    { "resv_hugepages", AT(reserved), M_HUGETLB_RESERVED },
    { "surplus_hugepages", AT(surplus), M_HUGETLB_SURPLUS },
    { "nr_overcommit_hugepages", AT(overcommit), M_HUGETLB_OVERCOMMIT },
    { 0 },
};
static const struct field node_fields[] = {
    { "nr_hugepages", AT(pages), M_NODE_HUGETLB_PAGES },
    { "free_hugepages", AT(free), M_NODE_HUGETLB_FREE },
    { "surplus_hugepages", AT(surplus), M_NODE_HUGETLB_SURPLUS },
    { 0 },
};

/* Appends the pools of a node, or with NULL those of the host, to their list. */
static int read_pools(struct root *root, struct text *list, const char *node)
{
    char parent[80] = HUGETLB_DIRECTORY;
    struct page_sizes sizes;
    int r;

    if (node)
        FORMAT(parent, NODE_DIRECTORY "/node%s/hugepages", node);
    r = host_page_sizes(root, node ? ROOT_KEEP_OPEN : ROOT_FIXED, parent, &sizes);
    for (size_t i = 0; r >= 0 && i < sizes.count; i++) {
        struct node_pool read = { node ? strtoull(node, NULL, 10) : 0,
                                  { (double)sizes.bytes[i], .reserved = NAN, .overcommit = NAN } };

        r = fields_read(&read.pool, node ? node_fields : host_fields, root,
                        size_directory(parent, sizes.bytes[i]).path);
        if (r > 0 && node)
            memcpy(list_append(list, sizeof read), &read, sizeof read);
        else if (r > 0)
            memcpy(list_append(list, sizeof read.pool), &read.pool, sizeof read.pool);
    }
    return optional(MIN(r, 0));
}

static int read_hugetlb(struct collection *collection)
{
    struct text *of_host = &collection->lists[0], *of_nodes = &collection->lists[1];
    struct root *root = collection->root;
    int r = optional(list_nodes(collection));

    for (size_t i = 0; r == 0 && i < collection->node_ids->count; i++)
        r = read_pools(root, of_nodes, collection->node_ids->name[i]);
    if (r == 0)
        r = read_pools(root, of_host, NULL);
    collection->facts->pools =
        (struct hugetlb_pools){ LIST_ITEMS(*of_host), LIST_COUNT(*of_host, struct hugetlb_pool),
                                LIST_ITEMS(*of_nodes), LIST_COUNT(*of_nodes, struct node_pool) };
    if (r < 0 || of_host->length || of_nodes->length)
        return r;
    root_garbled(root, "no hugetlb pool found");
    return -ENOENT;
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    const struct hugetlb_pools *pools = &collection->facts->pools;

    for (size_t i = 0; i < pools->count; i++)
        fields_export(&pools->pool[i], host_fields, snapshot,
                      LABELS(show_count((uint64_t)pools->pool[i].page_size).text));
    for (size_t i = 0; i < pools->node_pool_count; i++) {
        const struct node_pool *part = &pools->node_pool[i];

        fields_export(
            &part->pool, node_fields, snapshot,
            LABELS(show_count(part->node).text, show_count((uint64_t)part->pool.page_size).text));
    }
}

const struct collector hugetlb_collector = { read_hugetlb, add_samples, RECORD(pools) };
