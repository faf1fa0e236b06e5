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

/* Whether a binding to those nodes includes that of the pool, and none that has such a page free.
 */
static bool is_confined_to(const struct facts *facts, const char *nodes,
                           const struct node_pool *empty)
{
    for (const struct node_pool *pool = facts->pools.of_node;
         pool < END_OF(facts->pools.of_node, facts->pools.node_count); pool++)
        if (pool->page_size == empty->page_size && pool->free > 0 &&
            node_list_has(nodes, pool->node))
            return false;
    return node_list_has(nodes, empty->node);
}

const char *bound_away_from_pages(const struct facts *facts, const struct node_pool *empty)
{
    const struct cgroup *found = NULL;

    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (cgroup->is_service && is_confined_to(facts, cgroup->nodes, empty) &&
            (!found || or_zero(cgroup->hugetlb) < or_zero(found->hugetlb)))
            found = cgroup;
    for (size_t i = 0; !found && i < facts->services.count; i++)
        if (is_confined_to(facts, facts->services.service[i].bound_nodes, empty))
            return facts->services.service[i].cgroup;
    return found ? found->path : NULL;
}

bool is_empty_on_node(const struct facts *facts, const struct node_pool *pool)
{
    return pool->free == 0 &&
           idle_pages_of_size(facts, pool->page_size) * pool->page_size >= LEAST_IDLE &&
           (pool->pages > 0 || bound_away_from_pages(facts, pool));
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
        if (recent_change(input, cgroup, input->settings->sustained)
                .increase[CGROUP_POOL_REFUSALS] > 0)
            return true;
    for (size_t i = 0; i < facts->pools.node_count; i++)
        if (is_empty_on_node(facts, &facts->pools.of_node[i]))
            return true;
    return service_lacking_pool(input);
}
