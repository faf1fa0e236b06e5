/* The mounts that a process sees: those of tmpfs, and which filesystems are safe to touch. */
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

/* The same for our own mounts of hugetlbfs. */
int hugetlbfs_mounts_read(struct root *root, struct tmpfs_mounts *mounts);

/* NULL if there is none. */
const struct tmpfs_mount *tmpfs_mounts_find(const struct tmpfs_mounts *mounts, dev_t device);

/* Even a stat of a file on NFS or FUSE waits for its server, for ever if that is dead. So nothing
 * outside /proc and /sys is touched unless one of these holds. Neither touches it. The first is for
 * the device of a mapping of the process with that directory, the second for all of a path of ours.
 */
bool device_is_local(struct root *root, const char *directory, dev_t device);
bool path_is_local(struct root *root, const char *path);
