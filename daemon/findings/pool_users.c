#include "daemon/findings/pool_users.h"

#include "daemon/advice/service_steps.h"

#define LEAST_IDLE (32.0 * MIB)

double idle_pages_of_size(const struct facts *facts, double page_size)
{
    struct pool_usage pools = facts_pool_usage(facts);

    for (size_t i = 0; i < pools.count; i++)
        if (pools.pool[i].page_size == page_size)
            return pool_idle_pages(&pools.pool[i]);
    return NAN;
}

const struct cgroup *cgroup_bound_to(const struct facts *facts, uint64_t node)
{
    const struct cgroup *found = NULL;

    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (cgroup->is_service && facts->nodes.count > 1 &&
            streq(cgroup->nodes, show_count(node).text) &&
            (!found || or_zero(cgroup->hugetlb) < or_zero(found->hugetlb)))
            found = cgroup;
    return found;
}

bool is_empty_on_node(const struct facts *facts, const struct node_pool *pool)
{
    return pool->free == 0 &&
           idle_pages_of_size(facts, pool->page_size) * pool->page_size >= LEAST_IDLE &&
           (pool->pages > 0 || cgroup_bound_to(facts, pool->node));
}

const struct service *service_lacking_pool(const struct rule_input *input)
{
    const struct service_scan *scan = &input->facts->services;
    double idle = fmin(pool_idle_pages(&scan->paging.pool),
                       idle_pages_of_size(input->facts, scan->paging.pool.page_size));
    const struct service *best = NULL;
    double misfit = log(3); /* one that needs a third or three times as many is not meant */

    for (size_t i = 0; idle * scan->paging.pool.page_size >= LEAST_IDLE && i < scan->count; i++) {
        const struct service *service = &scan->service[i];
        double own = fabs(log(service_pool_pages(service, &scan->paging) / idle));

        if (service->hugetlb == 0 && service->huge < service_bytes(service) / 2 && own < misfit) {
            misfit = own;
            best = service;
        }
    }
    return best;
}

bool pools_are_wanted(const struct rule_input *input)
{
    const struct facts *facts = input->facts;

    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (cgroup->events.pool_refusals > 0)
            return true;
    for (size_t i = 0; i < facts->pools.node_count; i++)
        if (is_empty_on_node(facts, &facts->pools.of_node[i]))
            return true;
    return service_lacking_pool(input);
}
