#include "daemon/advice/pool_steps.h"

#include "daemon/advice/reach.h"
#include "daemon/advice/startup.h"

/* What must stay available afterwards, as a share of the memory outside the pool. Below it, the
 * rules call memory short. */
#define LEAST_LEFT 0.1

double pool_least_left(const struct host_paging *paging, double pages)
{
    return LEAST_LEFT *
           fmax(0, paging->memory - (paging->pool.pages + pages) * paging->pool.page_size);
}

enum pool_room pool_room(const struct host_paging *paging, double pages, double freed)
{
    const double bytes = pages * paging->pool.page_size;

    if (pages <= 0 || bytes <= paging->available / 2)
        return ROOM_NOW;
    return paging->available + freed - bytes > pool_least_left(paging, pages) ? ROOM_ONCE_STOPPED
                                                                              : NO_ROOM;
}

double pool_shortfall(const struct host_paging *paging, double pages)
{
    return fmax(0, pages - or_zero(pool_idle_pages(&paging->pool)));
}

double service_bytes_for_pool(const struct service *service, const struct host_paging *paging)
{
    return fmin(service_runtime(service)->heap_is_shared ? service->shared : service->anon,
                service_pool_pages(service, paging) * paging->pool.page_size);
}

struct directory pool_file(const struct host_paging *paging)
{
    struct directory file;

    FORMAT(file.path, "%.100s/nr_hugepages",
           size_directory("/" HUGETLB_DIRECTORY, (uint64_t)paging->pool.page_size).path);
    return file;
}

/* The steps of several services can so be taken one after the other. */
void advise_adding_pages(struct steps *steps, const char *action, const struct host_paging *paging,
                         double pages)
{
    static const char format[] = "pool=%s; want=$(($(cat $pool) %+.0f)); echo $want > $pool%s";
    char command[REASON_SIZE], undo[REASON_SIZE];

    FORMAT(command, format, pool_file(paging).path, pages,
           pages > 0 ? "; [ $(cat $pool) -ge $want ] || ! echo 'The kernel gave too few pages.'"
                     : "");
    FORMAT(undo, format, pool_file(paging).path, -pages, "");
    advise(steps, action, command, undo);
}

struct word kubernetes_resource(const struct host_paging *paging)
{
    struct word word;

    FORMAT(word.text, "hugepages-%.20s", kubernetes_quantity(paging, 1).text);
    return word;
}

struct word kubernetes_quantity(const struct host_paging *paging, double pages)
{
    const double bytes = pages * paging->pool.page_size;
    const bool is_gigantic = paging->pool.page_size >= GIB;
    struct word word;

    FORMAT(word.text, "%.0f%s", bytes / (double)(is_gigantic ? GIB : MIB),
           is_gigantic ? "Gi" : "Mi");
    return word;
}

void advise_pod_limit(struct steps *steps, const struct service *service, double pages,
                      const struct host_paging *paging)
{
    const struct pod_names names = cgroup_identify(service->cgroup).kubernetes;
    const struct cgroup_title workload = kubectl_workload(&names);
    const char *namespace = *names.namespace ? names.namespace : "NAMESPACE";
    char command[3 * REASON_SIZE], undo[3 * REASON_SIZE];

    advise(steps, "Restart the kubelet, which counts the node's pool only when it starts:",
           "systemctl restart kubelet", NULL);
    FORMAT(command, "kubectl -n %s set resources %.300s -c %s --limits=%s=%s", namespace,
           workload.text, *names.container ? names.container : "CONTAINER",
           kubernetes_resource(paging).text, kubernetes_quantity(paging, pages).text);
    FORMAT(undo, "kubectl -n %s rollout undo %.300s", namespace, workload.text);
    advise(steps,
           "Give the container that many pages at once. If it restarts before it has them, it may "
           "find the pool and die with SIGBUS. It needs a request for CPU or memory as well. This "
           "replaces all the pods of that workload, so each of their nodes needs the pool first:",
           command, undo);
}

bool advise_pool_for(struct steps *steps, const struct service *service, double pages,
                     const struct host_paging *paging, const struct service_scan *others)
{
    CLEANUP(text_free) struct text action = { 0 };
    const double more = pool_shortfall(paging, pages), bytes = pages * paging->pool.page_size;
    const enum pool_room room = pool_room(paging, more, service_bytes_for_pool(service, paging));
    const bool is_pod = cgroup_owner(service->cgroup).kind == OWNER_POD;

    if (room == NO_ROOM) {
        advise_in_words(steps,
                        "It would need %s in the hugetlb pool, for all that it maps, and the host "
                        "has only %s available. Make its buffers smaller first, or add memory.",
                        show_bytes(bytes).text, show_bytes(paging->available).text);
        return false;
    }
    if (service->pool_limit < bytes && !is_pod)
        advise_in_words(
            steps,
            "Its cgroup allows only %s of hugetlb pages, and the first page beyond that "
            "kills it with SIGBUS. Before all else, raise that limit to %s where the "
            "cgroup is configured.",
            show_bytes(service->pool_limit).text, show_bytes(bytes).text);
    if (room == ROOM_ONCE_STOPPED)
        advise_in_words(steps, "Stop the service first. The host has no room for both the pool and "
                               "the memory that the service holds now.");
    text_printf(&action,
                "Add %.0f pages of %s to the hugetlb pool, so that it holds all of its buffers and "
                "not just what it has touched. Only programs that ask for the pool can use them.",
                more, show_bytes(paging->pool.page_size).text);
    put_reached(&action, NULL, others, service);
    text_put(&action, " This lasts until the next boot, and fails if the kernel gives fewer:");
    if (more > 0)
        advise_adding_pages(steps, action.data, paging, more);
    else
        advise_in_words(steps,
                        "The hugetlb pool has the %.0f idle pages that it needs. If it has been "
                        "restarted since they were reserved, that had no effect. %s",
                        pages, service_runtime(service)->if_no_effect ?: "");
    if (is_pod && service->pool_limit < bytes)
        advise_pod_limit(steps, service, pages, paging);
    return true;
}
