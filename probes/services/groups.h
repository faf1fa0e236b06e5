/* The processes of a host, grouped into services. A service is a systemd service, a container or a
 * machine. Anywhere else, it is a process with the descendants that have its name. */
#pragma once

#include "probes/process/process.h"

struct group_member {
    struct process process;
    struct process_memory memory;
    char *cgroup; /* not cleaned; empty if it is not known */
};

struct process_group {
    char name[256], cgroup[CGROUP_PATH_SIZE]; /* not cleaned */
    struct group_member *member;              /* the largest first */
    size_t count;
    double bytes; /* about so much anonymous, shared and hugetlb memory */

    /* Its processes hold nearly all the anonymous memory of those in and below its cgroup. Set by
     * group_finish. */
    bool fills_cgroup;
};

/* Zero-initialised is empty. */
struct process_groups {
    struct root *root;           /* that they were read from */
    struct process_group *group; /* the largest first */
    size_t count;
    struct group_member *member; /* of all groups, by rising pid */
    size_t member_count;
    bool some_hidden; /* as under hidepid, so other users' processes are missing */
};

/* Leaves out the caller, kernel threads and thpmon's rounds. Returns a negative errno, with the
 * cause in root->error. */
int groups_read(struct root *root, struct process_groups *groups);
void groups_free(struct process_groups *groups);

/* For a group of the caller's own making: adds copies, and then sorts and weighs them. They borrow
 * their cgroups from `groups`. */
void group_add(struct process_group *group, const struct group_member *member);
void group_finish(struct process_group *group, const struct process_groups *groups);
void group_free(struct process_group *group);

double member_bytes(const struct group_member *member);
