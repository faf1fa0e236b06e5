/* Which processes are benchmark rounds of a thpmon daemon. Their buffers belong to no service.
 *
 * Any process can take a name, so a round must also have what no other user can give it: the cgroup
 * of the system's thpmon.service, or the user ID of root or of the reader. Root in a container
 * counts only in the reader's own. */
#pragma once

#include "probes/process/process.h"
#include "probes/process/round_name.h"

bool process_is_round(struct root *root, const struct process *process);

/* Replaces the list with the running rounds. That reads one small file of every process, unless
 * only the children of our own parent are wanted. It needs no privilege. */
void rounds_find(struct root *root, bool only_siblings, struct process_list *rounds);

/* Whether a process with that name, which has ended, was a round in that cgroup. */
bool was_round(struct root *root, const char *comm, const char *cgroup);
