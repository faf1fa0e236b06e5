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

/* The sizes with their modes, which serve for as long as settings do. */
struct known_sizes {
    double time; /* facts.settings_time when they were read */
    size_t count;
    struct known_size {
        struct thp_size size;
        bool is_counted;
    } known[MAX_PAGE_SIZES];
};

static int read_modes(struct collection *collection, const char *directory,
                      struct known_size *known)
{
    struct thp_size *size = &known->size;
    struct root *root = collection->root;
    uint64_t held = 0;
    int r = optional(root_read_mode(root, ROOT_SETTING, size->enabled, "%s/enabled", directory));

    r = r
            ?: optional(
                   root_read_mode(root, ROOT_SETTING, size->shmem, "%s/shmem_enabled", directory));
    known->is_counted =
        collection->options->every_thp_size || allows(size->enabled) || allows(size->shmem);
    if (r == 0 && !known->is_counted)
        r = optional(root_read_count(root, ROOT_SETTING, &held, "%s/stats/nr_anon", directory));
    known->is_counted |= held > 0;
    return r;
}

static int read_sizes(struct collection *collection, const char *parent, struct known_sizes *known)
{
    struct page_sizes sizes;
    int r = host_page_sizes(collection->root, ROOT_FIXED, parent, &sizes);

    if (r == 0 && !sizes.count) {
        root_garbled(collection->root, "no hugepages-NkB directory: this kernel has one THP size");
        return -ENOENT;
    }
    for (known->count = 0; r == 0 && known->count < sizes.count; known->count++) {
        uint64_t bytes = sizes.bytes[known->count];

        known->known[known->count] = (struct known_size){ { bytes, "", "", NAN, NAN, NAN } };
        r = read_modes(collection, size_directory(parent, bytes).path, &known->known[known->count]);
    }
    return r;
}

static int read_mthp(struct collection *collection)
{
    struct known_sizes *sizes = collection->state ?: check_alloc(calloc(1, sizeof *sizes));
    const char *parent = thp_directory(collection->root);
    int r = 0;

    collection->state = sizes;
    if (sizes->time == 0 || sizes->time != collection->facts->settings_time)
        r = read_sizes(collection, parent, sizes);
    sizes->time = r == 0 ? collection->facts->settings_time : 0;
    for (size_t i = 0; r == 0 && i < sizes->count; i++) {
        struct thp_size *size = list_append(collection->lists, sizeof *size);

        *size = sizes->known[i].size;
        if (*size->enabled || *size->shmem)
            snapshot_count(&collection->samples, M_MTHP_MODE,
                           LABELS(show_count(size->page_size).text, size->enabled, size->shmem), 1);
        if (sizes->known[i].is_counted)
            r = read_stats(collection, size, size_directory(parent, size->page_size).path);
    }
    collection->facts->thp_sizes =
        (struct thp_sizes){ LIST_ITEMS(collection->lists[0], struct thp_size) };
    return r;
}

const struct collector mthp_collector = { read_mthp, RECORD(thp_sizes) };
