/* A service cannot have the hugetlb pages that the host has: its cgroup's limit refuses them, they
 * are on another node, or they are too few for its mapping. */
#include "daemon/findings/pool_users.h"
#include "daemon/findings/remedy.h"
#include "probes/cgroup/identity.h"

static void advise_higher_limit(const struct rule_input *input, struct finding *finding,
                                const struct cgroup *cgroup, double idle)
{
    CLEANUP(text_free) struct text file = { 0 }, command = { 0 }, undo = { 0 };
    const struct pool_limit *pool = &cgroup->pool;
    char path[CGROUP_PATH_SIZE + 100];

    if (cgroup_owner(cgroup->path).kind == OWNER_POD)
        advise(&finding->steps,
               "Give the pod hugepages-2Mi or hugepages-1Gi under resources.limits.", NULL, NULL);
    if (isnan(pool->limit) || !(idle > 0))
        return;
    FORMAT(path, "/sys/fs/cgroup%s%.*s/%s", input->facts->cgroups.is_v1 ? "/hugetlb" : "",
           (int)pool->owner_length, cgroup->path, pool->file);
    text_shell_word(&file, path);
    text_printf(&command, "echo %.0f > %s", fmax(pool->usage, pool->limit) + idle * pool->page_size,
                file.data);
    text_printf(&undo, "echo %.0f > %s", pool->limit, file.data);
    advise(&finding->steps,
           "Raise the limit by the idle pages, and then where that cgroup is configured:",
           command.data, undo.data);
}

static void judge_limit(const struct rule_input *input, const struct cgroup *cgroup)
{
    const struct pool_limit *pool = &cgroup->pool;
    struct cgroup_change change = recent_change(input, cgroup, input->settings->sustained);
    double refusals = change.increase[CGROUP_POOL_REFUSALS];
    double idle = idle_pages_of_size(input->facts, pool->page_size);
    struct finding *finding = finding_about(input, SUBJECT_CGROUP, cgroup->path);
    char limit[CGROUP_PATH_SIZE + 100] = "a hugetlb limit below it";

    if (!(refusals > 0))
        return;
    if (!isnan(pool->limit))
        FORMAT(limit, "the limit of %s in %.*s/%s", show_bytes(pool->limit).text,
               (int)pool->owner_length, cgroup->path, pool->file);
    finding_set(finding, input->window ? SEVERITY_WARNING : SEVERITY_INFO,
                "%s was refused hugetlb pages of %s %s times %s, by %s. A refused fault kills with "
                "SIGBUS. The pool has %s idle pages",
                cgroup_title(cgroup->path).text, show_bytes(pool->page_size).text,
                show_number(refusals).text, during(input, &(struct delta){ change.seconds }).text,
                limit, show_number(or_zero(idle)).text);
    finding->extent = refusals;
    name_victim(finding, NULL, cgroup->path);
    evidence(finding, "refusals", refusals);
    evidence(finding, "limit_bytes", pool->limit);
    evidence(finding, "idle_pages", idle);
    advise_higher_limit(input, finding, cgroup, idle);
    advise(&finding->steps,
           "If it is not meant to have them, tell the program not to try, as with huge_pages = off "
           "for PostgreSQL.",
           NULL, NULL);
}

static void judge_node(const struct rule_input *input, const struct node_pool *empty)
{
    const struct facts *facts = input->facts;
    struct finding *finding = finding_about(input, SUBJECT_NODE, show_count(empty->node).text);
    const char *bound = bound_away_from_pages(facts, empty);
    double idle = idle_pages_of_size(facts, empty->page_size), room = 0;
    char file[200];

    for (size_t i = 0; i < facts->nodes.count; i++)
        if (facts->nodes.node[i].id == empty->node)
            room = floor((facts->nodes.node[i].free + facts->nodes.node[i].file / 2) / 2 /
                         empty->page_size);
    finding_set(
        finding, SEVERITY_INFO,
        "Node %s has no free page in its hugetlb pool of %s pages, while other nodes have %s "
        "idle. A mapping that is bound to it is refused%s%s%s",
        finding->subject.name, show_bytes(empty->page_size).text, show_number(idle).text,
        bound ? ", and " : "", cgroup_title(bound).text, bound ? " is bound to it" : "");
    name_victim(finding, NULL, bound);
    evidence(finding, "numa_node", (double)empty->node);
    evidence(finding, "pages", empty->pages);
    evidence(finding, "idle_pages", idle);
    FORMAT(file, "/" NODE_DIRECTORY "/node%s/%s/nr_hugepages", finding->subject.name,
           size_directory("hugepages", (uint64_t)empty->page_size).path);
    advise_number(&finding->steps,
                  "If a service there fails to get them, add pages on that node:", file,
                  empty->pages + fmin(idle, room), empty->pages);
    advise(&finding->steps,
           "Or let that service use the other nodes: see its cpuset.mems and numactl.", NULL, NULL);
}

static void judge_service(const struct rule_input *input, const struct service *service)
{
    const struct host_paging *paging = &input->facts->services.paging;
    struct finding *finding = finding_about_service(input, service);
    double needed = service_pool_pages(service, paging), idle = pool_idle_pages(&paging->pool);
    const struct advised_service advised = service_in_scan(&input->facts->services, service);
    const struct service_change change = change_for_huge_pages(service, paging);
    struct hugetlb_pool pool = paging->pool;

    if (!finding)
        return;
    finding_set(finding, SEVERITY_INFO,
                "%s maps %s on base pages, while %s hugetlb pages lie idle. It would need %s%s",
                service->name, show_bytes(needed * pool.page_size).text, show_number(idle).text,
                show_number(needed).text,
                needed > idle ? ", so the pool is too small: it takes all or none" : "");
    finding->extent = needed;
    name_victim(finding, service->comm, service->cgroup);
    evidence(finding, "needed_pages", needed);
    evidence(finding, "idle_pages", idle);
    if (change.pool_pages > 0)
        return advise_change(&finding->steps, &advised, &change);
    if (needed > idle)
        advise_pool_size(&finding->steps,
                         "If the pool is meant for it, grow it, then restart the service:", &pool,
                         pool_persistent_pages(&pool) + needed - idle);
    advise(&finding->steps,
           "Check its own setting for huge pages. A SysV segment also needs vm.hugetlb_shm_group.",
           NULL, NULL);
}

void judge_hugetlb_refused(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;
    const struct service *service = service_lacking_pool(input);

    (void)host;
    if (!facts_pool_usage(facts).count)
        return cannot_judge(input, "no hugetlb pool was observed");
    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (cgroup->events.pool_refusals > 0)
            judge_limit(input, cgroup);
    drop_enclosing_findings(input);
    for (size_t i = 0; i < facts->pools.node_count; i++)
        if (is_empty_on_node(facts, &facts->pools.of_node[i]))
            judge_node(input, &facts->pools.of_node[i]);
    if (service)
        judge_service(input, service);
}
