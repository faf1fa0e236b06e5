/* The processes that a person means by a PID (that process alone), a systemd unit, a cgroup path,
 * a container ID or a process name. */
#pragma once

#include "probes/services/groups.h"

/* Fills an empty group, which borrows from `groups`. If nothing matches, or more than one service,
 * it returns false, and `problem` gets that and the candidates as cleaned lines. */
bool target_find(const struct process_groups *groups, const char *target,
                 struct process_group *found, struct text *problem);
