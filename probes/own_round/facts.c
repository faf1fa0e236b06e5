#include "probes/own_round/facts.h"

static void *copy_list(struct text *storage, const void *items, size_t size)
{
    storage->length = 0;
    if (size)
        text_add(storage, items, size);
    return storage->data;
}
#define COPY_LIST(storage, items, count)                                                           \
    (void *)((items) = copy_list(storage, items, (count) * sizeof *(items)))

static void release_memory(struct host_memory *memory, const struct round_usage *round)
{
    double from_active = fmin(round->anon, memory->active_anon);

    subtract_round(&memory->anon, round->anon);
    subtract_round(&memory->thp_anon, round->thp_anon);
    subtract_round(&memory->active_anon, from_active);
    subtract_round(&memory->inactive_anon, round->anon - from_active);
    memory->free += round->anon;
    memory->available += round->anon;
}

/* The round does not say which pool it draws on, so the default one gets the credit. */
static void release_pool(struct hugetlb_pool *pool, double default_size, double bytes)
{
    if (pool->page_size == default_size)
        pool->free += floor(bytes / default_size);
}

/* Nor does it say which node it is on, so each gets the credit. */
static void release_nodes(struct roundless_facts *copy, const struct round_usage *round)
{
    struct facts *facts = &copy->facts;
    struct numa_node *nodes = COPY_LIST(&copy->nodes, facts->nodes.node, facts->nodes.count);
    struct memory_zone *zones = COPY_LIST(&copy->zones, facts->zones.zone, facts->zones.count);
    double order = facts_thp_order(facts);

    for (size_t i = 0; i < facts->nodes.count; i++)
        nodes[i].free += round->anon;
    for (size_t i = 0; order >= 0 && order < (double)facts->zones.orders && i < facts->zones.count;
         i++)
        if (i + 1 == facts->zones.count || zones[i + 1].node != zones[i].node)
            zones[i].free_blocks[(size_t)order] +=
                (uint64_t)(round->thp_anon / facts_thp_size(facts));
}

const struct facts *facts_without_round(struct roundless_facts *copy, const struct facts *facts,
                                        const struct round_usage *round)
{
    double default_size = facts->memory.default_pool.page_size;
    struct hugetlb_pool *pools;
    struct thp_size *sizes;

    if (round->anon + round->hugetlb == 0)
        return facts;
    copy->facts = *facts;
    release_memory(&copy->facts.memory, round);
    release_nodes(copy, round);
    release_pool(&copy->facts.memory.default_pool, default_size, round->hugetlb);
    pools = COPY_LIST(&copy->pools, copy->facts.pools.pool, facts->pools.count);
    for (size_t i = 0; i < facts->pools.count; i++)
        release_pool(&pools[i], default_size, round->hugetlb);
    sizes = COPY_LIST(&copy->sizes, copy->facts.thp_sizes.size, facts->thp_sizes.count);
    for (size_t i = 0; i < facts->thp_sizes.count; i++)
        if (sizes[i].page_size == facts->host.thp_size)
            subtract_round(&sizes[i].anon, round->thp_anon);
    return &copy->facts;
}

void roundless_facts_free(struct roundless_facts *copy)
{
    text_free(&copy->sizes);
    text_free(&copy->zones);
    text_free(&copy->nodes);
    text_free(&copy->pools);
}
