/* Has a child read the cgroups and processes on a timer, into the daemon's sources. */
#include "daemon/serve/daemon.h"
#include "lib/child.h"

#define SCAN_DEADLINE 120

struct cgroup_watch {
    struct timer timer;
    struct child child;
    double finished; /* seconds since 1970; NAN unless the last scan succeeded */
    bool outdated;   /* the running scan has the settings from before a reload */
};

static void scan(void *data);

static bool is_scanned(const struct daemon *daemon, enum source_id id)
{
    return source_table[id].place == OFF_LOOP && source_is_enabled(&daemon->sources, id);
}

static void on_message(void *data, const cJSON *message)
{
    struct daemon *daemon = data;

    if (!daemon->cgroups->outdated)
        source_receive(&daemon->sources, message);
}

static void on_end(void *data, enum child_end end, const char *how)
{
    struct daemon *daemon = data;
    struct cgroup_watch *watch = daemon->cgroups;
    char cause[REASON_SIZE];

    if (watch->outdated) {
        watch->outdated = false;
        return scan(daemon);
    }
    watch->finished = end == CHILD_DONE ? floor(wall_clock()) : NAN;
    FORMAT(cause, "the scan of cgroups failed: %s", how);
    for (enum source_id id = 0; end != CHILD_DONE && id < SOURCE_COUNT; id++)
        if (is_scanned(daemon, id))
            source_fail(&daemon->sources, id, cause);
    timer_set(&watch->timer, daemon->loop, daemon->settings->cgroup_interval, scan, daemon);
}

static void scan(void *data)
{
    CLEANUP(list_free) struct list arguments = { 0 };
    CLEANUP(text_free) struct text flags = { 0 };
    struct daemon *daemon = data;
    const struct cgroup_scan *previous = &daemon->sources.facts.cgroups;
    bool wanted = false;
    int r;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        wanted |= is_scanned(daemon, id);
    if (!wanted) {
        daemon->cgroups->finished = NAN;
        return;
    }
    list_add(&arguments, "scan");
    settings_flags(daemon->settings, SCAN, &flags, &arguments);
    for (size_t i = 0; i < previous->count; i++)
        list_add(&arguments, previous->cgroup[i].path);
    r = child_start(&daemon->cgroups->child, daemon->loop, arguments.item, SCAN_DEADLINE);
    if (r < 0)
        on_end(daemon, CHILD_FAILED, strerror(-r));
}

static int start(struct daemon *daemon)
{
    daemon->cgroups = check_alloc(malloc(sizeof *daemon->cgroups));
    *daemon->cgroups =
        (struct cgroup_watch){ .child = { daemon, on_message, on_end }, .finished = NAN };
    scan(daemon);
    return 0;
}

static void collect(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    (void)scraper;
    snapshot_whole(snapshot, M_SCAN_TIME, NULL, daemon->cgroups->finished);
}

static void reload(struct daemon *daemon)
{
    struct cgroup_watch *watch = daemon->cgroups;

    timer_cancel(&watch->timer);
    watch->outdated = watch->child.pid != 0;
    if (watch->outdated)
        child_kill(&watch->child);
    else
        scan(daemon);
}

static void stop(struct daemon *daemon)
{
    child_stop(&daemon->cgroups->child);
    timer_cancel(&daemon->cgroups->timer);
    free(daemon->cgroups);
}

const struct part cgroups_part = {
    .start = start, .collect = collect, .reload = reload, .stop = stop
};
