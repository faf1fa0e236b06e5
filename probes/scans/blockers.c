#include "probes/scans/blockers.h"

#include <linux/kernel-page-flags.h>

#include "lib/hash.h"
#include "probes/counters/collector.h"

#define BLOCK_PAGES (1 << CENSUS_ORDER)
#define BLOCKS 200 /* of each node */
#define MOST_NODES 8
#define MOST_ZONES 64
#define MOST_HOLDERS 64

#define FLAG(name) (UINT64_C(1) << KPF_##name)
#define KPF_RESERVED 32 /* the header leaves it to the kernel's own tools */

/* Counts each block once for each cgroup that has a page in it. */
struct holder_count {
    struct holder_blocks {
        uint64_t cgroup;
        size_t blocks, last;
    } holder[MOST_HOLDERS];
    size_t count;
};

static void count_holder(struct holder_count *holders, uint64_t cgroup, size_t block)
{
    struct holder_blocks *holder = holders->holder, *end = holder + holders->count;

    while (holder < end && holder->cgroup != cgroup)
        holder++;
    if (!cgroup || holder == holders->holder + MOST_HOLDERS)
        return;
    if (holder == end)
        holders->holder[holders->count++] = (struct holder_blocks){ cgroup, 1, block };
    holder->blocks += holder->last != block;
    holder->last = block;
}

static struct block_holder top_holder(const struct holder_count *holders, double blocks)
{
    struct block_holder top = { 0 };

    for (size_t i = 0; i < holders->count; i++)
        if ((double)holders->holder[i].blocks / blocks > top.share)
            top = (struct block_holder){ holders->holder[i].cgroup,
                                         (double)holders->holder[i].blocks / blocks };
    return top;
}

struct block_census census_of_pages(const uint64_t *flags, const uint64_t *cgroups, size_t pages,
                                    unsigned order)
{
    const uint64_t movable = FLAG(LRU) | FLAG(ANON) | FLAG(MMAP) | FLAG(THP);
    const double blocks = (double)(pages >> order);
    struct holder_count kernel = { 0 }, user = { 0 };
    struct block_census census = { 0 };

    for (size_t block = 0; block < pages >> order; block++) {
        bool unmovable = false, slab = false, locked = false;

        for (size_t page = block << order; page < (block + 1) << order; page++) {
            bool of_kernel = flags[page] & FLAG(SLAB) || !(flags[page] & (movable | FLAG(BUDDY)));

            if (flags[page] & FLAG(BUDDY))
                continue;
            unmovable |= of_kernel;
            slab |= (flags[page] & FLAG(SLAB)) != 0;
            locked |= (flags[page] & FLAG(UNEVICTABLE)) != 0;
            count_holder(of_kernel ? &kernel : &user, cgroups[page], block);
        }
        census.unmovable += unmovable / blocks;
        census.slab += slab / blocks;
        census.locked += locked / blocks;
    }
    census.kernel = top_holder(&kernel, blocks);
    census.user = top_holder(&user, blocks);
    return census;
}

struct zone_spans {
    struct zone_span {
        uint64_t node, start, pages;
    } zone[MOST_ZONES];
    size_t count;
    struct zone_span next;
};

/* "Node 0, zone   Normal", later "spanned  1048576", and last "start_pfn:  1048576". */
static int parse_zone_line(void *data, char *line)
{
    struct zone_spans *spans = data;
    const char *at = line + strspn(line, " "), *rest;

    if ((rest = skip_prefix(at, "Node")))
        scan_count(&rest, &spans->next.node);
    else if ((rest = skip_prefix(at, "spanned")))
        scan_count(&rest, &spans->next.pages);
    else if ((rest = skip_prefix(at, "start_pfn:")) && scan_count(&rest, &spans->next.start) == 0 &&
             spans->count < MOST_ZONES)
        spans->zone[spans->count++] = spans->next;
    return 0;
}

static uint64_t random_frame(const struct zone_spans *spans, uint64_t node, uint64_t *random)
{
    uint64_t pages = 0, at;

    for (size_t i = 0; i < spans->count; i++)
        pages += spans->zone[i].node == node ? spans->zone[i].pages : 0;
    at = random_next(random) % MAX(pages, 1);
    for (const struct zone_span *zone = spans->zone; zone < END_OF(spans->zone, spans->count);
         zone++) {
        if (zone->node == node && at < zone->pages)
            return zone->start + at;
        at -= zone->node == node ? zone->pages : 0;
    }
    return 0;
}

/* Leaves out holes, the pools, and blocks without any flag or owner, which some kernels show for
 * free memory. */
static bool is_in_play(const uint64_t *flags, const uint64_t *cgroups)
{
    uint64_t any = 0, owned = 0;

    for (size_t i = 0; i < BLOCK_PAGES; i++) {
        any |= flags[i];
        owned |= cgroups[i];
    }
    return (any || owned) && !(any & (FLAG(NOPAGE) | FLAG(RESERVED) | FLAG(HUGE) | FLAG(OFFLINE)));
}

static void count_node(struct collection *collection, const struct zone_spans *spans, uint64_t node,
                       int flags_file, int cgroups_file)
{
    const size_t size = BLOCK_PAGES * sizeof(uint64_t);
    CLEANUP(free_pointer) uint64_t *flags = check_alloc(calloc(BLOCKS, size));
    CLEANUP(free_pointer) uint64_t *cgroups = check_alloc(calloc(BLOCKS, size));
    uint64_t random = (uint64_t)(monotonic() * 1e9);
    struct node_census census = { node };
    size_t pages = 0;

    for (size_t tries = 0; tries < (size_t)3 * BLOCKS && pages < (size_t)BLOCKS * BLOCK_PAGES;
         tries++) {
        off_t offset = (off_t)(random_frame(spans, node, &random) / BLOCK_PAGES * size);

        if (pread(cgroups_file, cgroups + pages, size, offset) != (ssize_t)size)
            memset(cgroups + pages, 0, size);
        if (pread(flags_file, flags + pages, size, offset) == (ssize_t)size &&
            is_in_play(flags + pages, cgroups + pages))
            pages += BLOCK_PAGES;
    }
    if (!pages)
        return;
    for (unsigned order = 1; order <= CENSUS_ORDER; order++)
        census.of_order[order] = census_of_pages(flags, cgroups, pages, order);
    text_add(collection->lists, (const char *)&census, sizeof census);
}

static int read_blockers(struct collection *collection)
{
    struct root *root = collection->root;
    CLEANUP(close_fd) int flags = root_open_file(root, "proc/kpageflags");
    CLEANUP(close_fd) int cgroups = flags < 0 ? flags : root_open_file(root, "proc/kpagecgroup");
    struct zone_spans spans = { 0 };
    int r;

    /* A kernel without the memory controller has no kpagecgroup. */
    if (flags < 0 || optional(cgroups) < 0)
        return cgroups;
    r = root_read_lines(root, parse_zone_line, &spans, "proc/zoneinfo");
    if (r < 0)
        return r;
    if (!spans.count)
        return root_garbled(root, "lists no zone");
    for (size_t i = 0, nodes = 0; i < spans.count && nodes < MOST_NODES; i++) {
        if (i && spans.zone[i - 1].node == spans.zone[i].node)
            continue;
        count_node(collection, &spans, spans.zone[i].node, flags, cgroups);
        nodes++;
    }
    if (!collection->lists[0].length)
        return root_blame(root, -EIO, "proc/kpageflags", "no block of pages could be read");
    return 0;
}

static void finish(struct collection *collection)
{
    collection->facts->blockers =
        (struct blockers){ LIST_ITEMS(collection->lists[0], struct node_census) };
}

const struct collector blockers_collector = { read_blockers, RECORD(blockers), finish };
