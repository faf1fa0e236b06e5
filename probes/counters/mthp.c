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

/* What is read only as often as settings are. */
struct known_sizes {
    double time; /* facts.settings_time when they were read */
    struct thp_modes_by_size modes;
    bool is_counted[MAX_PAGE_SIZES];
};

/* A size that was switched off may still hold memory. */
static int choose_counted(struct collection *collection, const char *parent,
                          const struct thp_size_modes *size, bool *is_counted)
{
    uint64_t held = 0;
    int r = 0;

    *is_counted =
        collection->options->every_thp_size || allows(size->enabled) || allows(size->shmem);
    if (!*is_counted)
        r = optional(root_read_count(collection->root, ROOT_SETTING, &held, "%s/stats/nr_anon",
                                     size_directory(parent, size->page_size).path));
    *is_counted |= held > 0;
    return r;
}

static int read_sizes(struct collection *collection, const char *parent, struct known_sizes *known)
{
    int r = thp_policy_read_sizes(collection->root, &known->modes);

    if (r == 0 && !known->modes.count) {
        root_garbled(collection->root, "no hugepages-NkB directory: this kernel has one THP size");
        return -ENOENT;
    }
    for (size_t i = 0; r == 0 && i < known->modes.count; i++)
        r = choose_counted(collection, parent, &known->modes.size[i], &known->is_counted[i]);
    return r;
}

static int read_mthp(struct collection *collection)
{
    struct known_sizes *known = collection->state ?: check_alloc(calloc(1, sizeof *known));
    const char *parent = thp_directory(collection->root);
    struct facts *facts = collection->facts;
    int r = 0;

    collection->state = known;
    if (known->time == 0 || known->time != facts->settings_time)
        r = read_sizes(collection, parent, known);
    known->time = r == 0 ? facts->settings_time : 0;
    for (size_t i = 0; r == 0 && i < known->modes.count; i++) {
        const struct thp_size_modes *modes = &known->modes.size[i];
        struct thp_size *size = list_append(collection->lists, sizeof *size);

        *size = (struct thp_size){ modes->page_size, NAN, NAN, NAN };
        if (*modes->enabled || *modes->shmem)
            snapshot_count(&collection->samples, M_MTHP_MODE,
                           LABELS(show_count(size->page_size).text, modes->enabled, modes->shmem),
                           1);
        if (known->is_counted[i])
            r = read_stats(collection, size, size_directory(parent, size->page_size).path);
    }
    facts->thp_sizes = (struct thp_sizes){ LIST_ITEMS(collection->lists[0], struct thp_size) };
    if (r == 0)
        facts->thp.by_size = known->modes;
    return r;
}

const struct collector mthp_collector = { read_mthp, RECORD(thp_sizes) };
