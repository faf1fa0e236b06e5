/* What takes huge pages from a service, by the narrowest switch that reaches its memory. */
#include "daemon/advice/change.h"

#include "probes/cgroup/identity.h"

/* A few huge pages, as of a stack or a library, are not worth taking away. */
#define LEAST_HUGE_SHARE 0.05

struct startup_change startup_to_opt_out(const struct runtime_match *runtime, const char *cgroup)
{
    struct startup_change startup = { .is_opt_out = true };
    struct variable *to = startup.variable;

    FOR_EACH_VARIABLE (variable, runtime_table[runtime->id].refuse_thp)
        *to++ = runtime_variable(runtime, variable);
    startup.disables_thp = !startup.variable->name && !owner_is_isolated(cgroup_owner(cgroup).kind);
    return startup;
}

static enum memory_kind huge_kind(const struct service *service)
{
    enum memory_kind most = MEMORY_ANON;
    double most_bytes = 0;

    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const double bytes = service->use[kind].huge + service->use[kind].base[BASE_SMALLER_THPS];

        if (follows_thp_policy(kind) && bytes > most_bytes) {
            most = kind;
            most_bytes = bytes;
        }
    }
    return most;
}

uint64_t service_main_thp_size(const struct service *service, const struct host_paging *paging)
{
    return service->smaller > service->huge ? service_smaller_size(service, paging)
                                            : paging->thp_size;
}

static void leave_pool(struct service_change *change, const struct service *service,
                       const struct host_paging *paging)
{
    const struct runtime *runtime = service_runtime(service);

    change->kind = MEMORY_HUGETLB;
    change_conclude(change, CHANGE_POSSIBLE, "leave the pool", "%s", "");
    if (!runtime->leave_pool.line) {
        FORMAT(change->by_hand, "Remove %s, and afterwards shrink the pool by what it used.",
               runtime->ask_hugetlb->option && service->switches.is_pooling
                   ? runtime->ask_hugetlb->option
                   : "its setting for hugetlb pages");
        return;
    }
    change->startup.own_setting = &runtime->leave_pool;
    change->pool_pages = -fmin(floor(service->mapped[MEMORY_HUGETLB] / paging->pool.page_size),
                               pool_persistent_pages(&paging->pool));
}

static void leave_shared(struct service_change *change, const struct service *service,
                         const struct host_paging *paging)
{
    const struct thp_mode mode = memory_kind_mode(
        &paging->thp, service_main_thp_size(service, paging), change->kind, &service->mount);
    const bool keeps_requests =
        thp_grant(mode.mode) == GRANT_ALWAYS && !service_asks_for_thps(service);
    const char *wanted = keeps_requests ? "advise" : "never";

    if (thp_grant(mode.mode) == GRANT_NONE)
        return change_conclude(change, CHANGE_POSSIBLE, "restart",
                               "The setting for this memory gives no THPs any more. What has them "
                               "keeps them until it is made afresh.");
    change_conclude(change, CHANGE_POSSIBLE, *mode.file ? "shmem_enabled" : "tmpfs huge=", "%s",
                    "");
    if (!*mode.file)
        change->remount = wanted;
    else
        change_set_mode(change, &mode, wanted, GOVERNS_SHARED,
                        keeps_requests ? "Give THPs only to shared memory that asks for them"
                                       : "Take THPs from the shared memory of every program");
}

bool lower_mode_for(const struct service *service, const struct host_paging *paging,
                    struct host_setting *setting)
{
    const uint64_t size = service_main_thp_size(service, paging);
    const struct thp_mode mode = thp_anon_mode(&paging->thp, size);
    struct service_change change = { 0 };

    if (thp_grant(mode.mode) == GRANT_ALWAYS && !service_asks_for_thps(service))
        change_set_mode(&change, &mode, "madvise",
                        size == paging->thp_size ? GOVERNS_PRIVATE : GOVERNS_SMALLER,
                        "Give these THPs only to programs that ask for them");
    *setting = *change.setting;
    return change.setting_count;
}

static void leave_private(struct service_change *change, const struct service *service,
                          const struct host_paging *paging, bool in_advance)
{
    const struct thp_mode mode =
        thp_anon_mode(&paging->thp, service_main_thp_size(service, paging));
    const struct runtime *runtime = service_runtime(service);

    if (thp_grant(mode.mode) == GRANT_NONE && !in_advance)
        return change_conclude(change, CHANGE_POSSIBLE, "restart",
                               "The host gives no such THPs any more. It keeps those that it has "
                               "until it is restarted.");
    change->startup = startup_to_opt_out(&service->runtime, service->cgroup);
    change_conclude(change, CHANGE_POSSIBLE, "opt out", "%s", "");
    if (service->switches.is_refusing && !in_advance) {
        change->startup = startup_to_opt_out(&(struct runtime_match){ 0 }, service->cgroup);
        FORMAT(change->reason, "It runs with %s already, and has THPs all the same.",
               runtime->refuse_thp->option);
    }
    if (!startup_is_empty(&change->startup))
        return;
    if (!in_advance && lower_mode_for(service, paging, change->setting)) {
        change->setting_count = 1;
        change_conclude(change, CHANGE_POSSIBLE, "host's THP mode",
                        "A container cannot be denied THPs from outside, and this program has no "
                        "switch against them.");
    } else if (!in_advance && service->switches.is_asking) {
        FORMAT(change->by_hand, "Remove %s from its options.", runtime->ask_thp->option);
    } else {
        change_conclude(change, CHANGE_IMPOSSIBLE, "its own setting", NO_OPT_OUT_FROM_OUTSIDE);
    }
}

struct service_change change_for_base_pages(const struct service *service,
                                            const struct host_paging *paging, bool in_advance)
{
    struct service_change change = { CHANGE_UNKNOWN, "?", .kind = huge_kind(service),
                                     .startup.is_opt_out = true };
    const double in_thps = service->huge + or_zero(service->smaller) + service->waste_in_split;

    if (service->hugetlb > or_zero(in_thps))
        leave_pool(&change, service, paging);
    else if (in_thps < LEAST_HUGE_SHARE * service_bytes(service) && !in_advance)
        change_conclude(&change, CHANGE_NEEDLESS, "nothing", "It is on base pages already.");
    else if (isnan(in_thps) && !in_advance)
        return change;
    else if (is_private_memory(change.kind))
        leave_private(&change, service, paging, in_advance);
    else
        leave_shared(&change, service, paging);
    return change;
}
