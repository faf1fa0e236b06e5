/* Has another process read the cgroups, processes and services on a timer, into the daemon's
 * sources. */
#include "daemon/serve/daemon.h"
#include "daemon/serve/judge.h"
#include "daemon/serve/scanner.h"
#include "lib/child.h"
#include "lib/log.h"

#define SCAN_DEADLINE 120

/* Services cost far more than cgroups. They are read with every so many scans. Once the host's
 * memory has moved by this much or its policy has changed, and while a warning holds, they are read
 * after fewer, or as soon as that takes no more than this share of a CPU. */
#define SCANS_PER_SERVICES 30
#define SCANS_AFTER_CHANGE 10
#define NOTABLE_BYTES (32.0 * MIB)
#define NOTABLE_SHARE 0.05
#define SERVICES_DUTY 0.001

#define SCANS_PER_CENSUS 5

struct cgroup_watch {
    struct timer timer;
    struct child child;
    double finished; /* seconds since 1970; NAN unless the last scan succeeded */
    bool outdated;   /* the running scan has the settings from before a reload */

    /* Of the last reading of the services. */
    unsigned scans_since_services;
    double services_time; /* 0 makes the next one due */
    struct host_memory memory;
    struct thp_policy policy;

    double started;       /* of the last scan, on the monotonic clock */
    struct vmstat vmstat; /* then */
    uint32_t running;     /* the sources of the running scan */
};

static void scan(void *data);

static bool is_scanned(const struct daemon *daemon, enum source_id id)
{
    return source_table[id].place != ON_LOOP && source_is_enabled(&daemon->sources, id);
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
        if (is_scanned(daemon, id) && watch->running & 1U << id)
            source_fail(&daemon->sources, id, cause);
    if (end != CHILD_DONE)
        watch->services_time = 0;
    timer_set(&watch->timer, daemon->loop, daemon->settings->cgroup_interval, scan, daemon);
}

static bool has_moved(double before, double now)
{
    return fabs(now - before) >= fmax(NOTABLE_BYTES, NOTABLE_SHARE * before);
}

static bool services_are_due(struct daemon *daemon)
{
    struct cgroup_watch *watch = daemon->cgroups;
    const struct host_memory *then = &watch->memory, *now = &daemon->sources.facts.memory;
    const struct thp_policy *policy = &daemon->sources.facts.thp;
    double cost = or_zero(daemon->sources.state[SOURCE_services].seconds);
    bool moved = has_moved(then->anon, now->anon) || has_moved(then->thp_anon, now->thp_anon) ||
                 has_moved(then->shmem, now->shmem) || has_moved(then->thp_shmem, now->thp_shmem) ||
                 has_moved(then->default_pool.free * then->default_pool.page_size,
                           now->default_pool.free * now->default_pool.page_size);

    moved |= !streq(watch->policy.enabled, policy->enabled) ||
             !streq(watch->policy.shmem, policy->shmem) || judge_warns(daemon);
    if (watch->services_time > 0 &&
        ++watch->scans_since_services < (moved ? SCANS_AFTER_CHANGE : SCANS_PER_SERVICES) &&
        !(moved && monotonic() - watch->services_time >= cost / SERVICES_DUTY))
        return false;
    watch->policy = *policy;
    watch->scans_since_services = 0;
    watch->services_time = monotonic();
    watch->memory = *now;
    return true;
}

static uint32_t due_sources(struct daemon *daemon)
{
    struct cgroup_watch *watch = daemon->cgroups;
    const struct facts *facts = &daemon->sources.facts;
    uint32_t due = sources_wanted(facts, &watch->vmstat);

    if (!services_are_due(daemon))
        due &= ~(1U << SOURCE_services | 1U << SOURCE_shmem_files);
    if (monotonic() - facts->blockers.time < SCANS_PER_CENSUS * daemon->settings->cgroup_interval &&
        facts->blockers.time > 0)
        due &= ~(1U << SOURCE_blockers);
    watch->vmstat = facts->vmstat;
    watch->started = monotonic();
    return due;
}

/* The routine scan, of a kernel's own cgroup files, is not worth a process. The others take the
 * locks of processes, or read files that may hang. */
static bool is_routine(const struct daemon *daemon, uint32_t due)
{
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (id != SOURCE_cgroups && is_scanned(daemon, id) && due & 1U << id)
            return false;
    return root_is_live(&daemon->root);
}

static void scan(void *data)
{
    struct daemon *daemon = data;
    struct cgroup_watch *watch = daemon->cgroups;
    bool wanted = false;
    int r;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        wanted |= is_scanned(daemon, id);
    if (!wanted) {
        watch->finished = NAN;
        return;
    }
    watch->running = due_sources(daemon);
    r = child_launch(&watch->child, daemon->loop, &daemon->scans,
                     scanner_request(&daemon->sources, watch->running),
                     is_routine(daemon, watch->running), SCAN_DEADLINE);
    if (r < 0)
        on_end(daemon, CHILD_FAILED, strerror(-r));
}

/* A victim's cgroup may soon be gone, and a finding should start with its explanation. */
void scans_follow_trouble(struct daemon *daemon)
{
    struct cgroup_watch *watch = daemon->cgroups;
    const struct facts *facts = &daemon->sources.facts;
    uint32_t wanted = sources_wanted(facts, &watch->vmstat) & ~daemon->sources.disabled;

    if (watch->child.pid || monotonic() - watch->started < daemon->settings->cgroup_interval / 6 ||
        !(wanted & 1U << SOURCE_oom_log ||
          (wanted & 1U << SOURCE_blockers && facts->blockers.time == 0)))
        return;
    timer_cancel(&watch->timer);
    scan(daemon);
}

int scans_prepare(struct daemon *daemon)
{
    int r;

    daemon->scans =
        (struct launcher){ sources_capabilities(&daemon->sources), scanner_run, daemon->settings };
    r = launcher_open(&daemon->scans);
    return r < 0 ? log_error(1, "cannot start the launcher of scans: %s", strerror(-r)) : 0;
}

static int start(struct daemon *daemon)
{
    daemon->cgroups = check_alloc(malloc(sizeof *daemon->cgroups));
    *daemon->cgroups =
        (struct cgroup_watch){ .child = { daemon, on_message, on_end }, .finished = NAN };
    sources_read(&daemon->sources, ON_LOOP, READ_AFRESH);
    daemon->cgroups->vmstat = daemon->sources.facts.vmstat;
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
    watch->services_time = 0;
    watch->outdated = watch->child.pid != 0;
    if (!watch->outdated)
        scan(daemon);
    else if (!watch->child.in_place)
        child_kill(&watch->child);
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
