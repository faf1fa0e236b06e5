/* transparent_hugepage/hugepages-NkB: policy and counts for each THP size. */
#include "probes/counters/collector.h"

static bool allows(const char *mode)
{
    return *mode && !streq(mode, "never");
}

static int collect_stats(struct root *root, struct snapshot *snapshot, const char *directory,
                         uint64_t size)
{
    CLEANUP(names_free) struct names files = { 0 };
    struct word label = show_count(size);
    int r = root_list(root, ROOT_FIXED, &files, "%s/stats", directory);

    if (r < 0)
        return optional(r);
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.name[i];
        uint64_t value;

        r = root_read_count(root, ROOT_KEEP_OPEN, &value, "%s/stats/%s", directory, name);
        if (r < 0)
            return r;
        if (!skip_prefix(name, "nr_")) {
            snapshot_count(snapshot, M_MTHP_EVENTS, LABELS(label.text, name), value);
            continue;
        }
        /* A gauge is summed over CPUs without a lock, and can dip below zero for a moment. */
        if (__builtin_mul_overflow(value, size, &value))
            continue;
        if (streq(name, "nr_anon"))
            snapshot_count(snapshot, M_MTHP_ANON, LABELS(label.text), value);
        else if (streq(name, "nr_anon_partially_mapped"))
            snapshot_count(snapshot, M_MTHP_PARTIAL, LABELS(label.text), value);
    }
    return 0;
}

static int collect_size(struct counters *counters, struct snapshot *snapshot, const char *parent,
                        uint64_t size)
{
    struct directory directory = size_directory(parent, size);
    char enabled[MODE_SIZE] = "", shmem[MODE_SIZE] = "";
    struct root *root = counters->root;
    uint64_t held = 0;
    bool in_use;
    int r = optional(root_read_mode(root, ROOT_KEEP_OPEN, enabled, "%s/enabled", directory.path));

    if (r == 0)
        r = optional(
            root_read_mode(root, ROOT_KEEP_OPEN, shmem, "%s/shmem_enabled", directory.path));
    in_use = counters->every_thp_size || allows(enabled) || allows(shmem);
    if (r == 0 && !in_use)
        r = optional(
            root_read_count(root, ROOT_KEEP_OPEN, &held, "%s/stats/nr_anon", directory.path));
    if (r < 0)
        return r;
    if (*enabled || *shmem)
        snapshot_count(snapshot, M_MTHP_MODE, LABELS(show_count(size).text, enabled, shmem), 1);
    return in_use || held ? collect_stats(root, snapshot, directory.path, size) : 0;
}

int collect_mthp(struct counters *counters, struct snapshot *snapshot)
{
    const char *directory = thp_directory(counters->root);
    struct page_sizes sizes;
    int r = host_page_sizes(counters->root, ROOT_FIXED, directory, &sizes);

    if (r == 0 && !sizes.count) {
        root_garbled(counters->root, "no hugepages-NkB directory: this kernel has one THP size");
        return -ENOENT;
    }
    for (size_t i = 0; r == 0 && i < sizes.count; i++)
        r = collect_size(counters, snapshot, directory, sizes.bytes[i]);
    return r;
}
