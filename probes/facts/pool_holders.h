/* Who holds the pages of the hugetlb pools. Sizes are in bytes. */
#pragma once

#include "probes/cgroup/cgroup.h"

struct pool_holder {
    enum {
        HELD_BY_PROCESS,
        HELD_BY_FILES,   /* of one hugetlbfs, that no process maps */
        HELD_BY_SEGMENTS /* of System V, to which no process is attached */
    } kind;
    char name[256];                /* the process or the mount; cleaned */
    char cgroup[CGROUP_PATH_SIZE]; /* of the process; cleaned */
    double count;                  /* of the files or segments */
    double bytes;
};

struct pool_holders {
    const struct pool_holder *holder; /* of the processes, only the largest */
    size_t count;
};
