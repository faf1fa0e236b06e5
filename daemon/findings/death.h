/* An OOM kill: what is known of it, and what caused it. */
#pragma once

#include "daemon/findings/rule.h"

/* The latest of the deaths in one cgroup, or on the host. */
struct death {
    double kills, seconds;
    const char *path;             /* the cgroup that counts them, or NULL */
    const char *comm, *cgroup;    /* of the victim, or NULL */
    char scope[CGROUP_PATH_SIZE]; /* the cgroup whose limit was hit, or empty */
    bool was_round, of_host;
    const char *nodes; /* that ran out, if the victim was bound to some; or NULL */
    bool by_cpuset;
    double limit; /* of the scope; the size of the host or of those nodes */

    struct memory_account account;
    bool huge_is_exact; /* otherwise account.huge is the most that it can have had */
    double collapsed;   /* what collapses added to it shortly before */
};

/* Sets the finding: `what` says who died, and this adds why, with the remedy for that cause. */
void explain_death(const struct rule_input *input, struct finding *finding, const char *what,
                   const struct death *death);
