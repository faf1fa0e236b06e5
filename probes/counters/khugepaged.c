/* transparent_hugepage/khugepaged. */
#include "probes/counters/fields.h"

#define AT(member) offsetof(struct khugepaged, member)
const struct field khugepaged_fields[] = {
    { "defrag", AT(defrag), M_KHUGEPAGED_DEFRAG, YES_OR_NO },
    { "pages_to_scan", AT(pages_to_scan), M_KHUGEPAGED_PAGES_TO_SCAN },
    { "scan_sleep_millisecs", AT(scan_sleep), M_KHUGEPAGED_SCAN_SLEEP, MILLISECONDS },
    { "alloc_sleep_millisecs", AT(alloc_sleep), M_KHUGEPAGED_ALLOC_SLEEP, MILLISECONDS },
    { "max_ptes_none", AT(max_ptes_none), M_KHUGEPAGED_PTES_NONE },
    { "max_ptes_swap", AT(max_ptes_swap), M_KHUGEPAGED_PTES_SWAP },
    { "max_ptes_shared", AT(max_ptes_shared), M_KHUGEPAGED_PTES_SHARED },
    { "full_scans", AT(full_scans), M_KHUGEPAGED_FULL_SCANS },
    { "pages_collapsed", AT(pages_collapsed), M_KHUGEPAGED_COLLAPSED },
    { 0 },
};

struct wrap_count {
    double last, carried;
};

/* The kernel counts in 32 bits. Only a fall from near the top to near zero is a wrap. */
static double widen(double count, struct wrap_count *seen)
{
    if (seen->last <= UINT32_MAX && seen->last - count > INT32_MAX)
        seen->carried += 0x1p32;
    if (!isnan(count))
        seen->last = count;
    return count + seen->carried;
}

static int read_khugepaged(struct collection *collection)
{
    struct wrap_count *seen = collection->state ?: check_alloc(calloc(2, sizeof *seen));
    struct khugepaged *khugepaged = &collection->facts->khugepaged;
    char directory[80];
    int r;

    collection->state = seen;
    FORMAT(directory, "%s/khugepaged", thp_directory(collection->root));
    r = fields_read_files(khugepaged, khugepaged_fields, collection->root, ROOT_SETTING, directory);
    khugepaged->full_scans = widen(khugepaged->full_scans, &seen[0]);
    khugepaged->pages_collapsed = widen(khugepaged->pages_collapsed, &seen[1]);
    fields_export(khugepaged, khugepaged_fields, &collection->samples, NULL);
    return r;
}

const struct collector khugepaged_collector = { read_khugepaged, RECORD(khugepaged) };
