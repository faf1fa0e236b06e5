#include "probes/services/kinds.h"

const struct memory_kind_row memory_kinds[MEMORY_KINDS] = {
    [MEMORY_HEAP] = { "heap", BY_ENABLED, .is_private = true },
    [MEMORY_ANON] = { "anonymous", BY_ENABLED, .is_private = true },
    [MEMORY_STACK] = { "stack", BY_ENABLED, .is_private = true },
    [MEMORY_DATA] = { "data", BY_ENABLED, .is_private = true },
    [MEMORY_SHARED] = { "shared", BY_SHMEM },
    [MEMORY_SYSV] = { "sysv", BY_TOP_SHMEM },
    [MEMORY_TMPFS] = { "tmpfs", BY_MOUNT },
    [MEMORY_HUGETLB] = { "hugetlb", BY_HUGETLB_POOL },
};

struct thp_mode memory_kind_mode(const struct thp_policy *policy, uint64_t page_size,
                                 enum memory_kind kind, const struct tmpfs_mount *mount)
{
    struct thp_mode mode = { 0 };

    switch (memory_kinds[kind].governed_by) {
    case BY_ENABLED:
        return thp_anon_mode(policy, page_size);
    case BY_SHMEM:
        return thp_shmem_mode(policy, page_size);
    case BY_TOP_SHMEM:
        return thp_shmem_mode(policy, TOP_LEVEL);
    case BY_MOUNT:
        if (streq(policy->shmem, "deny") || streq(policy->shmem, "force"))
            return thp_shmem_mode(policy, TOP_LEVEL);
        FORMAT(mode.mode, "%s", mount->huge);
        break;
    case BY_HUGETLB_POOL:
        break;
    }
    return mode;
}
