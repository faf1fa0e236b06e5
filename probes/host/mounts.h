/* The tmpfs mounts that a process sees. */
#pragma once

#include "probes/host/host.h"

struct tmpfs_mount {
    dev_t device;
    char path[256];       /* in that process's view; not cleaned */
    char huge[MODE_SIZE]; /* its huge= option */
};

/* Zero-initialised is empty. Free `mount`. */
struct tmpfs_mounts {
    struct tmpfs_mount *mount;
    size_t count;
};

/* Adds those of the process with that directory, such as "proc/812". Returns a negative errno, with
 * the cause in root->error. */
int tmpfs_mounts_read(struct root *root, const char *directory, struct tmpfs_mounts *mounts);

/* NULL if there is none. */
const struct tmpfs_mount *tmpfs_mounts_find(const struct tmpfs_mounts *mounts, dev_t device);
