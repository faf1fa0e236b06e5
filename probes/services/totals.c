#include "probes/services/totals.h"

struct cgroup group_cgroup(struct root *root, const struct process_group *group)
{
    struct cgroup_tree tree;
    struct cgroup cgroup;

    if (group->fills_cgroup && cgroup_tree_find(&tree, root) == 0 &&
        cgroup_read(&tree, group->cgroup, &cgroup) == 0)
        return cgroup;
    return (struct cgroup){ .anon = NAN, .shmem = NAN, .thp_anon = NAN, .thp_shmem = NAN };
}

double group_pool_limit(struct root *root, const struct process_group *group,
                        const struct host_paging *paging)
{
    struct pool_limit pool = { paging->pool.page_size, NAN, NAN };
    struct cgroup_tree tree;

    if (*group->cgroup && pool.page_size > 0 && cgroup_tree_find(&tree, root) == 0)
        cgroup_read_pool_limit(&tree, group->cgroup, &pool);
    return isnan(pool.limit) ? INFINITY : pool.limit;
}

/* Returns false if only the mappings could tell. */
static bool explain(struct memory_use *use, enum thp_grant grant, bool opted_out)
{
    double base = use->resident - use->huge;

    if (opted_out)
        use->base[BASE_OPTED_OUT] = use->opted_out[OPT_OUT_PROCESS] = base;
    else if (grant == GRANT_NONE)
        use->base[BASE_POLICY] = base;
    else if (grant == GRANT_ON_REQUEST && use->huge == 0)
        use->base[BASE_NEVER_ASKED] = base;
    else
        return base == 0;
    return !isnan(base);
}

void service_from_totals(const struct process_group *group, const struct cgroup *cgroup,
                         const struct host_paging *paging, struct service *service)
{
    struct memory_use anon = { NAN }, shared = { NAN };
    bool opted_out = paging->thp_size;

    service->hugetlb = NAN;
    for (const struct group_member *member = group->member;
         member < END_OF(group->member, group->count); member++) {
        anon.resident = sum_known(anon.resident, member->memory.anon);
        shared.resident = fmax(shared.resident, member->memory.shmem);
        service->hugetlb = fmax(service->hugetlb, member->memory.hugetlb);
        opted_out &= member->memory.thp_disabled;
    }
    /* Processes count what a fork shares twice. A cgroup counts files in a tmpfs that none maps. */
    anon.resident = fmin(anon.resident, cgroup->anon);
    if (shared.resident > 0)
        shared.resident = fmax(shared.resident, cgroup->shmem);
    anon.huge = cgroup->thp_anon > anon.resident ? anon.resident : cgroup->thp_anon;
    shared.huge = cgroup->thp_shmem > shared.resident ? shared.resident : cgroup->thp_shmem;
    if (shared.resident == 0 || (isnan(shared.huge) && thp_grant(paging->thp.shmem) == GRANT_NONE))
        shared.huge = 0;
    service->anon = anon.resident;
    service->shared = shared.resident;
    service->huge = anon.huge + shared.huge;
    service->has_reasons =
        explain(&anon, thp_grant(thp_anon_mode(&paging->thp, paging->thp_size).mode), opted_out) &&
        explain(&shared, thp_grant(thp_shmem_mode(&paging->thp, paging->thp_size).mode), opted_out);
    if (service->has_reasons) {
        service->use[MEMORY_ANON] = anon;
        service->use[MEMORY_SHARED] = shared;
    }
    if (service->huge == 0) {
        service->zero = (struct interval){ 0 };
        service->waste = (struct waste){ 0 };
    }
}
