/* Steps that change how a service is started. The owner of its cgroup decides their kind:
 * a unit, a user's unit, a container, a pod, or a command that someone runs. A unit gets a drop-in
 * of the given name. */
#pragma once

#include "daemon/advice/steps.h"

/* Sets NAME=VALUE variables. The list ends with NULL. */
void advise_environment(struct steps *steps, const char *cgroup, const char *drop_in,
                        const char *action, const char *const *variables);

/* Starts it through a program of the host, such as "numactl --interleave=all". A unit gets
 * `settings` instead, unless that is NULL. Returns false, and adds nothing, for a container. */
bool advise_wrapper(struct steps *steps, const char *cgroup, const char *drop_in,
                    const char *action, const char *wrapper, const char *const *settings);

/* This program's own path, and those arguments. Free it. */
char *own_command(const char *arguments);

/* "restart db.service", "restart the container" and so on. Free it. */
char *restart_phrase(const char *cgroup);
