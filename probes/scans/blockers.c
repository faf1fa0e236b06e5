#include "probes/scans/blockers.h"

#include "lib/hash.h"
#include "probes/counters/collector.h"

#define BLOCKS 200        /* of each node, or fewer where blocks are large: */
#define MOST_PAGES 200000 /* each page takes 16 bytes, and as many reads by the kernel */
#define MOST_NODES 8
#define MOST_HOLDERS 64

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
    const uint64_t movable =
        FRAME_FLAG(LRU) | FRAME_FLAG(ANON) | FRAME_FLAG(MMAP) | FRAME_FLAG(THP);
    const double blocks = (double)(pages >> order);
    struct holder_count kernel = { 0 }, user = { 0 };
    struct block_census census = { 0 };

    for (size_t block = 0; block < pages >> order; block++) {
        bool unmovable = false, slab = false, locked = false;

        for (size_t page = block << order; page < (block + 1) << order; page++) {
            bool of_kernel =
                flags[page] & FRAME_FLAG(SLAB) || !(flags[page] & (movable | FRAME_FLAG(BUDDY)));

            if (flags[page] & FRAME_FLAG(BUDDY))
                continue;
            unmovable |= of_kernel;
            slab |= (flags[page] & FRAME_FLAG(SLAB)) != 0;
            locked |= (flags[page] & FRAME_FLAG(UNEVICTABLE)) != 0;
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

/* Leaves out holes, the pools, and blocks without any flag or owner, which some kernels show for
 * free memory. */
static bool is_in_play(const uint64_t *flags, const uint64_t *cgroups, size_t pages)
{
    uint64_t any = 0, owned = 0;

    for (size_t i = 0; i < pages; i++) {
        any |= flags[i];
        owned |= cgroups[i];
    }
    return (any || owned) && !(any & (FRAME_FLAG(NOPAGE) | FRAME_FLAG(RESERVED) | FRAME_FLAG(HUGE) |
                                      FRAME_FLAG(OFFLINE)));
}

static void count_node(struct collection *collection, const struct frames *frames, int node,
                       unsigned thp_order)
{
    const size_t block = (size_t)1 << thp_order, wanted = MIN(BLOCKS, MOST_PAGES / block) * block;
    const uint64_t spanned = node_frame_count(frames, node);
    CLEANUP(free_pointer) uint64_t *flags = check_alloc(calloc(wanted, sizeof *flags));
    CLEANUP(free_pointer) uint64_t *cgroups = check_alloc(calloc(wanted, sizeof *cgroups));
    uint64_t random = (uint64_t)(monotonic() * 1e9);
    struct node_census census = { (uint64_t)node, thp_order };
    size_t pages = 0;

    for (size_t tries = 0; spanned && tries < (size_t)3 * BLOCKS && pages < wanted; tries++) {
        uint64_t frame = node_frame_at(frames, node, random_next(&random) % spanned);
        uint64_t first = frame - frame % block;

        frames_read_cgroups(frames, first, cgroups + pages, block);
        if (frames_read_flags(frames, first, flags + pages, block) &&
            is_in_play(flags + pages, cgroups + pages, block))
            pages += block;
    }
    if (!pages)
        return;
    for (unsigned order = 1; order <= thp_order; order++)
        census.of_order[order] = census_of_pages(flags, cgroups, pages, order);
    text_add(collection->lists, (const char *)&census, sizeof census);
}

/* Without THPs, that of the block which one page of page table entries maps. */
static unsigned census_order(struct root *root)
{
    const uint64_t page_size = (uint64_t)getpagesize(), thp_size = host_thp_size(root, page_size);
    const uint64_t pages = thp_size ? thp_size / page_size : page_size / sizeof(uint64_t);

    return MIN((unsigned)log2((double)pages), MAX_PAGE_ORDERS - 1);
}

static int read_blockers(struct collection *collection)
{
    CLEANUP(frames_close) struct frames frames;
    int r = frames_open(&frames, collection->root);

    if (r < 0)
        return r;
    for (size_t i = 0, nodes = 0; i < frames.zone_count && nodes < MOST_NODES; i++) {
        if (i && frames.zone[i - 1].node == frames.zone[i].node)
            continue;
        count_node(collection, &frames, frames.zone[i].node, census_order(collection->root));
        nodes++;
    }
    if (!collection->lists[0].length)
        return root_blame(collection->root, -EIO, "proc/kpageflags",
                          "no block of pages could be read");
    return 0;
}

static void finish(struct collection *collection)
{
    collection->facts->blockers =
        (struct blockers){ LIST_ITEMS(collection->lists[0], struct node_census) };
}

const struct collector blockers_collector = { read_blockers, RECORD(blockers), finish };
