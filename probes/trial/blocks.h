/* Exactly what backs a block of a process: an aligned range of the size of one THP. */
#pragma once

#include "probes/process/pagemap.h"

struct block_map {
    struct pagemap pages;
    int flags_fd; /* kpageflags, for a kernel without PAGEMAP_SCAN; else -1 */
};
#define NO_BLOCK_MAP ((struct block_map){ { -1 }, -1 })

struct block_pages {
    uint64_t resident; /* bytes. What maps the kernel's zero page is a hole */
    bool huge;
    bool mapped;  /* some page is, if only to the zero page */
    bool shared;  /* another process maps a page of it too, after a fork or through KSM */
    bool swapped; /* or in some other way a page is neither resident nor a hole */
};

/* Close it even if this fails. */
bool block_map_open(struct block_map *map, struct root *root, const struct host *host, pid_t pid,
                    char error[REASON_SIZE]);
void block_map_close(struct block_map *map);

/* Fails once the process has ended, or runs another program. Touches none of its pages. */
bool block_read(struct block_map *map, uint64_t address, struct block_pages *pages);
