/* Reserving pages in the default hugetlb pool for services, in an order that does no harm. */
#pragma once

#include "daemon/advice/change.h"
#include "daemon/advice/steps.h"

/* How so many more pages can be had. `freed` is what the services that will use them hold on base
 * pages now. */
enum pool_room {
    ROOM_NOW,
    ROOM_ONCE_STOPPED,
    NO_ROOM
};
enum pool_room pool_room(const struct host_paging *paging, double pages, double freed);

/* The bytes that must stay available with so many more pages. */
double pool_least_left(const struct host_paging *paging, double pages);

/* The pages that must be added for a need of so many. */
double pool_shortfall(const struct host_paging *paging, double pages);

/* Its memory that the pool would hold instead. */
double service_bytes_for_pool(const struct service *service, const struct host_paging *paging);

struct directory pool_file(const struct host_paging *paging);

/* Adds to the pool, whatever size that has by then, and fails if the kernel gives fewer. */
void advise_adding_pages(struct steps *steps, const char *action, const struct host_paging *paging,
                         double pages);

/* What Kubernetes calls those pages, "hugepages-2Mi", and so many of them, "520Mi". */
struct word kubernetes_resource(const struct host_paging *paging);
struct word kubernetes_quantity(const struct host_paging *paging, double pages);

/* What a pod needs once the node has the pages. */
void advise_pod_limit(struct steps *steps, const struct service *service, double pages,
                      const struct host_paging *paging);

/* All that gives one service its pages. Returns false if they cannot be had, and then the steps say
 * why. `others` may be NULL. */
bool advise_pool_for(struct steps *steps, const struct service *service, double pages,
                     const struct host_paging *paging, const struct service_scan *others);
