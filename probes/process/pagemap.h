/* Which pages of a process are resident, and which are THPs. Asking touches none of them.
 * A function that fails returns a negative errno. */
#pragma once

#include "probes/process/process.h"

struct pagemap {
    int fd;
    uint64_t page_size, thp_size;
    bool cannot_scan; /* before Linux 6.7 */
    bool is_guessing; /* pagemap_is_huge has taken a block for huge because all of it is resident */
};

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
void address_ranges_free(struct address_ranges *ranges);

/* Adds the THPs between two addresses, without the shared zero page. It walks the page tables in
 * between. Gives -ENOTTY before Linux 6.7. */
int pagemap_find_huge(struct pagemap *pagemap, uint64_t start, uint64_t end,
                      struct address_ranges *ranges);

/* Whether the aligned block at that address is a THP. Before Linux 6.7 only CAP_SYS_ADMIN can tell
 * one from a block of base pages that are all resident. */
bool pagemap_is_huge(struct pagemap *pagemap, uint64_t block);

bool pagemap_is_resident(const struct pagemap *pagemap, uint64_t address);

/* The two ways in which the kernel tells. The first lists resident pages other than the zero page,
 * returns how many regions it found, and moves *start past what it has walked. */
struct scan_region {
    uint64_t start, end, is_huge;
};
int pagemap_scan(struct pagemap *pagemap, uint64_t *start, uint64_t end, bool only_huge,
                 struct scan_region *regions, size_t count);
bool pagemap_entries(const struct pagemap *pagemap, uint64_t address, uint64_t *entries,
                     size_t count);

#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_FILE (UINT64_C(1) << 61) /* or shared */
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRY_FRAME ((UINT64_C(1) << 55) - 1)
