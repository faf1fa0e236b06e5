/* The kinds of memory that a service maps, and the setting that governs each. */
#pragma once

#include "probes/host/mounts.h"
#include "probes/host/thp_policy.h"

enum memory_kind {
    MEMORY_HEAP, /* by brk */
    MEMORY_ANON,
    MEMORY_STACK,
    MEMORY_DATA,   /* private copies of a file's pages */
    MEMORY_SHARED, /* shared anonymous memory, and memfd */
    MEMORY_SYSV,
    MEMORY_TMPFS,
    MEMORY_HUGETLB,
    MEMORY_KINDS
};

/* What decides whether memory gets huge pages. */
enum governed_by {
    BY_ENABLED,     /* `enabled`, of the THP size or the top level */
    BY_SHMEM,       /* `shmem_enabled`, likewise */
    BY_TOP_SHMEM,   /* the top-level `shmem_enabled` alone */
    BY_MOUNT,       /* huge= of its tmpfs, unless `shmem_enabled` is deny or force */
    BY_HUGETLB_POOL /* no THP setting: it is always huge */
};

extern const struct memory_kind_row {
    const char *name; /* public, in JSON */
    enum governed_by governed_by;
    bool is_private; /* anonymous pages of one process, and not an object that others can map */
} memory_kinds[MEMORY_KINDS];

static inline bool is_private_memory(enum memory_kind kind)
{
    return memory_kinds[kind].is_private;
}

static inline bool follows_thp_policy(enum memory_kind kind)
{
    return memory_kinds[kind].governed_by != BY_HUGETLB_POOL;
}

/* The kinds that the kernel counts as Shmem. */
static inline bool is_shared_memory(enum memory_kind kind)
{
    return follows_thp_policy(kind) && !is_private_memory(kind);
}

/* The mode for THPs of that size in a kind of memory. Its file is empty if the mount's huge= sets
 * it. `mount` is read for MEMORY_TMPFS alone. */
struct thp_mode memory_kind_mode(const struct thp_policy *policy, uint64_t page_size,
                                 enum memory_kind kind, const struct tmpfs_mount *mount);
