#include "probes/cgroup/match.h"

#include <fnmatch.h>

#include "probes/cgroup/cgroup.h"
#include "probes/cgroup/identity.h"

/* Fewer digits of a container's ID would too often be a word, or the start of another ID. */
#define SHORTEST_ID 4

/* A backslash is not an escape, because systemd's names contain it. */
static bool matches(const char *name, const char *pattern, int flags)
{
    return *name && (streq(name, pattern) || fnmatch(pattern, name, flags | FNM_NOESCAPE) == 0);
}

static const char *skip_mount(const char *pattern)
{
    static const char *const mounts[] = { "/sys/fs/cgroup/memory/", "/sys/fs/cgroup/unified/",
                                          "/sys/fs/cgroup/" };

    for (size_t i = 0; i < LENGTH(mounts); i++)
        if (skip_prefix(pattern, mounts[i]))
            return pattern + strlen(mounts[i]) - strlen("/");
    return pattern;
}

static bool matches_path(const char *path, const char *given, int flags)
{
    char pattern[CGROUP_PATH_SIZE];

    given = skip_mount(given);
    while (skip_prefix(given, "//"))
        given++;
    FORMAT(pattern, "%s", given);
    for (size_t length = strlen(pattern); length > 1 && pattern[length - 1] == '/';)
        pattern[--length] = '\0';
    if (*pattern == '/' || streq(path, "/"))
        return matches(path, pattern, flags);
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (matches(slash + 1, pattern, flags))
            return true;
    return false;
}

/* "POD", "NAMESPACE/POD" or "NAMESPACE/POD/CONTAINER". */
static bool matches_pod(const struct cgroup_identity *last, const char *pattern)
{
    const struct pod_names *names = &last->kubernetes;
    char whole[sizeof *names + 2];

    if (!*names->pod)
        return false;
    FORMAT(whole, "%s/%s%s%s", names->namespace, names->pod, *names->container ? "/" : "",
           names->container);
    return matches(whole, pattern, FNM_PATHNAME) ||
           (!*names->container && matches(names->pod, pattern, 0));
}

/* Only the last directory counts, so that a name does not also mean each cgroup below its own. */
static bool matches_name(const char *path, const char *pattern)
{
    struct cgroup_identity last = cgroup_identify(strrchr(path, '/'));
    char service[CGROUP_PATH_SIZE];

    FORMAT(service, "%s.service", pattern);
    return matches(last.unit, pattern, 0) || matches(last.unit, service, 0) ||
           matches(last.machine, pattern, 0) || matches(last.pod_uid, pattern, 0) ||
           matches(last.container_id, pattern, 0) || matches_pod(&last, pattern) ||
           (strlen(pattern) >= SHORTEST_ID && skip_prefix(last.container_id, pattern));
}

bool cgroup_is_named(const char *path, const char *pattern)
{
    return matches_path(path, pattern, FNM_PATHNAME) || matches_name(path, pattern);
}

size_t cgroup_named_ancestor(const char *path, const char *pattern)
{
    char ancestor[CGROUP_PATH_SIZE];

    if (*path != '/')
        return 0;
    for (size_t length = strlen("/");; length += 1 + strcspn(path + length + 1, "/")) {
        FORMAT(ancestor, "%.*s", (int)length, path);
        if (matches_path(ancestor, pattern, 0) || matches_name(ancestor, pattern))
            return length;
        if (!path[length])
            return 0;
    }
}
