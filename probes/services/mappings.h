/* The sum of the mappings of a service's processes, with what they share counted once. */
#pragma once

#include "probes/services/groups.h"
#include "probes/services/service.h"

struct mapping_sum {
    struct root *root;
    const struct host_paging *paging;
    bool has_several_processes;
    enum thp_grant anon_grant; /* for THPs of the largest size */
    uint64_t small_size;       /* the largest of the smaller THP sizes that are on, or 0 */

    struct private_sum {
        struct memory_use use[MEMORY_KINDS];
        double mapped[MEMORY_KINDS], arenas;
    } private;
    struct shared_mapping *shared;
    size_t shared_count;
    struct huge_span *span, *small_span; /* the latter only while a smaller THP size is on */
    size_t span_count, small_span_count;
    struct tmpfs_mounts mounts;
};
struct mapping_sum mapping_sum_new(struct root *root, const struct host_paging *paging,
                                   size_t processes);
void mapping_sum_free(struct mapping_sum *sum);

/* Adds all of a process's mappings, or none. The member must outlast the sum. Returns a negative
 * errno: -ESRCH if it has ended or executed another program. `runtime` may be NULL. */
int mapping_sum_add(struct mapping_sum *sum, const struct group_member *member,
                    enum runtime_id *runtime);

/* Fills in the service's sizes and reasons, and completes the spans. Where processes were left out,
 * private memory and the shares of shared memory are multiplied by these factors. */
void mapping_sum_finish(struct mapping_sum *sum, double private_factor, double shared_factor,
                        struct service *service);
