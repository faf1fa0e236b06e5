#include "probes/process/pagemap.h"

#include <sys/ioctl.h>

#define ENTRIES_AT_ONCE 512

/* PAGEMAP_SCAN, which Debian 12's headers lack. */
struct pagemap_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, most_pages;
    uint64_t inverted, required, any_of, returned;
};
struct pagemap_region {
    uint64_t start, end, categories;
};
#define SCAN_REQUEST _IOWR('f', 16, struct pagemap_request)
enum {
    IS_PRESENT = 1 << 3,
    IS_ZERO_PAGE = 1 << 5,
    IS_HUGE = 1 << 6
};

int pagemap_open(struct pagemap *pagemap, struct root *root, pid_t pid, uint64_t thp_size)
{
    *pagemap = (struct pagemap){ root_open_file(root, "%s/pagemap", process_directory(pid).text),
                                 -1, (uint64_t)getpagesize(), thp_size };
    return MIN(pagemap->fd, 0);
}

void pagemap_close(struct pagemap *pagemap)
{
    close_fd(&pagemap->fd);
    close_fd(&pagemap->contents_fd);
    pagemap->fd = pagemap->contents_fd = -1;
}

void address_ranges_free(struct address_ranges *ranges)
{
    free(ranges->range);
    *ranges = (struct address_ranges){ 0 };
}

void address_ranges_add(struct address_ranges *ranges, uint64_t start, uint64_t end)
{
    *APPEND(ranges->range, ranges->count) = (struct address_range){ start, end };
    ranges->bytes += end - start;
}

/* Lists resident pages other than the zero page, up to `most_pages` unless that is 0. Returns how
 * many regions it found, and moves *start past what it has walked. */
static int scan(struct pagemap *pagemap, uint64_t *start, uint64_t end, bool only_huge,
                uint64_t most_pages, struct pagemap_region *regions, size_t count)
{
    struct pagemap_request request = { .size = sizeof request,
                                       .start = *start,
                                       .end = end,
                                       .regions = (uintptr_t)regions,
                                       .region_count = count,
                                       .most_pages = most_pages,
                                       .inverted = IS_ZERO_PAGE,
                                       .required =
                                           IS_PRESENT | IS_ZERO_PAGE | (only_huge ? IS_HUGE : 0),
                                       .returned = IS_HUGE };
    int found = pagemap->cannot_scan ? -1 : ioctl(pagemap->fd, SCAN_REQUEST, &request);

    pagemap->cannot_scan |= found < 0 && errno == ENOTTY;
    *start = request.walk_end > *start ? request.walk_end : end;
    return found >= 0 ? found : pagemap->cannot_scan ? -ENOTTY : -errno;
}

int pagemap_find_huge(struct pagemap *pagemap, uint64_t start, uint64_t end,
                      struct address_ranges *ranges)
{
    struct pagemap_region regions[256];

    while (start < end) {
        int found = scan(pagemap, &start, end, true, 0, regions, LENGTH(regions));

        if (found < 0)
            return found;
        for (int i = 0; i < found; i++)
            address_ranges_add(ranges, regions[i].start, regions[i].end);
    }
    return 0;
}

bool pagemap_entries(const struct pagemap *pagemap, uint64_t address, uint64_t *entries,
                     size_t count)
{
    return pread(pagemap->fd, entries, count * sizeof *entries,
                 (off_t)(address / pagemap->page_size * sizeof *entries)) ==
           (ssize_t)(count * sizeof *entries);
}

uint64_t pagemap_count_pages(const struct pagemap *pagemap, uint64_t address, uint64_t count,
                             uint64_t bits)
{
    uint64_t entries[ENTRIES_AT_ONCE], found = 0;

    for (uint64_t done = 0, piece; done < count; done += piece) {
        piece = MIN(LENGTH(entries), count - done);
        if (!pagemap_entries(pagemap, address + done * pagemap->page_size, entries, piece))
            break;
        for (size_t i = 0; i < piece; i++)
            found += (entries[i] & bits) == bits;
    }
    return found;
}

uint64_t pagemap_resident_pages(const struct pagemap *pagemap, uint64_t address, uint64_t count)
{
    return pagemap_count_pages(pagemap, address, count, ENTRY_PRESENT);
}

/* The pages of a THP are all resident, in consecutive frames. Of a larger one the start is checked.
 * The shared zero page is never mapped once, and neither is a THP that a fork has shared. */
static bool looks_huge(struct pagemap *pagemap, uint64_t block)
{
    uint64_t entries[ENTRIES_AT_ONCE], pages = pagemap->thp_size / pagemap->page_size, frame;
    size_t count = MIN(LENGTH(entries), pages);

    if (!pagemap_resident_pages(pagemap, block, 1) ||
        !pagemap_entries(pagemap, block, entries, count) ||
        !(entries[0] & (ENTRY_EXCLUSIVE | ENTRY_FILE)))
        return false;
    frame = entries[0] & ENTRY_FRAME;
    for (size_t i = 0; i < count; i++)
        if (!(entries[i] & ENTRY_PRESENT) || (frame && (entries[i] & ENTRY_FRAME) != frame + i))
            return false;
    pagemap->is_guessing |= !frame;
    return pages && frame % pages == 0;
}

bool pagemap_is_huge(struct pagemap *pagemap, uint64_t block)
{
    struct pagemap_region region;
    uint64_t start = block;
    int found = scan(pagemap, &start, block + pagemap->page_size, true, 0, &region, 1);

    return found == -ENOTTY ? looks_huge(pagemap, block) : found > 0;
}

int pagemap_next_resident(struct pagemap *pagemap, uint64_t *address, uint64_t end)
{
    struct pagemap_region region;
    uint64_t start = *address;
    int found = scan(pagemap, &start, end, false, 1, &region, 1);

    if (found >= 0)
        *address = found ? region.start : end;
    return MIN(found, 0);
}

/* Unlike process_vm_readv, this file does not unshare the pages of a fork. */
int pagemap_open_contents(struct pagemap *pagemap, struct root *root, pid_t pid)
{
    pagemap->contents_fd = root_open_file(root, "%s/mem", process_directory(pid).text);
    return MIN(pagemap->contents_fd, 0);
}

ssize_t pagemap_zero_bytes(const struct pagemap *pagemap, uint64_t address, size_t length)
{
    const size_t page = pagemap->page_size;
    char bytes[256 * KIB]; /* a whole number of pages of any size */
    ssize_t zero_bytes = 0;

    for (size_t done = 0, size; zero_bytes >= 0 && done < length; done += size) {
        size = MIN(sizeof bytes, length - done);
        if (pread(pagemap->contents_fd, bytes, size, (off_t)(address + done)) != (ssize_t)size)
            zero_bytes = -1;
        for (const char *at = bytes; zero_bytes >= 0 && at < bytes + size; at += page)
            if (!*at && memcmp(at, at + 1, page - 1) == 0)
                zero_bytes += (ssize_t)page;
        explicit_bzero(bytes, size);
    }
    return zero_bytes;
}
