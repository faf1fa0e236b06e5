/* /proc/meminfo. */
#include "probes/counters/fields.h"

#define AT(member) offsetof(struct host_memory, member)
static const struct field fields[] = {
    { "MemTotal", AT(total), M_MEMORY_TOTAL, KIBIBYTES },
    { "MemFree", AT(free), M_MEMORY_FREE, KIBIBYTES },
    { "MemAvailable", AT(available), M_MEMORY_AVAILABLE, KIBIBYTES },
    { "Cached", AT(cached), M_MEMORY_CACHED, KIBIBYTES },
    { "SwapCached", AT(swap_cached), NO_METRIC, KIBIBYTES },
    { "Active", AT(active), NO_METRIC, KIBIBYTES },
    { "Inactive", AT(inactive), NO_METRIC, KIBIBYTES },
    { "Unevictable", AT(unevictable), NO_METRIC, KIBIBYTES },
    { "SReclaimable", AT(reclaimable_slab), NO_METRIC, KIBIBYTES },
    { "Active(anon)", AT(active_anon), NO_METRIC, KIBIBYTES },
    { "Inactive(anon)", AT(inactive_anon), NO_METRIC, KIBIBYTES },
    { "SwapTotal", AT(swap_total), M_SWAP_TOTAL, KIBIBYTES },
    { "SwapFree", AT(swap_free), M_SWAP_FREE, KIBIBYTES },
    { "AnonPages", AT(anon), M_MEMORY_ANON, KIBIBYTES },
    { "Shmem", AT(shmem), M_MEMORY_SHMEM, KIBIBYTES },
    { "PageTables", AT(page_tables), M_PAGE_TABLES, KIBIBYTES },
    { "AnonHugePages", AT(thp_anon), M_THP_ANON, KIBIBYTES },
    { "ShmemHugePages", AT(thp_shmem), M_THP_SHMEM, KIBIBYTES },
    { "ShmemPmdMapped", AT(thp_shmem_mapped), M_THP_SHMEM_MAPPED, KIBIBYTES },
    { "FileHugePages", AT(thp_file), M_THP_FILE, KIBIBYTES },
    { "FilePmdMapped", AT(thp_file_mapped), M_THP_FILE_MAPPED, KIBIBYTES },
    { "HugePages_Total", AT(default_pool.pages), M_HUGETLB_DEFAULT_PAGES, AS_IS, "total" },
    { "HugePages_Free", AT(default_pool.free), M_HUGETLB_DEFAULT_PAGES, AS_IS, "free" },
    { "HugePages_Rsvd", AT(default_pool.reserved), M_HUGETLB_DEFAULT_PAGES, AS_IS, "reserved" },
    { "HugePages_Surp", AT(default_pool.surplus), M_HUGETLB_DEFAULT_PAGES, AS_IS, "surplus" },
    { "Hugepagesize", AT(default_pool.page_size), M_HUGETLB_DEFAULT_SIZE, KIBIBYTES },
    { "Hugetlb", AT(hugetlb), M_HUGETLB_BYTES, KIBIBYTES },
    { 0 },
};

static void drop_if(struct host_memory *memory, double *figure, bool impossible, int doubt)
{
    if (!impossible)
        return;
    *figure = NAN;
    memory->impossible = or_zero(memory->impossible) + (1 << doubt);
}

static int read_meminfo(struct collection *collection)
{
    struct host_memory *memory = &collection->facts->memory;
    int r = fields_read_lines(memory, fields, collection->root, "proc/meminfo", "");

    /* An emulated meminfo has shown a total of 0, and more available than there is. */
    if (memory->total == 0)
        memory->free = memory->available = NAN;
    drop_if(memory, &memory->total, memory->total == 0, 0);
    drop_if(memory, &memory->free, memory->free > memory->total, 1);
    drop_if(memory, &memory->available, memory->available > memory->total, 2);
    fields_export(memory, fields, &collection->samples, NULL);

    /* These may be the host's beside a container's total: worth exporting, but not judging. */
    drop_if(memory, &memory->anon, memory->anon > memory->total, 3);
    drop_if(memory, &memory->thp_anon, memory->thp_anon > memory->total, 4);
    drop_if(memory, &memory->page_tables, memory->page_tables > memory->total, 5);
    return r;
}

const struct collector meminfo_collector = { read_meminfo, RECORD(memory) };
