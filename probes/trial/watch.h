/* What a trial must not cause: a shortage of memory, in the service's cgroups or on the host. */
#pragma once

#include "probes/trial/plan.h"

/* Zero it first. */
struct memory_watch {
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

/* Fails, with the cause, if the plan's memory would not fit, or memory is short already. */
bool watch_admit(struct memory_watch *watch, struct root *root, const struct trial_plan *plan,
                 char error[REASON_SIZE]);
void watch_free(struct memory_watch *watch);

/* The bytes that are available at the tightest place, which `where` names. */
double watch_room(struct memory_watch *watch, const char **where);

/* Returns false, with the cause, once the trial must stop. */
bool watch_allows(struct memory_watch *watch, char error[REASON_SIZE]);
