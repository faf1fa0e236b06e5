/* The processes that map most huge pages. */
#pragma once

#include "probes/process/process.h"

/* Sizes are in bytes, and NAN if they could not be read. */
struct huge_process {
    struct process process;
    char cgroup[CGROUP_PATH_SIZE]; /* cleaned */
    double resident, thp_anon, thp_shmem, thp_file, hugetlb;
};

struct process_scan {
    struct huge_process *process; /* the largest first */
    size_t count;
    uint64_t unreadable;
};

/* Picks at most `largest` processes, none of them a benchmark round. The records are kept in
 * `storage`, which must be empty. Returns a negative errno with the cause in root->error. */
int process_scan(struct root *root, size_t largest, struct text *storage,
                 struct process_scan *scan);
