/* A hugetlb pool is too small for its users, or idle. One that is merely full is used as meant. */
#include "daemon/findings/remedy.h"
#include "probes/host/host.h"

#define CRITICAL_POOL 0.8
#define CRITICAL_AVAILABLE 0.03

static double configured_pages(const struct pool *pool)
{
    return pool->pages - or_zero(pool->surplus);
}

static void resize(struct finding *finding, const char *action, const struct pool *pool,
                   double pages)
{
    char file[160];

    FORMAT(file, "%s/nr_hugepages",
           size_directory("/" HUGETLB_DIRECTORY, (uint64_t)pool->page_size).path);
    advise_number(finding, action, file, pages, configured_pages(pool));
    evidence(finding, "page_size_bytes", pool->page_size);
    evidence(finding, "pages", pool->pages);
    evidence(finding, "idle_pages", pool->idle);
}

/* A pasted command must not take the memory that the rest of the host needs. */
static void grow(const struct view *view, struct finding *finding, const struct pool *pool,
                 double wanted)
{
    double room = floor(or_zero(memory_available(view->now)) / 2 / pool->page_size);

    resize(finding, "Grow the pool, then read the file back to see how many pages came:", pool,
           fmin(wanted, pool->pages + room));
    advise(finding,
           "If too few come, memory is short or fragmented. Only hugepages= on the kernel "
           "command line reserves them before that happens.",
           NULL, NULL);
}

static bool judge_exhausted(const struct view *view, struct finding *finding,
                            const struct pool *pool)
{
    double failures = view->recent.increase[POOL_FAILURES];
    struct word size = show_bytes(pool->page_size);

    if (pool->idle > 0 || !(pool->pages > 0 || pool->overcommit > 0))
        return false;
    /* The count is of all sizes, but a pool of gigantic pages never asks for more by itself. */
    if (failures > 0 && !(pool->page_size > gauge(view->now, M_THP_PAGE_SIZE)))
        finding_set(finding, view->history ? SEVERITY_WARNING : SEVERITY_INFO,
                    "The pool of %s pages is exhausted, and %s tries to add a page failed %s",
                    size.text, show_number(failures).text, during(view, &view->recent).text);
    else if (pool->overcommit > 0 && pool->surplus >= pool->overcommit)
        finding_set(
            finding, SEVERITY_INFO,
            "The pool of %s pages is exhausted, and so is its overcommit: the next mapping fails",
            size.text);
    else
        return false;
    evidence(finding, "allocation_failures", failures);
    evidence(finding, "surplus_pages", pool->surplus);
    evidence(finding, "overcommit_pages", pool->overcommit);
    grow(view, finding, pool, ceil(1.1 * fmax(pool->pages, pool->overcommit)));
    return true;
}

/* The kernel counts the pages that it ever gave to pools, gigantic ones apart. If those are enough,
 * it met the request, and someone has made the pool smaller on purpose. */
static bool judge_undersized(const struct view *view, struct finding *finding,
                             const struct pool *pool)
{
    double granted = gauge_of(view->now, M_VMSTAT, "htlb_buddy_alloc_success");
    bool counted = pool->page_size <= gauge(view->now, M_THP_PAGE_SIZE) && !isnan(granted);

    if (!(pool->pages < pool->asked_at_boot) || (counted && granted >= pool->asked_at_boot))
        return false;
    finding_set(finding, counted ? SEVERITY_WARNING : SEVERITY_INFO,
                "The pool of %s pages has %s of the %s that the kernel command line asks for",
                show_bytes(pool->page_size).text, show_number(pool->pages).text,
                show_number(pool->asked_at_boot).text);
    evidence(finding, "pages_asked_at_boot", pool->asked_at_boot);
    grow(view, finding, pool, pool->asked_at_boot);
    return true;
}

static void judge_idle(const struct view *view, struct finding *finding, const struct pools *pools)
{
    double total = gauge(view->now, M_MEMORY_TOTAL), available = memory_available(view->now);
    const struct pool *idlest = pools->pool;
    enum severity severity = memory_is_short(view) ? SEVERITY_WARNING : SEVERITY_INFO;

    if (pools->idle_bytes > 0 && isnan(total))
        return cannot_judge(finding, "no MemTotal in /proc/meminfo");
    if (!reaches_size(view, pools->idle_bytes, view->settings->idle_pool_size) ||
        !reaches(view, pools->idle_bytes / total, view->settings->idle_pool_share))
        return;
    if (gauge(view->now, M_UPTIME) < view->settings->idle_pool_grace)
        return cannot_judge(finding, "a pool may be idle in the first %s after boot",
                            show_seconds(view->settings->idle_pool_grace).text);
    if (severity == SEVERITY_WARNING && reaches(view, pools->bytes / total, CRITICAL_POOL) &&
        is_below(view, available / total, CRITICAL_AVAILABLE))
        severity = SEVERITY_CRITICAL;
    for (const struct pool *pool = pools->pool; pool < pools->pool + pools->count; pool++)
        if (pool->idle * pool->page_size > idlest->idle * idlest->page_size)
            idlest = pool;
    finding_set(finding, severity, "%s of hugetlb pages, %s of RAM, are idle%s",
                show_bytes(pools->idle_bytes).text, show_percent(pools->idle_bytes / total).text,
                severity == SEVERITY_INFO ? "" : " while memory is short");
    evidence(finding, "idle_bytes", pools->idle_bytes);
    evidence(finding, "memory_available_bytes", available);
    advise(finding,
           "If a service was meant to use them, check its huge page setting and its container's "
           "hugetlb limit.",
           NULL, NULL);
    resize(finding,
           "Otherwise give them back. Once memory has fragmented, the undo may get fewer:", idlest,
           idlest->pages - idlest->idle);
}

void judge_hugetlb_pool(const struct view *view, struct finding *finding)
{
    struct pools pools = read_pools(view->now);

    if (!pools.count)
        return cannot_judge(finding, "no hugetlb pool was observed");
    for (size_t i = 0; i < pools.count; i++)
        if (judge_exhausted(view, finding, &pools.pool[i]))
            return;
    judge_idle(view, finding, &pools);
    if (finding->severity > SEVERITY_INFO)
        return;
    for (size_t i = 0; i < pools.count; i++) {
        struct finding undersized = { .id = finding->id };

        if (judge_undersized(view, &undersized, &pools.pool[i]) &&
            undersized.severity > finding->severity) {
            finding_free(finding);
            *finding = undersized;
        } else {
            finding_free(&undersized);
        }
    }
}
