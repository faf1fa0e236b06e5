/* Which cgroups an operator means by a TARGET, a mute or --cgroup.include.
 *
 * A pattern is a path, with or without the mount before it. Without a leading slash it may start at
 * any directory. It may also be a service without ".service", a machine, a pod's UID, a pod as
 * POD, NAMESPACE/POD or NAMESPACE/POD/CONTAINER, or the start of a container's ID. All but the last
 * may hold * and ?. */
#pragma once

#include "lib/base.h"

/* Whether the pattern means this very cgroup. A * stays within one directory's name. */
bool cgroup_is_named(const char *path, const char *pattern);

/* The length of the shortest start of the path that the pattern means: the cgroup itself, or one
 * above it. 0 if there is none. Since all below a match is meant too, a * may span directories. */
size_t cgroup_named_ancestor(const char *path, const char *pattern);
