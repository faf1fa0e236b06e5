/* transparent_hugepage/hugepages-NkB: policy and counts for each THP size. */
#include "probes/counters/collector.h"

static bool allows(const char *mode)
{
    return *mode && !streq(mode, "never");
}

static int read_stats(struct collection *collection, struct thp_size *size, const char *directory)
{
    CLEANUP(names_free) struct names files = { 0 };
    struct word label = show_count(size->page_size);
    int r = root_list(collection->root, ROOT_FIXED, &files, "%s/stats", directory);

    if (r < 0)
        return optional(r);
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.name[i];
        uint64_t count;

        r = root_read_count(collection->root, ROOT_KEEP_OPEN, &count, "%s/stats/%s", directory,
                            name);
        if (r < 0)
            return r;
        if (skip_prefix(name, "anon_fault_"))
            size->anon_faults = sum_known(size->anon_faults, (double)count);
        if (!skip_prefix(name, "nr_"))
            snapshot_count(&collection->samples, M_MTHP_EVENTS, LABELS(label.text, name), count);
        else if (count > UINT64_MAX / size->page_size)
            continue; /* a gauge is summed over CPUs without a lock, and can dip below zero */
        else if (streq(name, "nr_anon"))
            size->anon = (double)(count * size->page_size);
        else if (streq(name, "nr_anon_partially_mapped"))
            size->partially_mapped = (double)(count * size->page_size);
    }
    snapshot_whole(&collection->samples, M_MTHP_ANON, LABELS(label.text), size->anon);
    snapshot_whole(&collection->samples, M_MTHP_PARTIAL, LABELS(label.text),
                   size->partially_mapped);
    return 0;
}

static int read_size(struct collection *collection, const char *parent, uint64_t page_size)
{
    struct thp_size *size = list_append(collection->lists, sizeof *size);
    struct directory directory = size_directory(parent, page_size);
    struct root *root = collection->root;
    uint64_t held = 0;
    bool wanted;
    int r;

    *size = (struct thp_size){ page_size, "", "", NAN, NAN, NAN };
    r = optional(root_read_mode(root, ROOT_KEEP_OPEN, size->enabled, "%s/enabled", directory.path));
    r = r
            ?: optional(root_read_mode(root, ROOT_KEEP_OPEN, size->shmem, "%s/shmem_enabled",
                                       directory.path));
    wanted = collection->options->every_thp_size || allows(size->enabled) || allows(size->shmem);
    if (r == 0 && !wanted)
        r = optional(
            root_read_count(root, ROOT_KEEP_OPEN, &held, "%s/stats/nr_anon", directory.path));
    if (*size->enabled || *size->shmem)
        snapshot_count(&collection->samples, M_MTHP_MODE,
                       LABELS(show_count(page_size).text, size->enabled, size->shmem), 1);
    return r == 0 && (wanted || held) ? read_stats(collection, size, directory.path) : r;
}

static int read_mthp(struct collection *collection)
{
    const char *directory = thp_directory(collection->root);
    struct page_sizes sizes;
    int r = host_page_sizes(collection->root, ROOT_FIXED, directory, &sizes);

    if (r == 0 && !sizes.count) {
        root_garbled(collection->root, "no hugepages-NkB directory: this kernel has one THP size");
        return -ENOENT;
    }
    for (size_t i = 0; r == 0 && i < sizes.count; i++)
        r = read_size(collection, directory, sizes.bytes[i]);
    collection->facts->thp_sizes =
        (struct thp_sizes){ LIST_ITEMS(collection->lists[0], struct thp_size) };
    return r;
}

const struct collector mthp_collector = { read_mthp, RECORD(thp_sizes) };
