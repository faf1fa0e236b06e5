#include "probes/trial/blocks.h"

#include <linux/capability.h>
#include <linux/kernel-page-flags.h>

#include "lib/privileges.h"

bool block_map_open(struct block_map *map, struct root *root, const struct host *host, pid_t pid,
                    char error[REASON_SIZE])
{
    map->flags_fd = -1;
    if (pagemap_open(&map->pages, root, pid, host->thp_size) < 0)
        return set_error(error, "%s", root->error);
    pagemap_is_huge(&map->pages, 0);
    if (!map->pages.cannot_scan)
        return true;
    if (has_capability(CAP_SYS_ADMIN))
        map->flags_fd = root_open_file(root, "proc/kpageflags");
    return map->flags_fd >= 0 ||
           set_error(error, "before Linux 6.7, it takes root with CAP_SYS_ADMIN to see which "
                            "pages are huge, and so to put them back");
}

void block_map_close(struct block_map *map)
{
    pagemap_close(&map->pages);
    close_fd(&map->flags_fd);
    *map = NO_BLOCK_MAP;
}

static bool frame_has(const struct block_map *map, uint64_t entry, int flag)
{
    uint64_t flags;

    return pread(map->flags_fd, &flags, sizeof flags,
                 (off_t)((entry & ENTRY_FRAME) * sizeof flags)) == sizeof flags &&
           flags >> flag & 1;
}

static bool is_mapped_by_others(uint64_t entry)
{
    return (entry & (ENTRY_PRESENT | ENTRY_EXCLUSIVE)) == ENTRY_PRESENT;
}

static void add_page(const struct block_map *map, uint64_t entry, struct block_pages *pages)
{
    pages->resident += map->pages.page_size;
    pages->shared |= is_mapped_by_others(entry);
}

static void judge_frames(const struct block_map *map, const uint64_t *entries, size_t count,
                         struct block_pages *pages)
{
    uint64_t zero_frame = 0;
    bool contiguous = true;

    for (size_t i = 0; i < count; i++) {
        uint64_t frame = entries[i] & ENTRY_FRAME;

        contiguous &= frame == (entries[0] & ENTRY_FRAME) + i;
        if (!(entries[i] & ENTRY_PRESENT) || frame == zero_frame)
            continue;
        if (is_mapped_by_others(entries[i]) && frame_has(map, entries[i], KPF_ZERO_PAGE))
            zero_frame = frame;
        else
            add_page(map, entries[i], pages);
    }
    pages->huge =
        contiguous && pages->resident == map->pages.thp_size && frame_has(map, entries[0], KPF_THP);
}

bool block_read(struct block_map *map, uint64_t address, struct block_pages *pages)
{
    const uint64_t page = map->pages.page_size, end = address + map->pages.thp_size;
    const size_t count = map->pages.thp_size / page;
    CLEANUP(free_pointer) uint64_t *entries = check_alloc(calloc(count, sizeof *entries));
    CLEANUP(free_pointer) struct scan_region *regions = check_alloc(calloc(count, sizeof *regions));
    uint64_t start = address;
    /* The scan comes first, so that a zero page that is written meanwhile does not seem shared. */
    int found =
        map->flags_fd < 0 ? pagemap_scan(&map->pages, &start, end, false, regions, count) : 0;

    *pages = (struct block_pages){ 0 };
    if (found < 0 || !pagemap_entries(&map->pages, address, entries, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        pages->swapped |= (entries[i] & ENTRY_SWAPPED) != 0;
        pages->mapped |= (entries[i] & ENTRY_PRESENT) != 0;
    }
    if (map->flags_fd >= 0)
        judge_frames(map, entries, count, pages);
    for (const struct scan_region *region = regions; region < regions + found; region++) {
        pages->huge |= region->is_huge != 0;
        for (uint64_t at = region->start; at < region->end; at += page)
            add_page(map, entries[(at - address) / page], pages);
    }
    return true;
}
