/* The walk of the cgroup tree, which picks a few cgroups to export and more to judge. */
#pragma once

#include "probes/cgroup/memo.h"

struct cgroup_choice {
    size_t largest;             /* how many; 0 chooses by the size of the host */
    const char *const *include; /* patterns for a path or a name, which are picked as well */

    /* Or NULL. Its exported cgroups keep their place unless clearly outgrown, and on a large host
     * its records of other cgroups are kept while those do not change. */
    const struct cgroup_scan *previous;
    bool sibling_rounds_only; /* for scan_cgroups_without_rounds: those of our own parent */
};

struct cgroup_scan {
    struct cgroup *cgroup;
    size_t count, unexported; /* the exported ones come first in the list */
    struct cgroup_memos memos;
    uint64_t number;                       /* one more than that of the previous scan */
    uint64_t seen, over_limit, unreadable; /* over_limit and unreadable ones were left out */
    double time;                           /* on the monotonic clock; 0 before the first scan */
    bool lists_all;                        /* no cgroup is missing from the list */
    bool lists_all_hurt;                   /* it has all with OOM kills or refused pool pages */
    bool is_v1, has_pods;
    bool is_of_container;    /* the top of the tree is not the host's root cgroup */
    uint64_t host_oom_kills; /* since boot, when the scan began; 0 if not known */
};

/* Goes through the whole list, exported or not. */
#define FOR_EACH_CGROUP(each, scan)                                                                \
    for (const struct cgroup *(each) = (scan)->cgroup;                                             \
         (each) && (each) < (scan)->cgroup + (scan)->count + (scan)->unexported; (each)++)

/* Points the scan at its records and the memos behind them. False if they do not fill `storage`. */
bool cgroup_scan_attach(struct cgroup_scan *scan, char *storage, size_t length);

/* NULL if the list does not have that path. */
const struct cgroup *cgroup_scan_find(const struct cgroup_scan *scan, const char *path);

/* Does the work of cgroup_read_rest, and may lower the sizes. */
typedef int cgroup_reader(void *data, const struct cgroup_tree *tree, const char *path,
                          struct cgroup *cgroup);

/* Picks for export the largest cgroups, those that hold THPs close to their limit, and the included
 * ones. For the rules it adds the next largest, and those that a limit has hurt. It can take a
 * second. The records and memos are kept in `storage`, which must be empty. */
struct cgroup_scan cgroup_scan(const struct cgroup_tree *tree, const struct cgroup_choice *choice,
                               cgroup_reader *reader, void *data, struct text *storage);
