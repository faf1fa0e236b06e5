/* Who starts the processes of a cgroup, and so where their settings are changed. */
#pragma once

#include "lib/base.h"

enum owner_kind {
    OWNER_NONE, /* a login session, the root, or a cgroup made by hand */
    OWNER_UNIT,
    OWNER_USER_UNIT,
    OWNER_CONTAINER,
    OWNER_POD,
    OWNER_MACHINE /* a virtual machine, or a container that boots a system */
};

struct cgroup_owner {
    enum owner_kind kind;
    char name[256];       /* the unit, the container's ID or the machine's name */
    char inner_unit[256]; /* a unit of the systemd inside a container or machine, or empty */
    char pod_uid[40];
    char uid[16];       /* of a user unit */
    const char *engine; /* "docker" or "podman", or NULL if the path does not tell */
    size_t length;      /* of the start of the path that is the service's own cgroup */
};

/* A path that is NULL has no owner. */
struct cgroup_owner cgroup_owner(const char *path);
