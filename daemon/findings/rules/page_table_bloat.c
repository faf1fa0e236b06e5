/* Page tables take real memory: each process pays for its own mapping of a shared segment, and for
 * addresses that it has used once and never unmapped. */
#include "daemon/findings/remedy.h"

#define SERIOUS_SHARE 0.1
#define ENTRIES_IN_TABLE 512 /* with 4 KiB pages; larger ones need even fewer tables */
#define SPARSE_FACTOR 10
#define MOST_SHARERS 5000 /* processes that map the same memory */

static void advise_pool(const struct rule_input *input, struct finding *finding, double shared)
{
    double size = input->facts->memory.default_pool.page_size, needed = ceil(shared / size);
    struct pool_usage pools = facts_pool_usage(input->facts);
    char text[240];

    for (const struct hugetlb_pool *pool = pools.pool; pool < END_OF(pools.pool, pools.count);
         pool++) {
        double present = pool->pages - or_zero(pool->surplus);

        if (pool->page_size != size)
            continue;
        if (pool_idle_pages(pool) >= needed)
            return advise(&finding->steps,
                          "The hugetlb pool has room for the shared segment. Have the service use "
                          "it (PostgreSQL: huge_pages=on), and restart it.",
                          NULL, NULL);
        /* While the service runs, its segment and the pool would both need memory. */
        if (!((needed - pool_idle_pages(pool)) * size < facts_available_memory(input->facts) / 2)) {
            FORMAT(text,
                   "Stop the service, raise vm.nr_hugepages from %s to %s, and start it with its "
                   "shared segment in that pool (PostgreSQL: huge_pages=on).",
                   show_real(present).text,
                   show_real(pool->pages + needed - pool_idle_pages(pool)).text);
            return advise(&finding->steps, text, NULL, NULL);
        }
        advise_pool_size(&finding->steps,
                         "Reserve a pool as large as the shared memory, then restart the service "
                         "with its segment in it (PostgreSQL: huge_pages=on):",
                         pool, pool->pages + needed - pool_idle_pages(pool));
    }
}

static void advise_on_sparse(struct finding *finding, const char *who, double resident)
{
    char sentence[REASON_SIZE];

    FORMAT(
        sentence,
        "%.100s has %s resident, which needs only %s of them, so they are nearly empty. That is a "
        "leak of address space: memory was freed with MADV_DONTNEED, and never unmapped or reused",
        who, show_bytes(resident).text, show_bytes(resident / ENTRIES_IN_TABLE).text);
    finding_append(finding, sentence);
    evidence(finding, "resident_bytes", resident);
    advise_in_words(&finding->steps,
                    "Restart it, which frees them for now. To end the leak, its "
                    "allocator must unmap the addresses that it frees, or use them "
                    "again. Huge pages and pools do not help.");
}

/* Whether one process has most of them, and far more than its memory needs. */
static bool is_sparse(const struct service *service, double tables)
{
    return service->page_tables >= tables / 2 &&
           service->page_tables >= SPARSE_FACTOR * service_bytes(service) / ENTRIES_IN_TABLE;
}

/* The pool must hold what the service maps, which is more than it has touched. */
static void advise_fewer_tables(const struct rule_input *input, struct finding *finding,
                                double tables, double shared)
{
    const struct service *service = finding->cgroup ? finding_service(input->facts, finding) : NULL;
    const struct cgroup *cgroup =
        finding->cgroup ? cgroup_scan_find(&input->facts->cgroups, finding->cgroup) : NULL;
    const double resident = cgroup ? cgroup->anon + cgroup->mapped : NAN;

    if (service && is_sparse(service, tables)) {
        finding->process = clean_dup(service->comm);
        return advise_on_sparse(finding, service->comm, service_bytes(service));
    }
    if (!service && tables > MOST_SHARERS * resident / ENTRIES_IN_TABLE)
        return advise_on_sparse(finding, "It", resident);
    if (service && service->pid_count > 1)
        advise_in_words(&finding->steps,
                        "Each of its %zu processes has tables of its own for the memory that they "
                        "share. Run fewer processes, say behind a connection pooler.",
                        service->pid_count);
    else
        advise(&finding->steps,
               "See who has them. Where many processes have alike, they share much memory, and "
               "their number must fall. Where one has most, it keeps addresses that it has freed:",
               "grep -s VmPTE /proc/[0-9]*/status | sort -k2 -n | tail", NULL);
    if (service && service->mapped[MEMORY_SHARED] + service->mapped[MEMORY_SYSV] > 0)
        shared = service->mapped[MEMORY_SHARED] + service->mapped[MEMORY_SYSV];
    if (tables <= MOST_SHARERS * shared / ENTRIES_IN_TABLE)
        advise_pool(input, finding, shared);
}

static void judge_cgroup(const struct rule_input *input, const struct cgroup *cgroup)
{
    struct finding *finding = finding_about(input, SUBJECT_CGROUP, cgroup->path);
    double tables = cgroup->page_tables;

    if (!reaches(finding, "bytes of page tables", tables,
                 scaled_size(input, input->settings->page_table_size) / 4) ||
        !reaches(finding, "their share of the service", tables / cgroup->usage, SERIOUS_SHARE))
        return;
    finding_set(finding,
                tables > cgroup->limit - cgroup->usage + cgroup->inactive_file ? SEVERITY_WARNING
                                                                               : SEVERITY_INFO,
                "Page tables take %s, %s of the memory of %s", show_bytes(tables).text,
                show_percent(tables / cgroup->usage).text, cgroup_title(cgroup->path).text);
    finding->extent = tables;
    name_victim(finding, NULL, cgroup->path);
    evidence(finding, "page_tables_bytes", tables);
    evidence(finding, "shared_memory_bytes", cgroup->shmem);
    advise_fewer_tables(input, finding, tables, cgroup->shmem);
}

static void judge_host(const struct rule_input *input, struct finding *finding)
{
    const struct facts *facts = input->facts;
    double tables = facts->memory.page_tables, share = tables / facts->memory.total;
    double shared = facts->memory.shmem;
    enum severity severity = SEVERITY_INFO;
    bool serious, is_short;

    if (isnan(share))
        return cannot_judge(input, "no PageTables in /proc/meminfo");
    if (!reaches(finding, "bytes of page tables", tables,
                 scaled_size(input, input->settings->page_table_size)) ||
        !reaches(finding, "their share of RAM", share, input->settings->page_table_share))
        return;
    serious = reaches(finding, "their share of RAM", share, SERIOUS_SHARE);
    is_short = memory_is_short(input, finding);
    if (serious || is_short)
        severity = serious && is_short ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    finding_set(finding, severity, "Page tables take %s, %s of RAM%s", show_bytes(tables).text,
                show_percent(share).text, is_short ? ", and memory is short" : "");
    evidence(finding, "page_tables_bytes", tables);
    evidence(finding, "shared_memory_bytes", shared);
    evidence(finding, "memory_available_bytes", facts_available_memory(facts));
    name_victim(finding, NULL, MAIN_HOLDER(facts, page_tables, tables));
    advise_fewer_tables(input, finding, tables, shared);
}

void judge_page_table_bloat(const struct rule_input *input, struct finding *host)
{
    judge_host(input, host);
    FOR_EACH_CGROUP (cgroup, &input->facts->cgroups)
        if (cgroup->is_service && !(host->severity && streq(host->cgroup ?: "", cgroup->path)))
            judge_cgroup(input, cgroup);
}
