/* A hugetlb pool is too small for its users, or idle. One that is merely full is used as meant. */
#include "daemon/findings/pool_users.h"
#include "daemon/findings/remedy.h"

#define CRITICAL_POOL 0.8
#define CRITICAL_AVAILABLE 0.03
#define LEAST_STALE (32.0 * MIB)
#define LEAST_STALE_SHARE 0.1 /* of the pools */

static void resize(struct finding *finding, const char *action, const struct hugetlb_pool *pool,
                   double pages)
{
    advise_pool_size(&finding->steps, action, pool, pages);
    evidence(finding, "page_size_bytes", pool->page_size);
    evidence(finding, "pages", pool->pages);
    evidence(finding, "idle_pages", pool_idle_pages(pool));
}

/* A pasted command must not take the memory that the rest of the host needs. */
static void grow(const struct rule_input *input, struct finding *finding,
                 const struct hugetlb_pool *pool, double wanted)
{
    double room = floor(or_zero(facts_available_memory(input->facts)) / 2 / pool->page_size);

    resize(finding, "Grow the pool, then read the file back to see how many pages came:", pool,
           fmin(wanted, pool->pages + room));
    advise(&finding->steps,
           "If too few come, memory is short or fragmented. Only hugepages= on the kernel "
           "command line reserves them before that happens.",
           NULL, NULL);
}

static const struct pool_holder *largest_holder(const struct facts *facts, bool is_process)
{
    const struct pool_holder *largest = NULL;

    for (size_t i = 0; i < facts->pool_holders.count; i++) {
        const struct pool_holder *holder = &facts->pool_holders.holder[i];

        if ((holder->kind == HELD_BY_PROCESS) == is_process &&
            (!largest || holder->bytes > largest->bytes))
            largest = holder;
    }
    return largest;
}

static void name_largest_user(const struct facts *facts, struct finding *finding)
{
    const struct pool_holder *user = largest_holder(facts, true);
    char sentence[CGROUP_PATH_SIZE + REASON_SIZE];

    if (!user)
        return;
    FORMAT(sentence, "Its largest user is %s in %s, with %s", user->name,
           cgroup_title(user->cgroup).text, show_bytes(user->bytes).text);
    finding_append(finding, sentence);
    finding->holder = clean_dup(user->cgroup);
}

/* Some services keep their memory there across a restart, so thpmon prints no command to delete. */
static void advise_on_stale(struct finding *finding, const struct pool_holder *stale)
{
    CLEANUP(text_free) struct text command = { 0 };

    if (stale->kind == HELD_BY_SEGMENTS)
        return advise(&finding->steps,
                      "The pool need not grow. Remove the segments with nattch 0 that no service "
                      "will attach again, with ipcrm. This lists them:",
                      "ipcs -m", NULL);
    text_put(&command, "ls -lR ");
    text_shell_word(&command, stale->name);
    advise(&finding->steps,
           "The pool need not grow. Delete those files, unless a service keeps its memory there "
           "across a restart. This lists them:",
           command.data, NULL);
}

/* The holders are read less often than the pool, which must still have that much in use. */
static bool judge_stale(const struct rule_input *input, struct finding *finding,
                        const struct pool_usage *pools)
{
    const struct pool_holder *stale = largest_holder(input->facts, false);
    const bool is_files = stale && stale->kind == HELD_BY_FILES;

    if (!stale || stale->bytes > pools->bytes - pools->idle_bytes ||
        !reaches(finding, "bytes that nobody maps", stale->bytes,
                 fmax(LEAST_STALE, LEAST_STALE_SHARE * pools->bytes)))
        return false;
    finding_set(finding, stale->bytes > pools->idle_bytes ? SEVERITY_WARNING : SEVERITY_INFO,
                "%s of the %s in hugetlb pools is held by %s %s%s%s that no process maps, most "
                "likely left by one that died. Other services can have only the %s that is idle",
                show_bytes(stale->bytes).text, show_bytes(pools->bytes).text,
                show_number(stale->count).text, is_files ? "file" : "System V segment",
                stale->count > 1 ? (is_files ? "s in " : "s") : (is_files ? " in " : ""),
                stale->name, show_bytes(pools->idle_bytes).text);
    evidence(finding, "unmapped_bytes", stale->bytes);
    evidence(finding, "idle_bytes", pools->idle_bytes);
    advise_on_stale(finding, stale);
    return true;
}

static bool judge_exhausted(const struct rule_input *input, struct finding *finding,
                            const struct hugetlb_pool *pool)
{
    double failures = input->recent.increase[POOL_FAILURES];
    struct word size = show_bytes(pool->page_size);

    if (pool_idle_pages(pool) > 0 || !(pool->pages > 0 || pool->overcommit > 0))
        return false;
    /* The count is of all sizes, but a pool of gigantic pages never asks for more by itself. Nor
     * does one without overcommit: there a resize has failed. */
    if (failures > 0 && !(pool->overcommit == 0) &&
        !(pool->page_size > facts_thp_size(input->facts)))
        finding_set(finding, input->window ? SEVERITY_WARNING : SEVERITY_INFO,
                    "The pool of %s pages is exhausted, and %s tries to add a page failed %s",
                    size.text, show_number(failures).text, during(input, &input->recent).text);
    else if (pool->overcommit > 0 && pool->surplus >= pool->overcommit)
        finding_set(
            finding, SEVERITY_INFO,
            "The pool of %s pages is exhausted, and so is its overcommit: the next mapping fails",
            size.text);
    else
        return false;
    name_largest_user(input->facts, finding);
    evidence(finding, "allocation_failures", failures);
    evidence(finding, "surplus_pages", pool->surplus);
    evidence(finding, "overcommit_pages", pool->overcommit);
    grow(input, finding, pool, ceil(1.1 * fmax(pool->pages, pool->overcommit)));
    return true;
}

/* The kernel counts the pages that it ever gave to pools, gigantic ones apart. If those are enough,
 * it met the request, and someone has made the pool smaller on purpose. */
static void judge_undersized(const struct rule_input *input, struct finding *finding,
                             const struct hugetlb_pool *pool)
{
    double asked = facts_boot_pool_pages(input->facts, pool->page_size);
    double granted = input->facts->vmstat.htlb_buddy_alloc_success;
    bool counted = pool->page_size <= facts_thp_size(input->facts) && !isnan(granted);
    enum severity severity = counted ? SEVERITY_WARNING : SEVERITY_INFO;

    if (!(pool->pages < asked) || (counted && granted >= asked) || severity <= finding->severity)
        return;
    finding_clear(finding);
    finding_set(finding, severity,
                "The pool of %s pages has %s of the %s that the kernel command line asks for",
                show_bytes(pool->page_size).text, show_number(pool->pages).text,
                show_number(asked).text);
    evidence(finding, "pages_asked_at_boot", asked);
    grow(input, finding, pool, asked);
}

static void judge_idle(const struct rule_input *input, struct finding *finding,
                       const struct pool_usage *pools)
{
    double total = input->facts->memory.total, available = facts_available_memory(input->facts);
    const struct hugetlb_pool *idlest = pools->pool;
    enum severity severity = memory_is_short(input, finding) ? SEVERITY_WARNING : SEVERITY_INFO;

    if (pools->idle_bytes > 0 && isnan(total))
        return cannot_judge(input, "no MemTotal in /proc/meminfo");
    if (!reaches(finding, "idle bytes", pools->idle_bytes,
                 scaled_size(input, input->settings->idle_pool_size)) ||
        !reaches(finding, "idle share of RAM", pools->idle_bytes / total,
                 input->settings->idle_pool_share))
        return;
    if (input->facts->uptime < input->settings->idle_pool_grace)
        return cannot_judge(input, "a pool may be idle in the first %s after boot",
                            show_seconds(input->settings->idle_pool_grace).text);
    if (severity == SEVERITY_WARNING &&
        reaches(finding, "pools' share of RAM", pools->bytes / total, CRITICAL_POOL) &&
        is_below(finding, "share of RAM available", available / total, CRITICAL_AVAILABLE))
        severity = SEVERITY_CRITICAL;
    for (const struct hugetlb_pool *pool = pools->pool; pool < END_OF(pools->pool, pools->count);
         pool++)
        if (pool_idle_pages(pool) * pool->page_size > pool_idle_pages(idlest) * idlest->page_size)
            idlest = pool;
    finding_set(finding, severity, "%s of hugetlb pages, %s of RAM, are idle%s",
                show_bytes(pools->idle_bytes).text, show_percent(pools->idle_bytes / total).text,
                severity == SEVERITY_INFO ? "" : " while memory is short");
    evidence(finding, "idle_bytes", pools->idle_bytes);
    evidence(finding, "memory_available_bytes", available);
    if (pools_are_wanted(input))
        return advise(
            &finding->steps,
            "A service is failing to use them, so keep them: see the finding hugetlb_refused.",
            NULL, NULL);
    if (idlest->page_size != input->facts->memory.default_pool.page_size)
        advise(&finding->steps,
               "They are not of the default size, so a program gets them only if it asks "
               "for that size. default_hugepagesz= at boot changes the default.",
               NULL, NULL);
    advise(&finding->steps,
           "If a service was meant to use them, check its huge page setting and its container's "
           "hugetlb limit.",
           NULL, NULL);
    resize(finding,
           "Otherwise give them back. Once memory has fragmented, the undo may get fewer:", idlest,
           idlest->pages - pool_idle_pages(idlest));
}

void judge_hugetlb_pool(const struct rule_input *input, struct finding *finding)
{
    struct pool_usage pools = facts_pool_usage(input->facts);

    if (!pools.count)
        return cannot_judge(input, "no hugetlb pool was observed");
    if (judge_stale(input, finding, &pools))
        return;
    for (size_t i = 0; i < pools.count; i++)
        if (judge_exhausted(input, finding, &pools.pool[i]))
            return;
    judge_idle(input, finding, &pools);
    for (size_t i = 0; i < pools.count; i++)
        judge_undersized(input, finding, &pools.pool[i]);
}
