/* What a trial must not cause: a shortage of memory in the service's cgroups, on its NUMA nodes or
 * on the host. */
#pragma once

#include "probes/trial/plan.h"

/* Zero it first. */
struct memory_watch {
    const struct trial_plan *plan;
    struct root *root;
    struct cgroup_tree tree;
    struct watched_cgroup {
        char path[CGROUP_PATH_SIZE];
        bool holds_us; /* thpmon itself */
        double waited;
    } * cgroup;
    size_t cgroup_count;
    bool is_blind; /* some member's cgroup is out of sight, as from inside a container */

    double reserve; /* bytes that must stay available */
    double own;     /* seconds that our own calls have taken since `since`; the mover adds them */
    double since, waited, swapped;
};

/* Takes a plan that has been gathered. Fails, with the cause, if memory is short already. */
bool watch_admit(struct memory_watch *watch, const struct trial_plan *plan,
                 char error[REASON_SIZE]);
void watch_free(struct memory_watch *watch);

/* What is available at the tightest place; NAN if the host's memory cannot be read. */
struct tightest_room {
    double bytes;
    struct word where; /* "its cgroup", "node 1" or "the host" */
};
struct tightest_room watch_room(struct memory_watch *watch);

/* The bytes of holes that the trial may fill. */
double watch_most_filled(struct memory_watch *watch);

/* Returns false, with the cause, once a trial that keeps so many bytes filled must stop. */
bool watch_allows(struct memory_watch *watch, double filled, char error[REASON_SIZE]);
