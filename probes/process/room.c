#include "probes/process/room.h"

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

static const struct headroom unknown = { NAN, NAN, NAN };

struct headroom room_of_host(struct root *root)
{
    struct headroom room = unknown;
    char *text;

    if (root_read(root, ROOT_ONCE, &text, "proc/meminfo") == 0)
        room = parse_meminfo(text, "");
    return isnan(room.available) ? unknown : tighter(room, unlimited);
}

struct headroom room_of_node(struct root *root, int node)
{
    char prefix[24], *text;

    FORMAT(prefix, "Node %d ", node);
    if (root_read(root, ROOT_ONCE, &text, NODE_DIRECTORY "/node%d/meminfo", node) < 0)
        return unknown;
    return parse_meminfo(text, prefix);
}

static struct headroom allowed_nodes_room(struct root *root)
{
    struct headroom sum = { 0 };
    bool is_confined = false;

    for (int node = 0; numa_available() >= 0 && node <= numa_max_node(); node++) {
        struct headroom room = room_of_node(root, node);

        if (isnan(room.available))
            continue;
        if (!numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node)) {
            is_confined |= room.available > 0;
            continue;
        }
        sum.available += room.available;
        sum.free += room.free;
        sum.inactive_file += room.inactive_file;
    }
    return is_confined ? sum : unlimited;
}

struct cgroup_room {
    struct headroom now;
    double above_peak;
};

/* File cache grows to any limit, so its inactive part counts as available. */
static struct cgroup_room read_limits(struct root *root, const char *cgroup_path)
{
    struct cgroup_room room = { { INFINITY, INFINITY, 0 }, INFINITY };
    char path[CGROUP_PATH_SIZE];
    struct cgroup_tree tree;
    struct cgroup cgroup;

    FORMAT(path, "%s", cgroup_path);
    if (!*path || cgroup_tree_find(&tree, root) < 0)
        return room;
    for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
        const char *level;
        double left, cache;

        *end = '\0';
        level = *path ? path : "/";
        cgroup_read(&tree, level, &cgroup);
        left = cgroup.limit - cgroup.usage;
        if (isnan(left))
            continue;
        cache = fmin(fmax(0, cgroup.inactive_file), cgroup.usage);
        room.now =
            tighter(room.now, (struct headroom){ fmax(0, left + cache), fmax(0, left), cache });
        room.above_peak =
            fmin(room.above_peak, fmax(0, cgroup.limit - cgroup_read_peak(&tree, level)));
    }
    return room;
}

struct headroom room_of_cgroup(struct root *root, const char *path)
{
    return read_limits(root, path).now;
}

double room_above_peak(struct root *root, const char *path)
{
    return read_limits(root, path).above_peak;
}

struct room room_read(struct root *root)
{
    struct headroom host = room_of_host(root);
    char path[CGROUP_PATH_SIZE];

    if (!isnan(host.available))
        host = tighter(host, allowed_nodes_room(root));
    process_read_cgroup(root, PROCESS_SELF, path);
    return (struct room){ host, room_of_cgroup(root, path) };
}
