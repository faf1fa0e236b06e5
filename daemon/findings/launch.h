/* Steps that change how a service is started. The owner of the finding's cgroup decides their kind:
 * a unit, a user's unit, a container, a pod, or a command that someone runs. */
#pragma once

#include "daemon/findings/report.h"

/* Sets NAME=VALUE variables. The list ends with NULL. */
void advise_environment(struct finding *finding, const char *action, const char *const *variables);

/* Starts it through a program of the host, such as "numactl --interleave=all". A unit gets
 * `settings` instead, unless that is NULL. Returns false, and adds nothing, for a container. */
bool advise_wrapper(struct finding *finding, const char *action, const char *wrapper,
                    const char *const *settings);

/* This program's own path, and those arguments. Free it. */
char *own_command(const char *arguments);

/* "restart db.service", "restart the container" and so on. Free it. */
char *restart_phrase(const struct finding *finding);
