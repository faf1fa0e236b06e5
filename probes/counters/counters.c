#include "config.h"

#include "probes/counters/collector.h"

const struct collector collectors[] = {
    { "thp", "THP policy", collect_thp },
    { "mthp", "policy and counts for each THP size", collect_mthp },
    { "khugepaged", "khugepaged's settings and progress", collect_khugepaged },
    { "vmstat", "/proc/vmstat", collect_vmstat },
    { "meminfo", "/proc/meminfo", collect_meminfo },
    { "buddyinfo", "/proc/buddyinfo", collect_buddyinfo },
    { "numa", "memory and allocations of each node", collect_numa },
    { "hugetlb", "pools by size and node", collect_hugetlb },
    { "pressure", "/proc/pressure/memory", collect_pressure },
    { "sysctl", "settings for compaction and NUMA", collect_sysctl },
    { "boot", "memory options of the kernel command line", collect_boot },
    { "uptime", "/proc/uptime", collect_uptime },
    { "kthreads", "CPU time of kcompactd and khugepaged", collect_kthreads },
};
const size_t collector_count = LENGTH(collectors);
_Static_assert(LENGTH(collectors) <= MAX_COLLECTORS, "one bit for each collector");

int collect_scalars(struct root *root, struct snapshot *snapshot, const char *directory,
                    const struct scalar *table, const char *const *labels)
{
    int found = 0;

    for (; table->file; table++) {
        uint64_t value;
        int r = root_read_count(root, ROOT_KEEP_OPEN, &value, "%s/%s", directory, table->file);

        if (r == -ENOENT)
            continue;
        if (r < 0)
            return r;
        if (table->unit == KIBIBYTES && __builtin_mul_overflow(value, KIB, &value))
            return root_garbled(root, "is too large to be true");
        if (table->unit == MILLISECONDS)
            snapshot_real(snapshot, table->metric, labels, (double)value / 1000);
        else
            snapshot_count(snapshot, table->metric, labels, value);
        found++;
    }
    return found;
}

int list_nodes(struct counters *counters)
{
    return counters->nodes.count ? 0 : host_nodes(counters->root, &counters->nodes);
}

static void add_identity(struct counters *counters, struct snapshot *snapshot)
{
    struct host *host = &counters->host;
    const struct word unknown = { "" };
    struct word page, thp;

    if (!counters->host_known)
        host_read(counters->root, host);
    counters->host_known = root_is_live(counters->root) && *host->kernel;
    page = host->page_size ? show_count(host->page_size) : unknown;
    thp = host->thp_size ? show_count(host->thp_size) : unknown;
    snapshot_count(snapshot, M_BUILD_INFO, LABELS(PACKAGE_VERSION), 1);
    snapshot_count(snapshot, M_HOST_INFO,
                   LABELS(host->kernel, host->cpu_model, page.text, thp.text), 1);
}

void counters_collect(struct counters *counters, struct snapshot *snapshot)
{
    add_identity(counters, snapshot);
    for (size_t i = 0; i < collector_count; i++) {
        const char *name = collectors[i].name;
        uint32_t before = snapshot->count;
        double start;
        int r;

        if (counters->disabled & 1U << i)
            continue;
        start = monotonic();
        r = collectors[i].collect(counters, snapshot);
        if (r < 0)
            snapshot_truncate(snapshot, before);
        if (r != counters->status[i] && counters->on_change)
            counters->on_change(name, r < 0 ? counters->root->error : NULL);
        counters->status[i] = r;
        snapshot_count(snapshot, M_COLLECTOR_SUCCESS, LABELS(name), r == 0);
        snapshot_real(snapshot, M_COLLECTOR_DURATION, LABELS(name),
                      round((monotonic() - start) * 1e9) / 1e9);
    }
    names_free(&counters->nodes);
}
