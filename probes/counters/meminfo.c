/* /proc/meminfo. */
#include "probes/counters/collector.h"

#define AT(member) offsetof(struct host_memory, member)
static const struct field fields[] = {
    { "MemTotal", AT(total), M_MEMORY_TOTAL, KIBIBYTES },
    { "MemFree", AT(free), M_MEMORY_FREE, KIBIBYTES },
    { "MemAvailable", AT(available), M_MEMORY_AVAILABLE, KIBIBYTES },
    { "Cached", AT(cached), M_MEMORY_CACHED, KIBIBYTES },
    { "SwapCached", AT(swap_cached), M_SWAP_CACHED, KIBIBYTES },
    { "Active(anon)", AT(active_anon), M_MEMORY_ACTIVE_ANON, KIBIBYTES },
    { "Inactive(anon)", AT(inactive_anon), M_MEMORY_INACTIVE_ANON, KIBIBYTES },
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

/* Containers with an emulated meminfo have shown a total of 0, and more available than there is. */
static void forget_impossible(struct host_memory *memory)
{
    if (memory->total == 0)
        memory->total = memory->free = memory->available = NAN;
    if (memory->free > memory->total)
        memory->free = NAN;
    if (memory->available > memory->total)
        memory->available = NAN;
}

static int read_meminfo(struct collection *collection)
{
    struct host_memory *memory = &collection->facts->memory;
    char *text;
    int r = root_read(collection->root, ROOT_KEEP_OPEN, &text, "proc/meminfo");

    if (r == 0)
        r = fields_parse_meminfo(memory, fields, collection->root, text, NULL);
    forget_impossible(memory);
    return MIN(r, 0);
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    fields_export(&collection->facts->memory, fields, snapshot, NULL);
}

const struct collector meminfo_collector = { read_meminfo, add_samples, RECORD(memory) };
