/* The steps that give one service huge pages, or take them from it. They come from the table of
 * runtimes, and are to be followed in order. */
#pragma once

#include "daemon/advice/steps.h"
#include "probes/services/service.h"

/* Both return a few words for what is changed, or NULL if they have added no step. */
const char *advise_huge_pages(struct steps *steps, const struct service *service,
                              const struct host_paging *paging);
const char *advise_base_pages(struct steps *steps, const char *cgroup, enum runtime_id runtime,
                              const struct host_paging *paging);

/* Ends the waste in shared memory of that kind. For small files `service` is NULL. */
const char *advise_less_shared_thp(struct steps *steps, enum memory_kind kind,
                                   const struct tmpfs_mount *mount, const struct thp_policy *policy,
                                   uint64_t thp_size, const struct service *service);

/* The kind of mapping with most THPs. */
enum memory_kind service_huge_kind(const struct service *service);

/* The kind of mapping that holds most of what could be huge and is not, or MEMORY_KINDS. */
enum memory_kind service_lacking_kind(const struct service *service);

/* What `thpmon services` says of one service. */
struct service_advice {
    const char *change;      /* in a few words */
    struct steps steps;      /* to end its waste, or else to get it huge pages */
    struct steps to_opt_out; /* for one that has huge pages, and does not waste them */
    bool ends_waste;
};
struct service_advice service_advise(const struct service *service,
                                     const struct host_paging *paging);
void service_advice_free(struct service_advice *advice);
