#include "probes/bench/room.h"

#include <numa.h>

#include "probes/process/process.h"

static const struct headroom unlimited = { INFINITY, INFINITY, INFINITY };

static double find_bytes(const char *meminfo, const char *prefix, const char *key)
{
    char name[64];

    FORMAT(name, "%s%s", prefix, key);
    return find_real(meminfo, name);
}

/* Takes the lower of each figure, and cuts the parts down to the whole. */
static struct headroom tighter(struct headroom a, struct headroom b)
{
    struct headroom room = { .available = fmin(a.available, b.available) };

    room.free = fmin(fmin(a.free, b.free), room.available);
    room.inactive_file =
        fmin(fmin(a.free + a.inactive_file, b.free + b.inactive_file), room.available);
    room.inactive_file = isinf(room.free) ? 0 : room.inactive_file - room.free;
    return room;
}

static struct headroom parse_meminfo(const char *text, const char *prefix)
{
    double inactive = find_bytes(text, prefix, "Inactive(file)");
    double cache = inactive + find_bytes(text, prefix, "Active(file)");
    struct headroom room = { find_bytes(text, prefix, "MemAvailable"),
                             fmax(0, find_bytes(text, prefix, "MemFree")), fmax(0, inactive) };

    /* Nodes and old kernels have no MemAvailable. Half the file cache may be in use.
     * Where it exists, it also shows how much of MemFree the kernel reclaims to keep free. */
    if (isnan(room.available))
        room.available = find_bytes(text, prefix, "MemFree") + cache / 2;
    else
        room.free = fmin(room.free, fmax(0, room.available - fmax(0, cache) -
                                                fmax(0, find_bytes(text, prefix, "SReclaimable"))));
    return room;
}

static struct headroom allowed_nodes_room(struct root *root)
{
    struct headroom sum = { 0 };
    bool confined = false;

    if (numa_available() < 0)
        return unlimited;
    for (int node = 0; node <= numa_max_node(); node++) {
        char prefix[24], *text;
        struct headroom room;

        FORMAT(prefix, "Node %d ", node);
        if (root_read(root, ROOT_ONCE, &text, NODE_DIRECTORY "/node%d/meminfo", node) < 0)
            continue;
        if (!numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node)) {
            confined |= find_bytes(text, prefix, "MemTotal") > 0;
            continue;
        }
        room = parse_meminfo(text, prefix);
        sum.available += room.available;
        sum.free += room.free;
        sum.inactive_file += room.inactive_file;
    }
    return confined ? sum : unlimited;
}

struct headroom room_of_host(struct root *root)
{
    struct headroom room = { NAN };
    char *text;

    if (root_read(root, ROOT_ONCE, &text, "proc/meminfo") == 0)
        room = parse_meminfo(text, "");
    return isnan(room.available) ? (struct headroom){ NAN, NAN, NAN }
                                 : tighter(room, allowed_nodes_room(root));
}

/* File cache grows to any limit, so its inactive part counts as available. */
struct headroom room_of_cgroup(struct root *root, const char *cgroup_path)
{
    struct headroom room = { INFINITY, INFINITY, 0 };
    char path[CGROUP_PATH_SIZE];
    struct cgroup_tree tree;
    struct cgroup cgroup;

    FORMAT(path, "%s", cgroup_path);
    if (!*path || cgroup_tree_find(&tree, root) < 0)
        return room;
    for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
        double left, cache;

        *end = '\0';
        cgroup_read(&tree, *path ? path : "/", &cgroup);
        left = cgroup.limit - cgroup.usage;
        cache = fmin(fmax(0, cgroup.inactive_file), cgroup.usage);
        if (!isnan(left))
            room = tighter(room, (struct headroom){ fmax(0, left + cache), fmax(0, left), cache });
    }
    return room;
}

struct room room_read(struct root *root)
{
    char path[CGROUP_PATH_SIZE];

    process_read_cgroup(root, PROCESS_SELF, path);
    return (struct room){ room_of_host(root), room_of_cgroup(root, path) };
}
