/* Steps that change how a service is started. The owner of its cgroup decides their kind:
 * a unit, a user's unit, a container, a pod, or a command that someone runs. */
#pragma once

#include "daemon/advice/drop_in.h"
#include "daemon/advice/steps.h"

/* The service that a step is for. */
struct startup_target {
    const char *cgroup;                /* may be NULL */
    const char *program;               /* its comm; may be NULL */
    const struct switch_state *state;  /* NULL if no scan has read it */
    const struct service_setup *setup; /* NULL unless a command has read it */
};

/* Sets the variables, or disables THPs. A value that a variable has is kept: where that is not at
 * hand, the step names thpmon plan. `action` starts the step's sentence. */
void advise_startup(struct steps *steps, const struct startup_target *target,
                    const struct startup_change *startup, const char *action);

/* Starts it through a program of the host, such as "numactl --interleave=all". A unit gets a
 * drop-in of that name with `settings` instead. Returns false, and adds nothing, for a container.
 */
bool advise_wrapper(struct steps *steps, const char *cgroup, const char *name, const char *action,
                    const char *wrapper, const char *const *settings);

/* Appends a TARGET for a command line. */
void put_target(struct text *command, const char *cgroup, const char *program);

/* "deployment/cart", or "WORKLOAD" if the pod's name does not tell. */
struct cgroup_title kubectl_workload(const struct pod_names *names);

/* "restart db.service", "restart the container" and so on. Free it. */
char *restart_phrase(const char *cgroup);

/* A warning for each of the change's variables that has a value in the pod. `setup` may be NULL. */
void advise_on_copied_pod_values(struct steps *steps, const struct service_setup *setup,
                                 const struct startup_change *startup);
