/* The sum of the mappings of a service's processes, with what they share counted once. */
#pragma once

#include "probes/services/sizes.h"

struct mapping_sum {
    struct root *root;
    const struct host_paging *paging;
    bool has_several_processes;
    enum thp_grant anon_grant; /* for THPs of the largest size */
    const struct smaller_thps *smaller;

    struct private_sum {
        struct memory_use use[MEMORY_KINDS];
        double mapped[MEMORY_KINDS], arenas, fitting[MAX_PAGE_ORDERS];
        double undumped_buffers, other_buffers;
    } private;
    struct shared_mapping *shared;
    size_t shared_count;
    struct memory_span *span; /* of the mappings that may hold THPs, or what is left of them */
    size_t span_count;
    struct size_shares hugetlb;
    struct tmpfs_mounts mounts;
};
struct mapping_sum mapping_sum_new(struct root *root, const struct host_paging *paging,
                                   const struct smaller_thps *smaller, size_t processes);
void mapping_sum_free(struct mapping_sum *sum);

/* Adds all of a process's mappings, or none. The member must outlast the sum. Returns a negative
 * errno: -ESRCH if it has ended or executed another program. `service` gets
 * the runtime and the program text of this process, unless it is NULL. */
int mapping_sum_add(struct mapping_sum *sum, const struct group_member *member,
                    struct service *service);

/* Fills in the service's sizes and reasons, and completes the spans. Where processes were left out,
 * private memory and the shares of shared memory are multiplied by these factors. */
void mapping_sum_finish(struct mapping_sum *sum, double private_factor, double shared_factor,
                        struct service *service);
