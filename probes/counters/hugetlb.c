/* The hugetlb pools, for the host and for each node. */
#include "probes/counters/fields.h"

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

/* Reads the pools of a node, or with NULL those of the host. */
static int read_pools(struct collection *collection, const char *node)
{
    const struct field *fields = node ? node_fields : host_fields;
    /* While meminfo shows that all pools are empty, their counts cannot have changed. */
    enum root_caching caching =
        collection->facts->memory.hugetlb == 0 ? ROOT_SETTING : ROOT_KEEP_OPEN;
    char parent[80] = HUGETLB_DIRECTORY;
    struct page_sizes sizes;
    int r;

    if (node)
        FORMAT(parent, NODE_DIRECTORY "/node%s/hugepages", node);
    r = host_page_sizes(collection->root, node ? ROOT_SETTING : ROOT_FIXED, parent, &sizes);
    for (size_t i = 0; optional(r) == 0 && i < sizes.count; i++) {
        struct hugetlb_pool pool = { (double)sizes.bytes[i] };
        struct word size = show_count(sizes.bytes[i]);

        r = fields_read_files(&pool, fields, collection->root, caching,
                              size_directory(parent, sizes.bytes[i]).path);
        if (r < 0)
            continue;
        fields_export(&pool, fields, &collection->samples,
                      node ? LABELS(node, size.text) : LABELS(size.text));
        if (node)
            *(struct node_pool *)list_append(&collection->lists[1], sizeof(struct node_pool)) =
                (struct node_pool){ strtoull(node, NULL, 10), pool.page_size, pool.pages, pool.free,
                                    pool.surplus };
        else
            text_add(&collection->lists[0], (const char *)&pool, sizeof pool);
    }
    return optional(r);
}

static int read_hugetlb(struct collection *collection)
{
    CLEANUP(names_free) struct names nodes = { 0 };
    int r = optional(host_nodes(collection->root, &nodes));

    for (size_t i = 0; r == 0 && i < nodes.count; i++)
        r = read_pools(collection, nodes.name[i]);
    r = r ?: read_pools(collection, NULL);
    collection->facts->pools =
        (struct hugetlb_pools){ LIST_ITEMS(collection->lists[0], struct hugetlb_pool),
                                LIST_ITEMS(collection->lists[1], struct node_pool) };
    if (r < 0 || collection->samples.count)
        return r;
    root_garbled(collection->root, "no hugetlb pool found");
    return -ENOENT;
}

const struct collector hugetlb_collector = { read_hugetlb, RECORD(pools) };
