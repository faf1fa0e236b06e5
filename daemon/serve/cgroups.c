#include "daemon/serve/cgroups.h"

#include "lib/child.h"
#include "lib/json.h"
#include "lib/log.h"
#include "probes/cgroup/cgroups.h"
#include "probes/process/processes.h"

#define SCAN_DEADLINE 120

struct cgroup_watch {
    struct daemon *daemon;
    struct timer timer;
    struct child child;
    struct snapshot latest, arriving;
    struct text causes, said; /* of the failures in this scan, and in the one before */
    bool outdated;            /* the running scan has the settings from before a reload */
};

static bool is_wanted(const struct settings *settings)
{
    return settings->cgroups || settings->process_largest;
}

static void add_health(struct sources *sources, struct snapshot *snapshot, const char *collector,
                       int result, double began)
{
    if (result < 0 && sources->on_change)
        sources->on_change(collector, sources->root->error);
    snapshot_count(snapshot, M_COLLECTOR_SUCCESS, LABELS(collector), result == 0);
    snapshot_real(snapshot, M_COLLECTOR_DURATION, LABELS(collector),
                  round((monotonic() - began) * 1e9) / 1e9);
}

void scan_holders(const struct settings *settings, struct sources *sources,
                  const char *const *previous, struct snapshot *snapshot)
{
    const struct cgroup_choice choice = { settings->cgroup_largest, settings->cgroup_include.item,
                                          previous };
    double began = monotonic();

    if (settings->cgroups)
        add_health(sources, snapshot, "cgroups", cgroups_collect(sources->root, &choice, snapshot),
                   began);
    began = monotonic();
    if (settings->process_largest)
        add_health(sources, snapshot, "processes",
                   processes_collect(sources->root, settings->process_largest, snapshot), began);
}

void collect_cgroups(const struct settings *settings, struct sources *sources,
                     struct snapshot *snapshot)
{
    scan_holders(settings, sources, NULL, snapshot);
}

/* The messages are described in daemon/cli/scan.c. */
static void on_message(void *data, const cJSON *message)
{
    struct cgroup_watch *watch = data;
    const char *labels[MAX_LABELS + 1] = { NULL }, *count = json_get_string(message, "count");
    double metric = json_get_real(message, "metric");
    const cJSON *label;
    size_t used = 0;

    if (!(metric >= 0 && metric < METRIC_COUNT)) {
        text_printf(&watch->causes, "%s%s", watch->causes.length ? "; " : "",
                    json_get_string(message, "failure"));
        return;
    }
    cJSON_ArrayForEach (label, cJSON_GetObjectItem(message, "labels"))
        if (used < MAX_LABELS)
            labels[used++] = cJSON_GetStringValue(label);
    if (*count)
        snapshot_count(&watch->arriving, (enum metric_id)metric, labels, strtoull(count, NULL, 10));
    else
        snapshot_real(&watch->arriving, (enum metric_id)metric, labels,
                      json_get_real(message, "real"));
}

static void scan(void *data);

static void on_end(void *data, enum child_end end, const char *how)
{
    struct cgroup_watch *watch = data;
    const struct settings *settings = watch->daemon->settings;

    if (watch->outdated) {
        watch->outdated = false;
        snapshot_free(&watch->arriving);
        text_free(&watch->causes);
        return scan(watch);
    }
    if (end == CHILD_DONE) {
        snapshot_count(&watch->arriving, M_SCAN_TIME, NULL, (uint64_t)wall_clock());
    } else {
        snapshot_free(&watch->arriving);
        if (settings->cgroups)
            snapshot_count(&watch->arriving, M_COLLECTOR_SUCCESS, LABELS("cgroups"), 0);
        if (settings->process_largest)
            snapshot_count(&watch->arriving, M_COLLECTOR_SUCCESS, LABELS("processes"), 0);
        watch->causes.length = 0;
        text_printf(&watch->causes, "the scan of cgroups failed: %s", how);
    }
    if (watch->causes.length && !streq(watch->causes.data, text_string(&watch->said)))
        log_message(LOG_WARNING, "%s", watch->causes.data);
    text_free(&watch->said);
    watch->said = watch->causes;
    watch->causes = (struct text){ 0 };
    snapshot_free(&watch->latest);
    watch->latest = watch->arriving;
    watch->arriving = (struct snapshot){ 0 };
    timer_set(&watch->timer, watch->daemon->loop, settings->cgroup_interval, scan, watch);
}

/* Appends one argument, with its NUL. */
static void add_argument(struct text *words, const char *flag, const char *value)
{
    text_put(words, flag);
    text_add(words, value, strlen(value) + 1);
}

static void describe_scan(const struct cgroup_watch *watch, struct text *words)
{
    const struct settings *settings = watch->daemon->settings;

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
    add_argument(words, "--process.largest=", show_count(settings->process_largest).text);
    for (size_t i = 0; i < settings->cgroup_include.count; i++)
        add_argument(words, "--cgroup.include=", settings->cgroup_include.item[i]);
    FOR_SAMPLES (info, &watch->latest, M_CGROUP_INFO)
        add_argument(words, "", sample_label(&watch->latest, info, 0));
}

static void scan(void *data)
{
    struct cgroup_watch *watch = data;
    CLEANUP(free_pointer) const char **arguments = NULL;
    CLEANUP(text_free) struct text words = { 0 };
    size_t count = 0;
    int r;

    describe_scan(watch, &words);
    for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1) {
        arguments = check_alloc(reallocarray(arguments, count + 2, sizeof *arguments));
        arguments[count++] = words.data + at;
        arguments[count] = NULL;
    }
    r = child_start(&watch->child, watch->daemon->loop, arguments, SCAN_DEADLINE);
    if (r < 0)
        on_end(watch, CHILD_FAILED, strerror(-r));
}

static int start(struct daemon *daemon)
{
    struct cgroup_watch *watch;

    if (!is_wanted(daemon->settings))
        return 0;
    watch = daemon->cgroups = check_alloc(calloc(1, sizeof *watch));
    watch->daemon = daemon;
    watch->child = (struct child){ .data = watch, .on_message = on_message, .on_end = on_end };
    scan(watch);
    return 0;
}

static void collect(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    (void)scraper;
    if (daemon->cgroups)
        snapshot_append(snapshot, &daemon->cgroups->latest);
}

static void reload(struct daemon *daemon)
{
    struct cgroup_watch *watch = daemon->cgroups;

    if (!watch)
        return;
    timer_cancel(&watch->timer);
    watch->outdated = watch->child.pid != 0;
    if (watch->outdated)
        child_kill(&watch->child);
    else
        scan(watch);
}

static void stop(struct daemon *daemon)
{
    struct cgroup_watch *watch = daemon->cgroups;

    if (!watch)
        return;
    child_stop(&watch->child);
    timer_cancel(&watch->timer);
    snapshot_free(&watch->latest);
    snapshot_free(&watch->arriving);
    text_free(&watch->causes);
    text_free(&watch->said);
    free(watch);
    daemon->cgroups = NULL;
}

const struct part cgroups_part = {
    .start = start,
    .collect = collect,
    .reload = reload,
    .stop = stop,
};
