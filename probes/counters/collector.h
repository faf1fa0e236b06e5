/* What collectors are built from. */
#pragma once

#include "probes/counters/counters.h"

typedef int collector_fn(struct counters *counters, struct snapshot *snapshot);
collector_fn collect_thp, collect_mthp, collect_khugepaged, collect_vmstat, collect_meminfo,
    collect_buddyinfo, collect_numa, collect_hugetlb, collect_pressure, collect_sysctl,
    collect_boot, collect_uptime, collect_kthreads;

/* A file that holds one number. */
enum scalar_unit {
    AS_IS,
    KIBIBYTES,
    MILLISECONDS
};
struct scalar {
    const char *file;
    enum metric_id metric;
    enum scalar_unit unit;
};

/* Returns how many of the files exist, or a negative errno. The table ends with an empty row. */
int collect_scalars(struct root *root, struct snapshot *snapshot, const char *directory,
                    const struct scalar *table, const char *const *labels);

/* A line of a meminfo file. One with a label counts pages, and has no kB. */
struct meminfo_key {
    const char *key;
    enum metric_id metric;
    const char *label;
};

/* Parses the host's meminfo, or with `node` that node's. The table ends with an empty row. */
int collect_meminfo_text(struct root *root, struct snapshot *snapshot, char *text,
                         const struct meminfo_key *table, const char *node);

/* Fills counters->nodes, unless an earlier collector of this reading has. */
int list_nodes(struct counters *counters);

/* With vm.numa_stat=0 the kernel shows zeros where it has stopped counting allocations. */
bool numa_events_counted(struct root *root);

/* For a file that some kernels lack. */
static inline int optional(int r)
{
    return r == -ENOENT ? 0 : r;
}

/* A collector that found none of its files fails as the last one did. */
static inline int at_least_one(int found)
{
    return found ? MIN(found, 0) : -ENOENT;
}
