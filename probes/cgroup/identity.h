/* What a cgroup's path says about it, as systemd, libvirt, LXC, the kubelet and container runtimes
 * name their cgroups. */
#pragma once

#include "lib/json.h"
#include "probes/cgroup/pods.h"
#include "probes/metrics/snapshot.h"

#define CGROUP_NAME_SIZE 256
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
    struct pod_names kubernetes; /* from the table of pods.h */
    struct cgroup_owner owner;
};

/* A path that is NULL has no names and no owner. */
struct cgroup_identity cgroup_identify(const char *path);

static inline struct cgroup_owner cgroup_owner(const char *path)
{
    return cgroup_identify(path).owner;
}

/* For a sentence: "NAMESPACE/POD/CONTAINER" or "NAMESPACE/POD" in a pod whose name is known, and
 * otherwise the path itself. */
struct cgroup_title {
    char text[1024];
};
struct cgroup_title cgroup_title(const char *path);

/* Whether its processes have mounts and programs of their own, apart from the host's. */
static inline bool owner_is_isolated(enum owner_kind kind)
{
    return kind == OWNER_CONTAINER || kind == OWNER_POD || kind == OWNER_MACHINE;
}

/* Adds `namespace`, `pod` and `container`, as far as the cgroup has those. */
void json_pod_names(cJSON *object, const char *path);

/* The reverse, for a stored record: its pod may be long gone. */
void recall_pod_names(const cJSON *object, const char *path);

/* What is the same for all replicas of a service, on any host: "NAMESPACE/WORKLOAD/CONTAINER", or
 * the unit. Without either it is `otherwise`. */
struct cgroup_title cgroup_workload(const char *path, const char *otherwise);

/* Adds the names as M_CGROUP_INFO and M_POD_INFO. */
void cgroup_add_info(const char *path, struct snapshot *snapshot);
