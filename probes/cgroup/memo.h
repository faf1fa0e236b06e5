/* What one scan leaves to the next, so that a large host's unchanged cgroups cost one file each. */
#pragma once

#include "probes/cgroup/cgroup.h"

/* Of a cgroup that has no other below it, as it was when it was last read in full. */
struct cgroup_memo {
    uint64_t path_hash;
    double usage, limit, kills;
};

struct cgroup_memos {
    struct cgroup_memo *memo; /* sorted */
    size_t count;
};

struct cgroup_memo cgroup_memo_of(const char *path, const struct cgroup *cgroup);
void cgroup_memos_sort(struct cgroup_memos *memos);

/* The cgroup's memo if the scan with this number need not read it in full, else NULL. */
const struct cgroup_memo *cgroup_memo_if_unchanged(const struct cgroup_memos *memos,
                                                   const struct cgroup_tree *tree, const char *path,
                                                   uint64_t scan_number);
