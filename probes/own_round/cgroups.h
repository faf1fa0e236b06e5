/* Takes the buffers of rounds out of the cgroups that hold them. */
#pragma once

#include "probes/cgroup/scan.h"

/* As cgroup_scan. A size from which they cannot be taken exactly is unknown. Returns a negative
 * errno with the cause in root->error. */
int scan_cgroups_without_rounds(struct root *root, const struct cgroup_choice *choice,
                                struct text *storage, struct cgroup_scan *scan);
