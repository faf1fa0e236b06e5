/* What a cgroup's path says about it, as systemd, libvirt, LXC, the kubelet and container runtimes
 * name their cgroups. */
#pragma once

#include "probes/metrics/snapshot.h"

#define CGROUP_NAME_SIZE 256
#define POD_UID_SIZE 40
#define CONTAINER_ID_SIZE 72
#define SHORT_CONTAINER_ID 12 /* so many digits of an ID do container engines show */

enum owner_kind {
    OWNER_NONE, /* a login session, the root, or a cgroup made by hand */
    OWNER_UNIT,
    OWNER_USER_UNIT,
    OWNER_CONTAINER,
    OWNER_POD,
    OWNER_MACHINE /* a virtual machine, or a container that boots a system */
};

/* Who starts the processes of a cgroup, and so where their settings are changed. That is the
 * outermost container or machine, since the units in it are not the host's, or else a service. */
struct cgroup_owner {
    enum owner_kind kind;
    char name[CGROUP_NAME_SIZE];       /* the unit, the container's ID or the machine's name */
    char inner_unit[CGROUP_NAME_SIZE]; /* of the systemd inside a container or machine, or empty */
    char pod_uid[POD_UID_SIZE];
    char uid[16];       /* of a user unit */
    const char *engine; /* "docker" or "podman", or NULL if the path does not tell */
    size_t length;      /* of the start of the path that is the service's own cgroup */
};

/* The names are the innermost of their kind, so the unit is a service and not the slice that it is
 * in. A name that the path does not hold is empty. */
struct cgroup_identity {
    char unit[CGROUP_NAME_SIZE], machine[CGROUP_NAME_SIZE];
    char pod_uid[POD_UID_SIZE], container_id[CONTAINER_ID_SIZE];
    struct cgroup_owner owner;
};

/* A path that is NULL has no names and no owner. */
struct cgroup_identity cgroup_identify(const char *path);

static inline struct cgroup_owner cgroup_owner(const char *path)
{
    return cgroup_identify(path).owner;
}

/* Whether its processes have mounts and programs of their own, apart from the host's. */
static inline bool owner_is_isolated(enum owner_kind kind)
{
    return kind == OWNER_CONTAINER || kind == OWNER_POD || kind == OWNER_MACHINE;
}

/* Adds the names as M_CGROUP_INFO. */
void cgroup_add_info(const char *path, struct snapshot *snapshot);
