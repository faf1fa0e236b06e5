/* The sum of the mappings of a service's processes, with what they share counted once. */
#pragma once

#include "probes/services/groups.h"
#include "probes/services/service.h"

/* Set the first three members, and zero the rest. */
struct mapping_sum {
    struct root *root;
    const struct thp_modes *modes;
    bool has_several_processes;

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
void mapping_sum_free(struct mapping_sum *sum);

/* Adds all of a process's mappings, or none. The member must outlast the sum. Returns a negative
 * errno: -ESRCH if it has ended or executed another program. `runtime` may be NULL. */
int mapping_sum_add(struct mapping_sum *sum, const struct group_member *member,
                    enum runtime_id *runtime);

/* Fills in the service's sizes and reasons, and completes the spans. Where processes were left out,
 * private memory and the shares of shared memory are multiplied by these factors. */
void mapping_sum_finish(struct mapping_sum *sum, double private_factor, double shared_factor,
                        struct service *service);
