/* The benchmark rounds of any thpmon on the host. Their buffers belong to no service. */
#pragma once

#include "probes/cgroup/scan.h"
#include "probes/process/process.h"

/* Replaces the list with the running rounds. It reads one small file of every process, and needs no
 * privilege. Returns a negative errno with the cause in root->error. */
int process_find_rounds(struct root *root, struct process_list *rounds);

/* cgroup_scan, with the rounds' memory taken out of the cgroups that hold them. A size from which
 * it cannot be taken exactly is unknown. Returns a negative errno with the cause in root->error. */
int scan_cgroups_without_rounds(struct root *root, const struct cgroup_choice *choice,
                                struct text *storage, struct cgroup_scan *scan);
