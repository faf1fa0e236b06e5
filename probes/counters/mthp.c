/* transparent_hugepage/hugepages-NkB: policy and counts for each THP size. */
#include "probes/counters/collector.h"

/* A file in a size's stats directory that is no gauge. */
struct size_event {
    uint64_t page_size, count;
    char name[48];
};

static bool allows(const char *mode)
{
    return *mode && !streq(mode, "never");
}

static void note_stat(struct thp_size *size, struct text *events, const char *name, uint64_t count)
{
    struct size_event *event;
    uint64_t bytes;

    if (skip_prefix(name, "nr_")) {
        /* A gauge is summed over CPUs without a lock, and can dip below zero for a moment. */
        if (__builtin_mul_overflow(count, size->page_size, &bytes))
            return;
        if (streq(name, "nr_anon"))
            size->anon = (double)bytes;
        else if (streq(name, "nr_anon_partially_mapped"))
            size->partially_mapped = (double)bytes;
    } else if (strlen(name) < sizeof event->name) {
        event = list_append(events, sizeof *event);
        event->page_size = size->page_size;
        event->count = count;
        memcpy(event->name, name, strlen(name));
        if (skip_prefix(name, "anon_fault_"))
            add_known(&size->anon_faults, (double)count);
    }
}

static int read_stats(struct collection *collection, struct thp_size *size, const char *directory)
{
    CLEANUP(names_free) struct names files = { 0 };
    int r = root_list(collection->root, ROOT_FIXED, &files, "%s/stats", directory);

    if (r < 0)
        return optional(r);
    for (size_t i = 0; i < files.count; i++) {
        uint64_t count;

        r = root_read_count(collection->root, ROOT_KEEP_OPEN, &count, "%s/stats/%s", directory,
                            files.name[i]);
        if (r < 0)
            return r;
        note_stat(size, &collection->lists[1], files.name[i], count);
    }
    return 0;
}

static int read_size(struct collection *collection, const char *parent, uint64_t page_size)
{
    struct thp_size *size = list_append(&collection->lists[0], sizeof *size);
    struct directory directory = size_directory(parent, page_size);
    struct root *root = collection->root;
    uint64_t held = 0;
    bool wanted;
    int r;

    *size =
        (struct thp_size){ page_size, .anon = NAN, .partially_mapped = NAN, .anon_faults = NAN };
    r = optional(root_read_mode(root, ROOT_KEEP_OPEN, size->enabled, "%s/enabled", directory.path));
    if (r == 0)
        r = optional(
            root_read_mode(root, ROOT_KEEP_OPEN, size->shmem, "%s/shmem_enabled", directory.path));
    wanted = collection->options->every_thp_size || allows(size->enabled) || allows(size->shmem);
    if (r == 0 && !wanted)
        r = optional(
            root_read_count(root, ROOT_KEEP_OPEN, &held, "%s/stats/nr_anon", directory.path));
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
        (struct thp_sizes){ LIST_ITEMS(collection->lists[0]), sizes.count };
    return r;
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    const struct thp_sizes *sizes = &collection->facts->thp_sizes;
    const struct size_event *events = LIST_ITEMS(collection->lists[1]);
    size_t event_count = LIST_COUNT(collection->lists[1], *events), next = 0;

    for (size_t i = 0; i < sizes->count; i++) {
        const struct thp_size *size = &sizes->size[i];
        struct word label = show_count(size->page_size);

        if (*size->enabled || *size->shmem)
            snapshot_count(snapshot, M_MTHP_MODE, LABELS(label.text, size->enabled, size->shmem),
                           1);
        snapshot_whole(snapshot, M_MTHP_ANON, LABELS(label.text), size->anon);
        snapshot_whole(snapshot, M_MTHP_PARTIAL, LABELS(label.text), size->partially_mapped);
        for (; next < event_count && events[next].page_size == size->page_size; next++)
            snapshot_count(snapshot, M_MTHP_EVENTS, LABELS(label.text, events[next].name),
                           events[next].count);
    }
}

const struct collector mthp_collector = { read_mthp, add_samples, RECORD(thp_sizes) };
