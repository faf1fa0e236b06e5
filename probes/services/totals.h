/* What everyone may know of a service: the totals of its processes and of its cgroup. */
#pragma once

#include "probes/services/groups.h"
#include "probes/services/service.h"

/* The record of the group's cgroup, or one that is all unknown if others share that cgroup. */
struct cgroup group_cgroup(struct root *root, const struct process_group *group);

/* The most hugetlb bytes of the default size that its cgroup allows, or INFINITY. */
double group_pool_limit(struct root *root, const struct process_group *group,
                        const struct host_paging *paging);

/* Fills in the sizes, and the reasons where the host's settings leave no doubt. */
void service_from_totals(const struct process_group *group, const struct cgroup *cgroup,
                         const struct host_paging *paging, struct service *service);
