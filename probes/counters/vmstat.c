/* /proc/vmstat: "thp_fault_alloc 129". */
#include "probes/counters/fields.h"

#define KEY(member) #member, offsetof(struct vmstat, member)
static const struct field judged[] = {
    { KEY(compact_stall) },
    { KEY(compact_fail) },
    { KEY(thp_fault_alloc) },
    { KEY(thp_fault_fallback) },
    { KEY(thp_fault_fallback_charge) },
    { KEY(thp_collapse_alloc) },
    { KEY(thp_collapse_alloc_failed) },
    { KEY(thp_deferred_split_page) },
    { KEY(thp_split_pmd) },
    { KEY(thp_split_page) },
    { KEY(thp_underused_split_page) },
    { KEY(thp_file_alloc) },
    { KEY(thp_file_fallback) },
    { KEY(zone_reclaim_success) },
    { KEY(zone_reclaim_failed) },
    { KEY(pgmigrate_fail) },
    { KEY(oom_kill) },
    { KEY(numa_hint_faults) },
    { KEY(numa_hint_faults_local) },
    { KEY(numa_pages_migrated) },
    { KEY(htlb_buddy_alloc_success) },
    { KEY(htlb_buddy_alloc_fail) },
    { KEY(pgfault) },
    { KEY(pgsteal_direct) },
    { KEY(pgsteal_kswapd) },
    { KEY(pageoutrun) },
    { KEY(pswpout) },
    { 0 },
};

static bool is_plain(const char *key)
{
    while ((*key >= 'a' && *key <= 'z') || (*key >= '0' && *key <= '9') || *key == '_')
        key++;
    return !*key;
}

/* Families rather than names, so that a new kernel's counters appear by themselves. */
static bool is_wanted(const char *key)
{
    static const char *const families[] = {
        "thp_",           "compact_",      "numa_",         "allocstall",    "pgmigrate_",
        "pgpromote_",     "pgdemote_",     "pgscan_direct", "pgscan_kswapd", "pgsteal_direct",
        "pgsteal_kswapd", "zone_reclaim_", "htlb_",         "pgfault",       "pgmajfault",
        "pswpin",         "pswpout",       "oom_kill",      "pageoutrun",
    };

    if (key[0] == 'n' && key[1] == 'r')
        return false;
    for (size_t i = 0; i < LENGTH(families); i++)
        if (key[0] == families[i][0] && key[1] == families[i][1] && skip_prefix(key, families[i]))
            return is_plain(key);
    return false;
}

static bool is_numa_event(const char *key)
{
    static const char *const events[] = { "numa_hit",        "numa_miss",  "numa_foreign",
                                          "numa_interleave", "numa_local", "numa_other" };

    for (size_t i = 0; i < LENGTH(events); i++)
        if (streq(key, events[i]))
            return true;
    return false;
}

static int read_vmstat(struct collection *collection)
{
    struct vmstat *vmstat = &collection->facts->vmstat;
    struct root *root = collection->root;
    bool numa_counted = numa_events_counted(root);
    uint32_t seen = 0;
    char *rest, *line;
    size_t lines = 0;
    int r = root_read(root, ROOT_KEEP_OPEN, &rest, "proc/vmstat");

    if (r < 0)
        return r;
    for (; (line = next_line(&rest)); lines++) {
        const char *key;
        uint64_t count;

        if (parse_pair(line, &key, &count) < 0)
            return root_garbled(root, "expected a name and a 64-bit count at \"%.30s\"", line);
        if (!is_wanted(key) || (!numa_counted && is_numa_event(key)))
            continue;
        snapshot_count(&collection->samples, M_VMSTAT, LABELS(key), count);
        fields_store(vmstat, judged, key, (double)count, &seen);
        if (skip_prefix(key, "allocstall"))
            vmstat->allocstall = sum_known(vmstat->allocstall, (double)count);
    }
    return lines ? 0 : root_garbled(root, "is empty");
}

const struct collector vmstat_collector = { read_vmstat, RECORD(vmstat) };
