/* The kernel writes the paths in /proc/PID/cgroup from the root of the reader's cgroup namespace.
 * A container that is given the host's tree thus reads "/../../system.slice/db.service". */
#pragma once

#include "probes/cgroup/cgroup.h"

/* Takes the text of such a file, and gives the cgroup's path in the root's tree: that of v1's
 * memory controller if there is one, and otherwise that of v2. It is empty if the text has neither.
 * A cgroup outside the tree keeps its "/..". The text may be the root's own content. */
void cgroup_resolve(struct root *root, char *text, char path[CGROUP_PATH_SIZE]);
