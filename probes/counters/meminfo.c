/* /proc/meminfo: "AnonHugePages:     38912 kB". A node's lines start with "Node 0 ". */
#include "probes/counters/collector.h"

static int collect_line(struct snapshot *snapshot, char *line, const struct meminfo_key *table,
                        const char *node)
{
    char *colon = strchr(line, ':');
    const char *key = line, *rest, *label;
    uint64_t value = 0;
    int r;

    if (!colon)
        return -EBADMSG;
    *colon = '\0';
    rest = colon + 1;
    if (node) {
        if (!(key = skip_prefix(key, "Node ")) || !(key = skip_prefix(key, node)) || *key != ' ')
            return -EBADMSG;
        key += strspn(key, " ");
    }
    r = scan_count(&rest, &value);
    if (r == -EBADMSG || (*rest && !streq(rest, " kB")))
        return -EBADMSG;
    while (table->key && (*table->key != *key || !streq(table->key, key)))
        table++;
    if (!table->key)
        return 0;
    if (!table->label == !*rest)
        return -EBADMSG;
    label = node ? node : table->label;
    /* Emulated files have shown values beyond 64 bits. That spoils the one line only. */
    if (r == -ERANGE || (*rest && __builtin_mul_overflow(value, KIB, &value)))
        snapshot_withdraw(snapshot, table->metric, LABELS(label));
    else
        snapshot_count(snapshot, table->metric, LABELS(label), value);
    return 0;
}

int collect_meminfo_text(struct root *root, struct snapshot *snapshot, char *text,
                         const struct meminfo_key *table, const char *node)
{
    size_t lines = 0;

    for (char *line; (line = next_line(&text)); lines++)
        if (collect_line(snapshot, line, table, node) < 0)
            return root_garbled(root, "expected \"Name: number kB\" at \"%.40s\"", line);
    return lines ? 0 : root_garbled(root, "is empty");
}

/* Containers with an emulated meminfo have shown a total of 0, and more available than there is. */
static void withdraw_impossible(struct snapshot *snapshot)
{
    static const enum metric_id parts[] = { M_MEMORY_FREE, M_MEMORY_AVAILABLE };
    double total = snapshot_get(snapshot, M_MEMORY_TOTAL, NULL);

    if (total == 0)
        snapshot_withdraw(snapshot, M_MEMORY_TOTAL, NULL);
    for (size_t i = 0; i < LENGTH(parts); i++)
        if (total == 0 || snapshot_get(snapshot, parts[i], NULL) > total)
            snapshot_withdraw(snapshot, parts[i], NULL);
}

int collect_meminfo(struct counters *counters, struct snapshot *snapshot)
{
    static const struct meminfo_key keys[] = {
        { "MemTotal", M_MEMORY_TOTAL, NULL },
        { "MemFree", M_MEMORY_FREE, NULL },
        { "MemAvailable", M_MEMORY_AVAILABLE, NULL },
        { "Cached", M_MEMORY_CACHED, NULL },
        { "SwapCached", M_SWAP_CACHED, NULL },
        { "Active(anon)", M_MEMORY_ACTIVE_ANON, NULL },
        { "Inactive(anon)", M_MEMORY_INACTIVE_ANON, NULL },
        { "SwapTotal", M_SWAP_TOTAL, NULL },
        { "SwapFree", M_SWAP_FREE, NULL },
        { "AnonPages", M_MEMORY_ANON, NULL },
        { "Shmem", M_MEMORY_SHMEM, NULL },
        { "PageTables", M_PAGE_TABLES, NULL },
        { "AnonHugePages", M_THP_ANON, NULL },
        { "ShmemHugePages", M_THP_SHMEM, NULL },
        { "ShmemPmdMapped", M_THP_SHMEM_MAPPED, NULL },
        { "FileHugePages", M_THP_FILE, NULL },
        { "FilePmdMapped", M_THP_FILE_MAPPED, NULL },
        { "HugePages_Total", M_HUGETLB_DEFAULT_PAGES, "total" },
        { "HugePages_Free", M_HUGETLB_DEFAULT_PAGES, "free" },
        { "HugePages_Rsvd", M_HUGETLB_DEFAULT_PAGES, "reserved" },
        { "HugePages_Surp", M_HUGETLB_DEFAULT_PAGES, "surplus" },
        { "Hugepagesize", M_HUGETLB_DEFAULT_SIZE, NULL },
        { "Hugetlb", M_HUGETLB_BYTES, NULL },
        { 0 },
    };
    char *text;
    int r = root_read(counters->root, ROOT_KEEP_OPEN, &text, "proc/meminfo");

    if (r == 0)
        r = collect_meminfo_text(counters->root, snapshot, text, keys, NULL);
    if (r == 0)
        withdraw_impossible(snapshot);
    return r;
}
