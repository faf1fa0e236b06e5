/* The names of Kubernetes's pods and containers, without its API. The kubelet keeps a directory of
 * links to the containers' logs, and the links alone tell the names. No log is opened.
 *
 * A cgroup's path is named in every output, so the process has one table of these names. */
#pragma once

#include "lib/text.h"

#define POD_UID_SIZE 40
#define CONTAINER_ID_SIZE 72

/* They hold only what Kubernetes allows in a name: letters, digits, "-" and ".". */
struct pod_names {
    char namespace[64], pod[254], container[64];
};

bool pod_names_are_valid(const struct pod_names *names);

struct pod_container {
    char id[CONTAINER_ID_SIZE], pod_uid[POD_UID_SIZE];
    struct pod_names names;
};

/* `link` is "POD_NAMESPACE_CONTAINER-ID.log", and `target` is
 * ".../NAMESPACE_POD_UID/CONTAINER/0.log".
 */
bool pod_link_parse(const char *link, const char *target, struct pod_container *container);

/* Appends a struct pod_container for each link. Returns a negative errno. It can block. */
int pods_list(const char *directory, struct text *containers);

/* Adds them to the table. It keeps the latest few thousand, so a pod that has gone keeps its name.
 */
void pods_remember(const struct pod_container *containers, size_t count);

/* Both of those. A host that is no node has no such directory. */
void pods_load(const char *directory);

/* All empty if the pod is not known, and without the container if that is not, as a pause container
 * never is. Either argument may be empty. */
struct pod_names pod_names_of(const char *pod_uid, const char *container_id);

/* What owns a pod, going by how controllers name theirs: "cart-7d9c8b6f54-x2k4q" is of the
 * deployment "cart". `kind` is NULL, and the name is the pod's, if it has no such ending. */
struct workload {
    const char *kind;
    char name[254];
};
struct workload pod_workload(const char *pod);
