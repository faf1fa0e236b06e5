/* The walk of the cgroup tree, which picks the few cgroups that are exported and judged. */
#pragma once

#include "probes/cgroup/cgroup.h"

/* Both lists end with NULL, or are NULL. */
struct cgroup_choice {
    size_t largest;              /* how many; 0 chooses by the size of the host */
    const char *const *include;  /* patterns for a path or a name, which are picked as well */
    const char *const *previous; /* paths that keep their place unless clearly outgrown */
};

struct cgroup_scan {
    struct cgroup *cgroup;
    size_t count;
    uint64_t seen, over_limit, unreadable; /* the last two were left out */
};

/* Does the work of cgroup_read, and may lower the sizes. */
typedef int cgroup_reader(void *data, const struct cgroup_tree *tree, const char *path,
                          struct cgroup *cgroup);

/* Picks the largest cgroups, those that hold THPs close to their limit, and the included ones. It
 * can take a second. The records are kept in `storage`, which must be empty. */
struct cgroup_scan cgroup_scan(const struct cgroup_tree *tree, const struct cgroup_choice *choice,
                               cgroup_reader *reader, void *data, struct text *storage);
