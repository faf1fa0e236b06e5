/* The host's settings that decide whether a mapping can get huge pages. */
#pragma once

#include "probes/host/host.h"

/* A mode is the kernel's word, and empty if it could not be read. */
struct thp_mode {
    char mode[MODE_SIZE];
    char file[128]; /* that sets it, with a leading slash */
};

/* The mode for THPs of one size: the size's own unless that inherits. `name` is "enabled" or
 * "shmem_enabled". Returns a negative errno, with the cause in root->error. */
int thp_mode_read(struct root *root, uint64_t page_size, const char *name, struct thp_mode *mode);

struct thp_modes {
    uint64_t page_size, thp_size; /* the latter is 0 on a kernel without THP */
    struct thp_mode top, top_shmem;
    struct thp_mode anon, shmem; /* for thp_size; SysV segments follow top_shmem */
    uint64_t small_size;         /* the largest smaller THP size that is on, or 0 */

    /* The default hugetlb pool. NAN where unknown. */
    double pool_page_size, pool_pages, pool_idle_pages;
};
struct thp_modes thp_modes_read(struct root *root);

/* What a mode of anonymous memory, of shared memory or of a tmpfs gives a mapping. */
enum thp_grant {
    GRANT_NONE,
    GRANT_ON_REQUEST,
    GRANT_ALWAYS
};
enum thp_grant thp_grant(const char *mode);
