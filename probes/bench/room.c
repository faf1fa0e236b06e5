#include "probes/bench/room.h"

#include <numa.h>

static double find(const char *text, const char *prefix, const char *key)
{
    char name[64];
    uint64_t value;

    FORMAT(name, "%s%s", prefix, key);
    return find_count(text, name, &value) == 0 ? (double)value : NAN;
}

/* For nodes and old kernels, which have no MemAvailable. Half the file cache may be in use. */
static double estimate_available(const char *meminfo, const char *prefix)
{
    return find(meminfo, prefix, "MemFree") +
           (find(meminfo, prefix, "Active(file)") + find(meminfo, prefix, "Inactive(file)")) / 2;
}

static double allowed_nodes_room(struct root *root)
{
    bool confined = false;
    double sum = 0;

    if (numa_available() < 0)
        return INFINITY;
    for (int node = 0; node <= numa_max_node(); node++) {
        char prefix[24], *text;

        FORMAT(prefix, "Node %d ", node);
        if (root_read(root, ROOT_ONCE, &text, NODE_DIRECTORY "/node%d/meminfo", node) < 0)
            continue;
        if (numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node))
            sum += estimate_available(text, prefix);
        else
            confined |= find(text, prefix, "MemTotal") > 0;
    }
    return confined ? sum : INFINITY;
}

static double host_room(struct root *root)
{
    double available;
    char *text;

    if (root_read(root, ROOT_ONCE, &text, "proc/meminfo") < 0)
        return NAN;
    available = find(text, "", "MemAvailable");
    if (isnan(available))
        available = estimate_available(text, "");
    return isnan(available) ? NAN : fmin(available, allowed_nodes_room(root));
}

struct hierarchy {
    const char *marker, *mount, *usage, *idle_cache, *limits[2];
};

/* File cache grows to any limit. Its inactive part is room, as in MemAvailable. */
static double read_usage(struct root *root, const struct hierarchy *hierarchy, const char *path)
{
    uint64_t usage, cache = 0;
    char *text;

    if (root_read_count(root, ROOT_ONCE, &usage, "%s%s/%s", hierarchy->mount, path,
                        hierarchy->usage) < 0)
        return INFINITY;
    if (root_read(root, ROOT_ONCE, &text, "%s%s/memory.stat", hierarchy->mount, path) == 0)
        find_count(text, hierarchy->idle_cache, &cache);
    return (double)(usage - MIN(usage, cache));
}

/* "max" is no number, and so no limit. */
static double hierarchy_room(struct root *root, const struct hierarchy *hierarchy)
{
    char path[ROOT_PATH_SIZE / 2], *text, *cut;
    double room = INFINITY;

    if (root_read(root, ROOT_ONCE, &text, "proc/self/cgroup") < 0 ||
        !(text = strstr(text, hierarchy->marker)))
        return room;
    text = strchr(text, '/');
    FORMAT(path, "%.*s", (int)strcspn(text, "\n"), text);
    do {
        for (size_t i = 0; i < LENGTH(hierarchy->limits) && hierarchy->limits[i]; i++) {
            uint64_t limit;

            if (root_read_count(root, ROOT_ONCE, &limit, "%s%s/%s", hierarchy->mount, path,
                                hierarchy->limits[i]) == 0)
                room = fmin(room, fmax(0, (double)limit - read_usage(root, hierarchy, path)));
        }
        cut = strrchr(path, '/');
        if (cut)
            *cut = '\0';
    } while (cut);
    return room;
}

struct room room_read(struct root *root)
{
    static const struct hierarchy v2 = {
        "0::/", "sys/fs/cgroup", "memory.current", "inactive_file", { "memory.max", "memory.high" }
    };
    static const struct hierarchy v1 = { ":memory:/",
                                         "sys/fs/cgroup/memory",
                                         "memory.usage_in_bytes",
                                         "total_inactive_file",
                                         { "memory.limit_in_bytes" } };

    return (struct room){ host_room(root),
                          fmin(hierarchy_room(root, &v2), hierarchy_room(root, &v1)) };
}
