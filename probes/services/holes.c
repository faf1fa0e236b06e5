#include "probes/services/holes.h"

#include "probes/services/classify.h"

/* Before Linux 6.7 an empty block cannot be skipped, and a mapping may be terabytes of them. */
#define MOST_EMPTY_BLOCKS 100000

struct hole_count {
    struct pagemap pagemap;
    enum memory_kind kind;
    uint64_t page_size, thp_size;
    struct mapping before;
    double resident, holes;
    size_t empty_blocks;
};

/* The shared zero page is a hole too, and a split leaves it in the place of each page of zeroes. It
 * is never mapped exclusively, so it can be told apart unless the mapping shares other pages. */
static uint64_t bits_of_own_page(const struct mapping *mapping)
{
    const bool shares_pages = mapping->is_shared || mapping->sizes.pss < mapping->sizes.resident;

    return shares_pages ? ENTRY_PRESENT : ENTRY_PRESENT | ENTRY_EXCLUSIVE;
}

static void count_blocks(struct hole_count *count, const struct mapping *mapping, double unseen)
{
    const uint64_t size = count->thp_size, end = mapping->end - mapping->end % size;

    for (uint64_t at = roundup(mapping->start, size);
         at < end && unseen > 0 && count->empty_blocks < MOST_EMPTY_BLOCKS; at += size) {
        uint64_t resident;

        if (pagemap_next_resident(&count->pagemap, &at, end) == 0 && at >= end)
            break;
        at -= at % size;
        resident =
            count->page_size * pagemap_count_pages(&count->pagemap, at, size / count->page_size,
                                                   bits_of_own_page(mapping));
        count->holes += resident ? (double)(size - resident) : 0;
        count->empty_blocks += !resident;
        unseen -= (double)resident;
    }
}

static int add_mapping(void *data, const struct mapping *mapping)
{
    struct hole_count *count = data;
    const enum memory_kind kind = mapping_kind(mapping, &count->before, count->page_size);
    const bool is_private = is_private_memory(count->kind);
    const double resident = or_zero(is_private ? mapping->sizes.anon : mapping->sizes.resident);

    count->before = *mapping;
    if (is_private ? !is_private_memory(kind) : kind != count->kind)
        return 0;
    count->resident += resident;
    if (kind != MEMORY_DATA && !mapping->refuses_thp)
        count_blocks(count, mapping, resident);
    return 0;
}

double service_holes(struct root *root, const struct service *service, enum memory_kind kind,
                     const struct host_paging *paging, uint64_t thp_size)
{
    struct hole_count count = { .kind = kind,
                                .page_size = paging->page_size,
                                .thp_size = thp_size };
    int r = pagemap_open(&count.pagemap, root, service->largest_pid, thp_size);

    r = r ?: smaps_read(root, service->largest_pid, "smaps", add_mapping, &count);
    pagemap_close(&count.pagemap);
    if (r < 0)
        return NAN;
    if (is_private_memory(kind))
        return round(count.holes * fmax(1, service->anon / fmax(count.resident, 1)));
    return fmin(count.holes, fmax(0, service->mapped[kind] - service->use[kind].resident));
}
