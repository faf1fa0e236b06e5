/* Page tables take real memory: each process pays for its own view of a shared segment. */
#include "daemon/findings/remedy.h"
#include "probes/host/host.h"

#define SERIOUS_SHARE 0.1

static void advise_pool(const struct view *view, struct finding *finding, double shared)
{
    double size = gauge(view->now, M_HUGETLB_DEFAULT_SIZE), needed = ceil(shared / size);
    struct pools pools = read_pools(view->now);
    char text[240];

    for (const struct pool *pool = pools.pool; pool < pools.pool + pools.count; pool++) {
        double present = pool->pages - or_zero(pool->surplus);

        if (pool->page_size != size)
            continue;
        if (pool->idle >= needed)
            return advise(finding,
                          "The hugetlb pool has room for the shared segment. Have the service use "
                          "it (PostgreSQL: huge_pages=on), and restart it.",
                          NULL, NULL);
        /* While the service runs, its segment and the pool would both need memory. */
        if (!((needed - pool->idle) * size < memory_available(view->now) / 2)) {
            FORMAT(text,
                   "Stop the service, raise vm.nr_hugepages from %s to %s, and start it with its "
                   "shared segment in that pool (PostgreSQL: huge_pages=on).",
                   show_real(present).text, show_real(pool->pages + needed - pool->idle).text);
            return advise(finding, text, NULL, NULL);
        }
        FORMAT(text, "%s/nr_hugepages", size_directory("/" HUGETLB_DIRECTORY, (uint64_t)size).path);
        advise_number(finding,
                      "Reserve a pool as large as all shared memory, then restart the service "
                      "with its segment in it (PostgreSQL: huge_pages=on):",
                      text, pool->pages + needed - pool->idle, present);
    }
}

void judge_page_table_bloat(const struct view *view, struct finding *finding)
{
    const struct snapshot *now = view->now;
    double tables = gauge(now, M_PAGE_TABLES), share = tables / gauge(now, M_MEMORY_TOTAL);
    double shared = gauge(now, M_MEMORY_SHMEM);
    bool serious = reaches(view, share, SERIOUS_SHARE), is_short = memory_is_short(view);

    if (isnan(share))
        return cannot_judge(finding, "no PageTables in /proc/meminfo");
    if (!reaches_size(view, tables, view->settings->page_table_size) ||
        !reaches(view, share, view->settings->page_table_share))
        return;
    finding_set(finding, SEVERITY_INFO + serious + is_short, "Page tables take %s, %s of RAM%s",
                show_bytes(tables).text, show_percent(share).text,
                is_short ? ", and memory is short" : "");
    evidence(finding, "page_tables_bytes", tables);
    evidence(finding, "shared_memory_bytes", shared);
    evidence(finding, "memory_available_bytes", memory_available(now));
    name_victim(finding, NULL, main_holder(now, M_CGROUP_PAGE_TABLES, tables));
    advise(finding,
           "Run fewer of the processes that have the most, say behind a connection pooler:",
           "grep -s VmPTE /proc/[0-9]*/status | sort -k2 -n | tail", NULL);
    /* It takes thousands of processes to get such tables from a segment a tenth of their size. */
    if (shared >= tables / 10)
        advise_pool(view, finding, shared);
}
