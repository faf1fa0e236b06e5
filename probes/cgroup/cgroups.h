/* Huge pages by cgroup, from v2 or from v1's memory controller. */
#pragma once

#include "probes/host/root.h"
#include "probes/metrics/snapshot.h"

#define MAX_CGROUPS 10000

/* Both lists end with NULL, or are NULL. */
struct cgroup_choice {
    size_t largest;              /* how many; 0 chooses by the size of the host */
    const char *const *include;  /* patterns for a path or a name, which are exported as well */
    const char *const *previous; /* paths that keep their place unless clearly outgrown */
};

/* Walks the tree, which can take a second, and adds the M_CGROUP_* samples of the largest cgroups,
 * of those that hold THPs close to their limit, and of the included ones.
 * Returns a negative errno with the cause in root->error, and then adds nothing. */
int cgroups_collect(struct root *root, const struct cgroup_choice *choice,
                    struct snapshot *snapshot);

/* What people call a cgroup. A name that its path does not hold is empty. */
struct cgroup_names {
    char unit[256], pod_uid[40], container_id[72], machine[256];
};
void cgroup_names(const char *path, struct cgroup_names *names);

/* Adds those names as M_CGROUP_INFO. */
void cgroup_add_info(const char *path, struct snapshot *snapshot);
