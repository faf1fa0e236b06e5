/* transparent_hugepage/khugepaged. */
#include "probes/counters/collector.h"

/* The kernel keeps these in 32 bits. Only a fall from near the top to near zero is a wrap. */
static int collect_widened(struct root *root, struct snapshot *snapshot, const char *directory,
                           const char *file, enum metric_id metric, struct widened *counter)
{
    uint64_t value;
    int r = root_read_count(root, ROOT_KEEP_OPEN, &value, "%s/%s", directory, file);

    if (r < 0)
        return optional(r);
    if (counter->last <= UINT32_MAX && value < counter->last && counter->last - value > INT32_MAX)
        counter->wraps++;
    counter->last = value;
    snapshot_count(snapshot, metric, NULL, value + (counter->wraps << 32));
    return 0;
}

/* 0 or 1, or on RHEL 6 "[yes] no". */
static int collect_defrag(struct root *root, struct snapshot *snapshot, const char *directory)
{
    char *text, mode[MODE_SIZE];
    uint64_t value;
    int r = root_read(root, ROOT_KEEP_OPEN, &text, "%s/defrag", directory);

    if (r < 0)
        return optional(r);
    if (parse_mode(text, mode) == 0 && (streq(mode, "yes") || streq(mode, "no")))
        value = streq(mode, "yes");
    else if (parse_count(text, &value) < 0)
        return root_garbled(root, "is not a number");
    snapshot_count(snapshot, M_KHUGEPAGED_DEFRAG, NULL, value);
    return 0;
}

int collect_khugepaged(struct counters *counters, struct snapshot *snapshot)
{
    static const struct scalar settings[] = {
        { "pages_to_scan", M_KHUGEPAGED_PAGES_TO_SCAN, AS_IS },
        { "scan_sleep_millisecs", M_KHUGEPAGED_SCAN_SLEEP, MILLISECONDS },
        { "alloc_sleep_millisecs", M_KHUGEPAGED_ALLOC_SLEEP, MILLISECONDS },
        { "max_ptes_none", M_KHUGEPAGED_PTES_NONE, AS_IS },
        { "max_ptes_swap", M_KHUGEPAGED_PTES_SWAP, AS_IS },
        { "max_ptes_shared", M_KHUGEPAGED_PTES_SHARED, AS_IS },
        { 0 },
    };
    struct root *root = counters->root;
    uint32_t before = snapshot->count;
    char directory[80];
    int r;

    FORMAT(directory, "%s/khugepaged", thp_directory(root));
    r = collect_scalars(root, snapshot, directory, settings, NULL);
    if (r >= 0)
        r = collect_defrag(root, snapshot, directory);
    if (r >= 0)
        r = collect_widened(root, snapshot, directory, "full_scans", M_KHUGEPAGED_FULL_SCANS,
                            &counters->full_scans);
    if (r >= 0)
        r = collect_widened(root, snapshot, directory, "pages_collapsed", M_KHUGEPAGED_COLLAPSED,
                            &counters->pages_collapsed);
    return r < 0 ? r : at_least_one(snapshot->count > before);
}
