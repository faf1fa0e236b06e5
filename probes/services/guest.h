/* A virtual machine's memory as KVM maps it. The guest gains from a huge page only where KVM maps
 * it as one, and that can differ from what the host's own page tables do. */
#pragma once

#include "probes/services/groups.h"

/* KVM counts these three on x86. */
#define GUEST_SIZES 3
extern const uint64_t guest_page_sizes[GUEST_SIZES];

/* Zero-initialised is that of a service that runs no VM, or whose VM cannot be read. */
struct guest_memory {
    bool is_known;
    double bytes[GUEST_SIZES]; /* mapped now, which is what the guest has touched */
    double split_for_code; /* bytes of huge pages that were split since the guest ran code there */
    bool is_migrating;     /* it has one of QEMU's threads for that */
};

/* The host's VMs, from debugfs, which takes root or CAP_DAC_READ_SEARCH. Empty without. */
void guests_list(struct root *root, struct names *guests);

/* The sum over the VMs that the group's processes run. */
struct guest_memory guest_memory_read(struct root *root, const struct names *guests,
                                      const struct process_group *group);
