#include "probes/trial/watch.h"

#include "probes/host/pressure.h"
#include "probes/process/room.h"

#define PRESSURE_AT_START 0.05 /* over the last 10 s */
#define PRESSURE_LIMIT 0.1     /* over a window */
#define WINDOW 1.0             /* seconds */
#define LEAST_RESERVE (8 * MIB)

/* Holes may take this share of the tightest room. The rest is for the service's own bursts. */
#define FILLED_SHARE 0.1

static struct pressure read_pressure(const struct memory_watch *watch, const char *cgroup)
{
    struct pressure pressure;
    char *text;
    int r = cgroup ? root_read(watch->root, ROOT_ONCE, &text, "%s%s/memory.pressure",
                               watch->tree.mount, cgroup)
                   : root_read(watch->root, ROOT_KEEP_OPEN, &text, "proc/pressure/memory");

    return r == 0 && parse_pressure(text, "some", &pressure) == 0 ? pressure
                                                                  : (struct pressure){ NAN, NAN };
}

static void add_cgroup(struct memory_watch *watch, pid_t pid)
{
    struct watched_cgroup found = { .waited = NAN };
    char own[CGROUP_PATH_SIZE], directory[ROOT_PATH_SIZE];

    process_read_cgroup(watch->root, pid, found.path);
    for (size_t i = 0; i < watch->cgroup_count; i++)
        if (streq(watch->cgroup[i].path, found.path))
            return;
    process_read_cgroup(watch->root, PROCESS_SELF, own);
    found.holds_us = cgroup_contains(found.path, own);
    FORMAT(directory, "%s%s", watch->tree.mount, found.path);
    watch->is_blind |=
        !*found.path || cgroup_contains("/..", found.path) || !root_has(watch->root, directory);
    *APPEND(watch->cgroup, watch->cgroup_count) = found;
}

struct tightest_room watch_room(struct memory_watch *watch)
{
    struct tightest_room room = { room_of_host(watch->root).available, { "the host" } };
    const struct frames *frames = &watch->plan->reader.frames;
    bool has_several_nodes = frames->zone[0].node != frames->zone[frames->zone_count - 1].node;

    /* A collapse takes its huge page from the block's own node, whatever is free elsewhere. */
    for (int node = 0; has_several_nodes && node < MAX_NODES; node++) {
        double left = watch->plan->has_node[node] ? room_of_node(watch->root, node).available : NAN;

        if (left < room.bytes) {
            room.bytes = left;
            FORMAT(room.where.text, "node %d", node);
        }
    }
    for (size_t i = 0; i < watch->cgroup_count; i++) {
        double left = room_of_cgroup(watch->root, watch->cgroup[i].path).available;

        if (left < room.bytes)
            room = (struct tightest_room){ left, { "its cgroup" } };
    }
    return room;
}

double watch_most_filled(struct memory_watch *watch)
{
    double room = watch_room(watch).bytes;

    for (size_t i = 0; i < watch->cgroup_count; i++)
        room = fmin(room, room_above_peak(watch->root, watch->cgroup[i].path));
    return fmin(FILLED_SHARE * room,
                watch->is_blind ? LASTING_SHARE * watch->plan->memory : INFINITY);
}

/* A collapse holds the old pages and the new one at once, also when the service is at its peak. */
static bool check_peak(const struct memory_watch *watch, const char *cgroup, char *error)
{
    double room =
        room_above_peak(watch->root, cgroup) + room_of_cgroup(watch->root, cgroup).inactive_file;

    return room >= 2 * (double)watch->plan->host.thp_size ||
           set_error(error,
                     "its cgroup has been within %s of its limit, and a collapse at such a time "
                     "could get it killed",
                     show_bytes(room).text);
}

static bool check_recent_pressure(const struct memory_watch *watch, const char *cgroup, char *error)
{
    double ratio = read_pressure(watch, cgroup).recent_ratio;

    return !(ratio > PRESSURE_AT_START) ||
           set_error(error, "memory pressure %s is %.1f%%, above %.0f%%",
                     cgroup ? "in its cgroup" : "on the host", 100 * ratio,
                     100 * PRESSURE_AT_START);
}

bool watch_admit(struct memory_watch *watch, const struct trial_plan *plan, char error[REASON_SIZE])
{
    bool has_cgroups = cgroup_tree_find(&watch->tree, plan->root) == 0;
    struct tightest_room room;

    watch->plan = plan;
    watch->root = plan->root;
    watch->is_blind = !has_cgroups;
    watch->since = watch->waited = watch->swapped = NAN;
    watch->reserve = (double)MAX(LEAST_RESERVE, 2 * plan->host.thp_size);
    for (size_t i = 0; has_cgroups && i < plan->member_count; i++)
        if (plan->member[i].has_blocks)
            add_cgroup(watch, plan->member[i].process.pid);
    room = watch_room(watch);
    if (isnan(room.bytes))
        return set_error(error, "cannot tell how much memory is available: %s", plan->root->error);

    /* Twice what it must keep, so that the service's ordinary growth does not stop it. */
    if (room.bytes < 2 * watch->reserve)
        return set_error(error, "it needs %s to spare, and %s has %s available",
                         show_bytes(2 * watch->reserve).text, room.where.text,
                         show_bytes(room.bytes).text);
    for (size_t i = 0; i < watch->cgroup_count; i++)
        if (!check_peak(watch, watch->cgroup[i].path, error) ||
            !check_recent_pressure(watch, watch->cgroup[i].path, error))
            return false;
    return check_recent_pressure(watch, NULL, error);
}

/* The share of the window for which tasks waited. Compacting for a collapse counts as waiting too,
 * but holds up only thpmon. */
static double waiting_ratio(const struct memory_watch *watch, const char *cgroup, double *waited,
                            double own)
{
    double before = *waited;

    *waited = read_pressure(watch, cgroup).seconds;
    return (*waited - before - own) / (monotonic() - watch->since);
}

static bool check_pressure(struct memory_watch *watch, char *error)
{
    double host = waiting_ratio(watch, NULL, &watch->waited, watch->own), service = NAN;
    double swapped = watch->swapped;
    uint64_t pages;

    for (size_t i = 0; i < watch->cgroup_count; i++) {
        struct watched_cgroup *cgroup = &watch->cgroup[i];

        service = fmax(service, waiting_ratio(watch, cgroup->path, &cgroup->waited,
                                              cgroup->holds_us ? watch->own : 0));
    }
    watch->since = monotonic();
    watch->own = 0;
    if (fmax(host, service) > PRESSURE_LIMIT)
        return set_error(error, "memory pressure %s rose to %.0f%%",
                         service > PRESSURE_LIMIT ? "in its cgroup" : "on the host",
                         100 * (service > PRESSURE_LIMIT ? service : host));
    if (isnan(watch->waited) && root_find_count(watch->root, "proc/vmstat", "pswpout", &pages) == 0)
        watch->swapped = (double)pages;
    return !(watch->swapped > swapped) || set_error(error, "memory pressure: the host is swapping");
}

bool watch_allows(struct memory_watch *watch, double filled, char error[REASON_SIZE])
{
    struct tightest_room room = watch_room(watch);

    /* The room may halve before what we have filled is too large a part of it. */
    if (room.bytes < watch->reserve || filled > 2 * FILLED_SHARE * (room.bytes + filled))
        return set_error(error, "memory ran short: %s had only %s available", room.where.text,
                         show_bytes(room.bytes).text);
    return monotonic() - watch->since < WINDOW || check_pressure(watch, error);
}

void watch_free(struct memory_watch *watch)
{
    free(watch->cgroup);
}
