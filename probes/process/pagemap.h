/* Which pages of a process are resident, which are THPs, and which hold only zeroes.
 * A function that fails returns a negative errno. */
#pragma once

#include "probes/process/process.h"

struct pagemap {
    int fd, contents_fd;
    uint64_t page_size, thp_size;
    bool cannot_scan; /* before Linux 6.7 */
    bool is_guessing; /* pagemap_is_huge has taken a block for huge because all of it is resident */
};
#define NO_PAGEMAP ((struct pagemap){ -1, -1 })

/* Close it even if this fails. The cause is in root->error. */
int pagemap_open(struct pagemap *pagemap, struct root *root, pid_t pid, uint64_t thp_size);
void pagemap_close(struct pagemap *pagemap);

/* Zero-initialised is empty. */
struct address_ranges {
    struct address_range {
        uint64_t start, end;
    } * range;
    size_t count;
    uint64_t bytes;
};
void address_ranges_add(struct address_ranges *ranges, uint64_t start, uint64_t end);
void address_ranges_free(struct address_ranges *ranges);

/* Adds the THPs between two addresses, without the shared zero page. It walks the page tables in
 * between. Gives -ENOTTY before Linux 6.7. */
int pagemap_find_huge(struct pagemap *pagemap, uint64_t start, uint64_t end,
                      struct address_ranges *ranges);

/* Whether the aligned block at that address is a THP. Before Linux 6.7 only CAP_SYS_ADMIN can tell
 * one from a block of base pages that are all resident. */
bool pagemap_is_huge(struct pagemap *pagemap, uint64_t block);

/* How many of so many pages from that address on are resident. */
uint64_t pagemap_resident_pages(const struct pagemap *pagemap, uint64_t address, uint64_t count);

/* Those whose entries have all of these bits. */
uint64_t pagemap_count_pages(const struct pagemap *pagemap, uint64_t address, uint64_t count,
                             uint64_t bits);

/* Moves *address to the first resident page from there on, or to `end`. It skips what has no page
 * tables at no cost. Gives -ENOTTY before Linux 6.7. */
int pagemap_next_resident(struct pagemap *pagemap, uint64_t *address, uint64_t end);

/* What pagemap_zero_bytes needs. It takes the right to trace the process. */
int pagemap_open_contents(struct pagemap *pagemap, struct root *root, pid_t pid);

/* The bytes of the range that lie in pages of zeroes, or -1. The contents are counted and dropped.
 * Ask only for resident pages: reading any other maps it, or swaps it in. */
ssize_t pagemap_zero_bytes(const struct pagemap *pagemap, uint64_t address, size_t length);

/* One for each page, with the bits below. The frame is 0 without CAP_SYS_ADMIN. */
bool pagemap_entries(const struct pagemap *pagemap, uint64_t address, uint64_t *entries,
                     size_t count);

#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_FILE (UINT64_C(1) << 61) /* or shared */
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRY_FRAME ((UINT64_C(1) << 55) - 1)
