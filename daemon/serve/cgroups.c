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
        if (source_table[id].place == OFF_LOOP && source_is_enabled(&daemon->sources, id))
            source_fail(&daemon->sources, id, cause);
    timer_set(&watch->timer, daemon->loop, daemon->settings->cgroup_interval, scan, daemon);
}

/* Appends one argument, with its NUL. */
static void add_argument(struct text *words, const char *flag, const char *value)
{
    text_put(words, flag);
    text_add(words, value, strlen(value) + 1);
}

static void add_arguments(const struct daemon *daemon, struct text *words)
{
    const struct cgroup_scan *previous = &daemon->sources.facts.cgroups;
    const struct settings *settings = daemon->settings;

    add_argument(words, "scan", "");
    if (*settings->root) {
        add_argument(words, "--root=", settings->root);
    } else {
        add_argument(words, "--path.procfs=", settings->procfs);
        add_argument(words, "--path.sysfs=", settings->sysfs);
    }
    if (!settings->cgroups)
        add_argument(words, "--no-collector.cgroups", "");
    if (settings->cgroup_largest)
        add_argument(words, "--cgroup.largest=", show_count(settings->cgroup_largest).text);
    if (source_is_enabled(&daemon->sources, SOURCE_processes))
        add_argument(words, "--process.largest=", show_count(settings->process_largest).text);
    for (size_t i = 0; i < settings->cgroup_include.count; i++)
        add_argument(words, "--cgroup.include=", settings->cgroup_include.item[i]);
    for (size_t i = 0; i < previous->count; i++)
        add_argument(words, "", previous->cgroup[i].path);
}

static void scan(void *data)
{
    CLEANUP(list_free) struct list arguments = { 0 };
    CLEANUP(text_free) struct text words = { 0 };
    struct daemon *daemon = data;
    int r;

    if (!daemon->settings->cgroups && !source_is_enabled(&daemon->sources, SOURCE_processes)) {
        daemon->cgroups->finished = NAN;
        return;
    }
    add_arguments(daemon, &words);
    for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1)
        list_add(&arguments, words.data + at);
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
    if (daemon->cgroups)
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
    if (!daemon->cgroups)
        return;
    child_stop(&daemon->cgroups->child);
    timer_cancel(&daemon->cgroups->timer);
    free(daemon->cgroups);
    daemon->cgroups = NULL;
}

const struct part cgroups_part = {
    .start = start,
    .collect = collect,
    .reload = reload,
    .stop = stop,
};
