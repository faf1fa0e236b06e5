#include "daemon/advice/reach.h"

#define LEAST_REACHED (4.0 * MIB)
#define MOST_NAMED 4

static struct memory_use governed_use(const struct host_setting *setting,
                                      const struct service *service)
{
    struct memory_use use = { 0 };

    if (setting->governs != GOVERNS_SHARED)
        return service_private_use(service);
    memory_use_add(&use, &service->use[MEMORY_SHARED], 1);
    memory_use_add(&use, &service->use[MEMORY_SYSV], 1);
    return use;
}

static bool reaches_by_raising(const struct host_setting *setting, const struct service *service,
                               char *effect)
{
    const struct runtime *runtime = service_runtime(service);
    const struct memory_use use = governed_use(setting, service);
    double bytes = use.base[BASE_POLICY] + use.base[BASE_NEVER_ASKED];

    if (setting->governs == GOVERNS_PRIVATE && runtime->allow_thp.line &&
        streq(setting->to, "always")) {
        snprintf(effect, REASON_SIZE,
                 "will disable THPs for itself at its next start, and lose the %s that it has, "
                 "unless it is given \"%s\"",
                 show_bytes(use.huge).text, runtime->allow_thp.line);
        return use.huge >= LEAST_REACHED;
    }
    if (setting->governs == GOVERNS_SMALLER)
        bytes += use.base[BASE_TOO_SMALL] + use.base[BASE_MISALIGNED] + use.base[BASE_NOT_GIVEN];
    if (thp_grant(setting->to) == GRANT_ON_REQUEST)
        bytes = fmin(bytes, use.asking);
    if (bytes < LEAST_REACHED)
        return false;
    snprintf(effect, REASON_SIZE, "will get THPs for up to %s, and may grow",
             show_bytes(bytes).text);
    return true;
}

static bool reaches_by_lowering(const struct host_setting *setting, const struct service *service,
                                char *effect)
{
    const struct memory_use use = governed_use(setting, service);
    double bytes = setting->governs == GOVERNS_SMALLER ? use.base[BASE_SMALLER_THPS] : use.huge;

    if (thp_grant(setting->to) == GRANT_ON_REQUEST)
        bytes -= use.asking;
    if (bytes < LEAST_REACHED)
        return false;
    snprintf(effect, REASON_SIZE, "will lose its %s of THPs at its next start",
             show_bytes(bytes).text);
    return true;
}

bool setting_reaches(const struct host_setting *setting, const struct service *service,
                     char effect[REASON_SIZE])
{
    if (setting->governs == GOVERNS_NO_MEMORY)
        return false;
    return thp_grants_more(setting->to, setting->from)
               ? reaches_by_raising(setting, service, effect)
               : reaches_by_lowering(setting, service, effect);
}

/* PostgreSQL tries the pool unless it is told not to. Its mapping succeeds whatever its cgroup's
 * limit is, and the first page beyond that limit kills it. */
bool pool_reaches(const struct service *service, const struct host_paging *paging,
                  char effect[REASON_SIZE])
{
    const double pages = service_pool_pages(service, paging);

    if (service_runtime(service)->takes_pool_too && service->switches.is_asking)
        snprintf(effect, REASON_SIZE, "will take pages from the pool, through mimalloc's option");
    else if (service->runtime.id != RUNTIME_POSTGRESQL || service->hugetlb > 0)
        return false;
    else if (service->pool_limit < pages * paging->pool.page_size)
        snprintf(effect, REASON_SIZE,
                 "will try the pool at its next start, and die with SIGBUS at its cgroup's hugetlb "
                 "limit, unless it has huge_pages = off");
    else
        snprintf(effect, REASON_SIZE,
                 "will take %.0f pages of the pool at its next start if it finds them, unless it "
                 "has huge_pages = off",
                 pages);
    return true;
}

bool is_same_service(const struct service *a, const struct service *b)
{
    return a->largest_pid == b->largest_pid ||
           (streq(a->name, b->name) && streq(a->cgroup, b->cgroup) && a->started == b->started);
}

void put_reached(struct text *text, const struct host_setting *setting,
                 const struct service_scan *others, const struct service *own)
{
    char effect[REASON_SIZE];
    size_t reached = 0;

    for (size_t i = 0; others && i < others->count; i++) {
        const struct service *other = &others->service[i];

        if (is_same_service(other, own) ||
            !(setting ? setting_reaches(setting, other, effect)
                      : pool_reaches(other, &others->paging, effect)))
            continue;
        if (reached++ < MOST_NAMED)
            text_printf(text, " %s %s.", other->name, effect);
    }
    if (reached > MOST_NAMED)
        text_printf(text, " It reaches %zu more of the largest services.", reached - MOST_NAMED);
}
