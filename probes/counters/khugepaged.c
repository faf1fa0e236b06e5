/* transparent_hugepage/khugepaged. */
#include "probes/counters/collector.h"

#define AT(member) offsetof(struct khugepaged, member)
const struct field khugepaged_fields[] = {
    { "defrag", AT(defrag), M_KHUGEPAGED_DEFRAG, YES_OR_NO },
    { "pages_to_scan", AT(pages_to_scan), M_KHUGEPAGED_PAGES_TO_SCAN },
    { "scan_sleep_millisecs", AT(scan_sleep), M_KHUGEPAGED_SCAN_SLEEP, MILLISECONDS },
    { "alloc_sleep_millisecs", AT(alloc_sleep), M_KHUGEPAGED_ALLOC_SLEEP, MILLISECONDS },
    { "max_ptes_none", AT(max_ptes_none), M_KHUGEPAGED_PTES_NONE },
    { "max_ptes_swap", AT(max_ptes_swap), M_KHUGEPAGED_PTES_SWAP },
    { "max_ptes_shared", AT(max_ptes_shared), M_KHUGEPAGED_PTES_SHARED },
    { "full_scans", AT(full_scans), M_KHUGEPAGED_FULL_SCANS, EXACT },
    { "pages_collapsed", AT(pages_collapsed), M_KHUGEPAGED_COLLAPSED, EXACT },
    { 0 },
};

struct wrap_count {
    uint64_t last, wraps;
};

/* The kernel keeps its counters in 32 bits. Only a fall from near the top to near zero is a wrap.
 */
static void widen(struct counter *counter, struct wrap_count *seen)
{
    uint64_t count = counter->count;

    if (!counter->known)
        return;
    if (seen->last <= UINT32_MAX && count < seen->last && seen->last - count > INT32_MAX)
        seen->wraps++;
    seen->last = count;
    counter->count += seen->wraps << 32;
}

static int read_khugepaged(struct collection *collection)
{
    struct wrap_count *seen = collection_state(collection, 2 * sizeof *seen);
    struct khugepaged *khugepaged = &collection->facts->khugepaged;
    char directory[80];
    int r;

    FORMAT(directory, "%s/khugepaged", thp_directory(collection->root));
    r = fields_read(khugepaged, khugepaged_fields, collection->root, directory);
    widen(&khugepaged->full_scans, &seen[0]);
    widen(&khugepaged->pages_collapsed, &seen[1]);
    return at_least_one(r);
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    fields_export(&collection->facts->khugepaged, khugepaged_fields, snapshot, NULL);
}

const struct collector khugepaged_collector = { read_khugepaged, add_samples, RECORD(khugepaged) };
