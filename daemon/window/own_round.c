#include "daemon/window/own_round.h"

static void *copy_list(struct text *storage, const void *items, size_t size)
{
    storage->length = 0;
    if (size)
        text_add(storage, items, size);
    return storage->data;
}
#define COPY_LIST(storage, items, count)                                                           \
    (void *)((items) = copy_list(storage, items, (count) * sizeof *(items)))

/* The round's figures and the host's are not of the same instant. NAN stays NAN. */
static void reduce(double *value, double amount)
{
    *value -= fmin(amount, fmax(0, *value));
}

static void release_memory(struct host_memory *memory, const struct round_usage *round)
{
    double from_active = fmin(round->anon, memory->active_anon);

    reduce(&memory->anon, round->anon);
    reduce(&memory->thp_anon, round->thp_anon);
    reduce(&memory->active_anon, from_active);
    reduce(&memory->inactive_anon, round->anon - from_active);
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
static void release_nodes(struct net_facts *net, const struct round_usage *round)
{
    struct facts *facts = &net->facts;
    struct numa_node *nodes = COPY_LIST(&net->nodes, facts->nodes.node, facts->nodes.count);
    struct memory_zone *zones = COPY_LIST(&net->zones, facts->zones.zone, facts->zones.count);
    double order = facts_thp_order(facts);

    for (size_t i = 0; i < facts->nodes.count; i++)
        nodes[i].free += round->anon;
    for (size_t i = 0; order >= 0 && order < (double)facts->zones.orders && i < facts->zones.count;
         i++)
        if (i + 1 == facts->zones.count || zones[i + 1].node != zones[i].node)
            zones[i].free_blocks[(size_t)order] +=
                (uint64_t)(round->thp_anon / facts_thp_size(facts));
}

const struct facts *facts_without_round(struct net_facts *net, const struct facts *facts,
                                        const struct round_usage *round)
{
    double default_size = facts->memory.default_pool.page_size;
    struct hugetlb_pool *pools;
    struct thp_size *sizes;

    if (round->anon + round->hugetlb == 0)
        return facts;
    net->facts = *facts;
    release_memory(&net->facts.memory, round);
    release_nodes(net, round);
    release_pool(&net->facts.memory.default_pool, default_size, round->hugetlb);
    pools = COPY_LIST(&net->pools, net->facts.pools.pool, facts->pools.count);
    for (size_t i = 0; i < facts->pools.count; i++)
        release_pool(&pools[i], default_size, round->hugetlb);
    sizes = COPY_LIST(&net->sizes, net->facts.thp_sizes.size, facts->thp_sizes.count);
    for (size_t i = 0; i < facts->thp_sizes.count; i++)
        if (sizes[i].page_size == facts->host.thp_size)
            reduce(&sizes[i].anon, round->thp_anon);
    return &net->facts;
}

void net_facts_free(struct net_facts *net)
{
    text_free(&net->sizes);
    text_free(&net->zones);
    text_free(&net->nodes);
    text_free(&net->pools);
}
