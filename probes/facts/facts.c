#include "probes/facts/facts.h"

#define TINY_DMA_PAGES 4096
#define LOWMEM_RESERVE_RATIO 256

const char *const meminfo_doubts[] = {
    "MemTotal is 0",
    "MemFree exceeds MemTotal",
    "MemAvailable exceeds MemTotal",
    "AnonPages exceeds MemTotal",
    "AnonHugePages exceeds MemTotal",
    "PageTables exceeds MemTotal",
};

/* For a record that has only doubles. */
static void fill_with_nan(void *record, size_t size)
{
    const double unknown = NAN;

    for (size_t offset = 0; offset < size; offset += sizeof unknown)
        memcpy((char *)record + offset, &unknown, sizeof unknown);
}

void facts_init(struct facts *facts)
{
    *facts = (struct facts){
        .thp = UNKNOWN_THP_POLICY,
        .uptime = NAN,
    };
    fill_with_nan(&facts->khugepaged, sizeof facts->khugepaged);
    fill_with_nan(&facts->ksm, sizeof facts->ksm);
    fill_with_nan(&facts->vmstat, sizeof facts->vmstat);
    fill_with_nan(&facts->memory, sizeof facts->memory);
    fill_with_nan(&facts->pressure, sizeof facts->pressure);
    fill_with_nan(&facts->sysctl, sizeof facts->sysctl);
    fill_with_nan(&facts->kthreads, sizeof facts->kthreads);
}

double facts_page_size(const struct facts *facts)
{
    return facts->host.page_size ? (double)facts->host.page_size : NAN;
}

double facts_thp_size(const struct facts *facts)
{
    return facts->host.thp_size ? (double)facts->host.thp_size : NAN;
}

double facts_thp_order(const struct facts *facts)
{
    return log2(facts_thp_size(facts) / facts_page_size(facts));
}

double facts_available_memory(const struct facts *facts)
{
    const struct host_memory *memory = &facts->memory;

    if (!isnan(memory->available))
        return memory->available;
    return memory->free + memory->cached - or_zero(memory->shmem);
}

struct thp_mode facts_effective_mode(const struct facts *facts)
{
    return thp_anon_mode(&facts->thp, facts->host.thp_size);
}

struct thp_mode facts_mode_in_use(const struct facts *facts)
{
    uint64_t page_size = facts->host.thp_size;
    double most = or_zero(facts->memory.thp_anon);

    for (size_t i = 0; i < facts->thp_sizes.count; i++) {
        if (facts->thp_sizes.size[i].anon > most) {
            most = facts->thp_sizes.size[i].anon;
            page_size = facts->thp_sizes.size[i].page_size;
        }
    }
    return thp_anon_mode(&facts->thp, page_size);
}

double facts_small_thp_bytes(const struct facts *facts)
{
    double bytes = 0;

    for (size_t i = 0; i < facts->thp_sizes.count; i++)
        if (facts->thp_sizes.size[i].page_size != facts->host.thp_size)
            bytes += or_zero(facts->thp_sizes.size[i].anon);
    return bytes;
}

double facts_cgroup_thp_bytes(const struct facts *facts, const struct cgroup *cgroup)
{
    double small = facts_small_thp_bytes(facts), rest = fmax(0, cgroup->anon - cgroup->thp_anon);
    double all = fmax(rest, facts->memory.anon - facts->memory.thp_anon);

    return cgroup->thp_anon + (small > 0 && rest > 0 ? rest * fmin(1, small / all) : 0);
}

bool facts_kernel_is_from(const struct facts *facts, const char *release)
{
    return *facts->host.kernel && strverscmp(facts->host.kernel, release) >= 0;
}

double zone_free_pages(const struct memory_zone *zone, size_t below_order)
{
    double pages = 0;

    assert(below_order <= MAX_ORDERS);
    for (size_t order = 0; order < below_order; order++)
        pages += (double)zone->free_blocks[order] * (double)(UINT64_C(1) << order);
    return pages;
}

/* An allocation that could use a higher zone must leave a reserve in a low one, by default 1/256 of
 * the node (vm.lowmem_reserve_ratio). A zone that is down to it rests a little above. */
static double usable_low_pages(const struct facts *facts, uint64_t node, double free_pages)
{
    double total = facts->memory.total / (double)MAX(facts->nodes.count, 1), reserve;

    for (size_t i = 0; i < facts->nodes.count; i++)
        if (facts->nodes.node[i].id == node)
            total = fmax(total, facts->nodes.node[i].total);
    reserve = or_zero(total / LOWMEM_RESERVE_RATIO / facts_page_size(facts));
    return free_pages < 1.5 * reserve ? 0 : free_pages - reserve;
}

bool facts_next_fragmentation(const struct facts *facts, size_t *cursor,
                              struct node_fragmentation *next)
{
    const struct memory_zones *zones = &facts->zones;
    double huge_order = facts_thp_order(facts), all = 0, small = 0;
    bool guessed = isnan(huge_order);

    if (guessed)
        huge_order = fmax(0, (double)zones->orders - 2);
    while (*cursor < zones->count && huge_order < (double)zones->orders) {
        const struct memory_zone *zone = &zones->zone[(*cursor)++];
        bool ends_node = *cursor == zones->count || zone[1].node != zone->node;
        double pages = zone_free_pages(zone, zones->orders), usable;

        /* On arm64 and POWER, DMA is large or the only zone. On x86 it is 16 MiB. */
        if (!ends_node && streq(zone->name, "DMA") && pages <= TINY_DMA_PAGES)
            continue;
        usable = !ends_node && skip_prefix(zone->name, "DMA")
                     ? usable_low_pages(facts, zone->node, pages)
                     : pages;
        all += usable;
        small += usable > 0 ? zone_free_pages(zone, (size_t)huge_order) * usable / pages : 0;
        if (ends_node) {
            *next =
                (struct node_fragmentation){ zone->node, unusable_ratio(small, all), 1, guessed };
            return true;
        }
    }
    return false;
}

struct node_fragmentation facts_worst_fragmentation(const struct facts *facts)
{
    struct node_fragmentation worst = { .unusable = NAN }, next;
    size_t cursor = 0, count = 0;

    while (facts_next_fragmentation(facts, &cursor, &next))
        if (!count++ || next.unusable > worst.unusable)
            worst = next;
    worst.node_count = count;
    return worst;
}

static void add_if_known(struct pool_usage *usage, const struct hugetlb_pool *pool)
{
    double idle = pool_idle_pages(pool);

    if (!(pool->page_size > 0) || isnan(idle))
        return;
    assert(usage->count < LENGTH(usage->pool));
    usage->pool[usage->count++] = *pool;
    usage->bytes += pool->pages * pool->page_size;
    usage->idle_bytes += idle * pool->page_size;
}

struct pool_usage facts_pool_usage(const struct facts *facts)
{
    struct pool_usage usage = { 0 };

    for (size_t i = 0; i < facts->pools.count; i++)
        add_if_known(&usage, &facts->pools.pool[i]);
    if (!usage.count)
        add_if_known(&usage, &facts->memory.default_pool);
    return usage;
}

double facts_node_pool_bytes(const struct facts *facts, uint64_t node)
{
    double bytes = 0;

    for (size_t i = 0; i < facts->pools.node_count; i++)
        if (facts->pools.of_node[i].node == node)
            bytes += or_zero(facts->pools.of_node[i].pages) * facts->pools.of_node[i].page_size;
    return bytes;
}

double facts_boot_pool_pages(const struct facts *facts, double page_size)
{
    double pages = NAN;

    for (size_t i = 0; i < facts->boot.pool_count; i++) {
        const struct boot_pool *pool = &facts->boot.pool[i];

        if ((double)pool->page_size != page_size)
            continue;
        if (!isnan(pages) && pages != (double)pool->pages)
            return NAN; /* the command line contradicts itself */
        pages = (double)pool->pages;
    }
    return pages;
}

/* The node's part of the minimum, and two steps. */
double facts_high_watermark(const struct facts *facts, const struct numa_node *node)
{
    const double least = or_zero(facts->sysctl.min_free * node->total / facts->memory.total);

    return least + 2 * fmax(least / 4, node->total * facts->sysctl.watermark_scale_factor / 10000);
}
