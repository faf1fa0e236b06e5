#include "probes/cgroup/pods.h"

#include <dirent.h>

#define MOST_REMEMBERED 2000

/* What Kubernetes makes its random endings of. */
#define ENDING_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789.-"

static struct {
    struct pod_container *container; /* the oldest first */
    size_t count;
} table;

static bool is_name(const char *name)
{
    return !name[strspn(name, NAME_LETTERS)];
}

bool pod_names_are_valid(const struct pod_names *names)
{
    return is_name(names->namespace) && is_name(names->pod) && is_name(names->container);
}

bool pod_link_parse(const char *link, const char *target, struct pod_container *container)
{
    struct pod_names *names = &container->names;
    char rest[sizeof names->container + CONTAINER_ID_SIZE + 8], directory[400], *id;
    const char *uid;
    int length = 0;

    *container = (struct pod_container){ 0 };
    if (sscanf(link, "%253[" NAME_LETTERS "]_%63[" NAME_LETTERS "]_%140[" NAME_LETTERS "]%n",
               names->pod, names->namespace, rest, &length) != 3 ||
        link[length] || !(id = strrchr(rest, '-')) || id == rest ||
        (size_t)(id - rest) >= sizeof names->container ||
        !streq(id + 1 + strspn(id + 1, "0123456789abcdef"), ".log"))
        return false;
    FORMAT(names->container, "%.*s", (int)(id - rest), rest);
    FORMAT(container->id, "%.*s", (int)strcspn(id + 1, "."), id + 1);
    FORMAT(directory, "/%s_%s_", names->namespace, names->pod);
    if ((uid = strstr(target, directory)))
        sscanf(uid + strlen(directory), "%39[0123456789abcdef-]", container->pod_uid);
    return *container->id;
}

int pods_list(const char *directory, struct text *containers)
{
    DIR *links = opendir(directory);

    if (!links)
        return -errno;
    for (const struct dirent *entry;
         containers->length < MOST_REMEMBERED * sizeof(struct pod_container) &&
         (entry = readdir(links));) {
        struct pod_container container;
        char target[PATH_MAX] = "";

        if (readlinkat(dirfd(links), entry->d_name, target, sizeof target - 1) > 0 &&
            pod_link_parse(entry->d_name, target, &container))
            text_add(containers, (const char *)&container, sizeof container);
    }
    closedir(links);
    return 0;
}

static void forget(size_t index)
{
    memmove(&table.container[index], &table.container[index + 1],
            (--table.count - index) * sizeof *table.container);
}

void pods_remember(const struct pod_container *containers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t old = 0; old < table.count; old++)
            if (streq(table.container[old].id, containers[i].id))
                forget(old);
        if (table.count == MOST_REMEMBERED)
            forget(0);
        *APPEND(table.container, table.count) = containers[i];
    }
}

void pods_load(const char *directory)
{
    CLEANUP(text_free) struct text containers = { 0 };

    if (directory)
        pods_list(directory, &containers);
    pods_remember((const struct pod_container *)containers.data,
                  containers.length / sizeof(struct pod_container));
}

struct pod_names pod_names_of(const char *pod_uid, const char *container_id)
{
    struct pod_names names = { 0 };

    for (size_t i = 0; i < table.count && (*pod_uid || *container_id); i++) {
        const struct pod_container *known = &table.container[i];

        if (streq(known->id, container_id))
            return known->names;
        if (*pod_uid && streq(known->pod_uid, pod_uid)) {
            names = known->names;
            *names.container = '\0';
        }
    }
    return names;
}

/* Cuts a last part "-XXXXX" off the name, if it has between so many of these letters. */
static bool cut_ending(char *name, const char *letters, size_t fewest, size_t most)
{
    char *dash = strrchr(name, '-');
    const size_t length = dash ? strspn(dash + 1, letters) : 0;

    if (!dash || dash == name || dash[1 + length] || length < fewest || length > most)
        return false;
    *dash = '\0';
    return true;
}

struct workload pod_workload(const char *pod)
{
    struct workload workload = { NULL };

    FORMAT(workload.name, "%s", pod);
    if (cut_ending(workload.name, ENDING_LETTERS, 5, 5)) {
        workload.kind = "daemonset";
        if (cut_ending(workload.name, "0123456789", 8, 8)) /* the minute of its schedule */
            workload.kind = "cronjob";
        else if (cut_ending(workload.name, ENDING_LETTERS, 6, 10))
            workload.kind = "deployment";
    } else if (cut_ending(workload.name, "0123456789", 1, 4)) {
        workload.kind = "statefulset";
    }
    return workload;
}
