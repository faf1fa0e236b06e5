/* Names in cgroup paths, as systemd, libvirt, LXC, the kubelet and container runtimes make them. */
#pragma once

#include "probes/metrics/snapshot.h"

/* A name that the path does not hold is empty. */
struct cgroup_names {
    char unit[256], pod_uid[40], container_id[72], machine[256];
};
void cgroup_names(const char *path, struct cgroup_names *names);

/* Adds those names as M_CGROUP_INFO. */
void cgroup_add_info(const char *path, struct snapshot *snapshot);
