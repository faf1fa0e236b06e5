#include "daemon/serve/scans.h"

#include <malloc.h>
#include <sys/socket.h>

#include "daemon/serve/scanner.h"
#include "lib/child.h"
#include "lib/log.h"

/* Seconds. The largest scan that was measured takes under one, but a host may thrash. */
#define SCAN_DEADLINE 120

/* Seconds that the launcher may take to fork, before the scans that wait for it count as failed. */
#define LAUNCH_DEADLINE 2

#define NO_SCAN SOURCE_COUNT

struct scans {
    sd_event_source *answers; /* of the launcher */
    struct timer timer;
    bool has_warning;

    /* One for each source, so that a scan which outlives its SIGKILL holds up no other. */
    struct child child[SOURCE_COUNT];

    enum source_id current;  /* from the request to the child's end; otherwise NO_SCAN */
    struct host_state state; /* when it was requested */
    int socket;              /* to its child, until the launcher answers; otherwise -1 */
    struct text reading;     /* what the child has sent */
    bool is_outdated;        /* it has the settings from before a reload */
};

static void start_due_scan(void *data);

static struct host_state present_state(const struct daemon *daemon)
{
    return host_state_of(&daemon->sources.facts, daemon->scans->has_warning);
}

static void fail_scan(struct daemon *daemon, enum source_id id, const char *how)
{
    char cause[REASON_SIZE];

    FORMAT(cause, "the scan of %s failed: %s", source_table[id].name, how);
    source_fail(&daemon->sources, id, cause);
}

/* `failure` is NULL if the child has ended well. */
static void end_scan(struct daemon *daemon, const char *failure)
{
    struct scans *scans = daemon->scans;
    enum source_id id = scans->current;

    if (!scans->is_outdated) {
        daemon->sources.state[id].last.host = scans->state;
        if (failure || !source_unpack(&daemon->sources, id, &scans->reading))
            fail_scan(daemon, id, failure ?: "its answer is incomplete");
    }
    text_free(&scans->reading);
    malloc_trim(0); /* a large host's request and answer take half a megabyte */
    scans->current = NO_SCAN;
    scans->is_outdated = false;
    timer_set(&scans->timer, daemon->loop, 0, start_due_scan, daemon);
}

static void on_bytes(void *data, const char *bytes, size_t length)
{
    struct daemon *daemon = data;

    text_add(&daemon->scans->reading, bytes, length);
}

static void on_end(void *data, enum child_end end, const char *how)
{
    end_scan(data, end == CHILD_DONE ? NULL : how);
}

/* The request stands, and the scans go on if the launcher does. Until then no old reading passes
 * for a present one. */
static void on_launch_overdue(void *data)
{
    struct daemon *daemon = data;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        bool has_reading = daemon->sources.facts.health[id].name;

        if (source_is_scan(id) && source_is_enabled(&daemon->sources, id) &&
            (has_reading || id == daemon->scans->current))
            fail_scan(daemon, id, "the launcher does not answer");
    }
}

/* Takes over the socket. Returns a negative errno. */
static int watch_scan(struct daemon *daemon, pid_t pid, int socket)
{
    CLEANUP(text_free) struct text request = { 0 };
    struct scans *scans = daemon->scans;

    scanner_request(&daemon->sources, scans->current, &request);
    return child_adopt(&scans->child[scans->current], daemon->loop, pid, socket, &request,
                       SCAN_DEADLINE);
}

static int on_answer(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct daemon *daemon = data;
    struct scans *scans = daemon->scans;
    pid_t answer = launcher_answer(&daemon->launcher);
    int socket = scans->socket, r = answer;

    (void)source, (void)fd, (void)events;
    /* Its capabilities are lost with it, and only a restart brings them back. */
    if (answer == -EPIPE)
        return sd_event_exit(daemon->loop, log_error(1, "the launcher of scans has died, so "
                                                        "thpmon ends and must be restarted"));
    if (answer == 0 || socket < 0)
        return 0;
    timer_cancel(&scans->timer);
    scans->socket = -1;
    if (answer > 0)
        r = watch_scan(daemon, answer, socket);
    else
        close(socket);
    if (r < 0)
        end_scan(daemon, strerror(-r));
    return 0;
}

/* Returns a negative errno. */
static int request_child(struct daemon *daemon, enum source_id id)
{
    int ends[2], r;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    r = launcher_request(&daemon->launcher, id, ends[1]);
    close(ends[1]);
    if (r < 0)
        close(ends[0]);
    else
        daemon->scans->socket = ends[0];
    return r;
}

static void start_scan(struct daemon *daemon, enum source_id id)
{
    struct scans *scans = daemon->scans;
    int r;

    scans->current = id;
    scans->state = present_state(daemon);
    if (child_is_busy(&scans->child[id]))
        return end_scan(daemon, "the one before was killed, and has not ended");
    r = request_child(daemon, id);
    if (r < 0)
        return end_scan(daemon, strerror(-r));
    timer_set(&scans->timer, daemon->loop, LAUNCH_DEADLINE, on_launch_overdue, daemon);
}

static void start_due_scan(void *data)
{
    struct daemon *daemon = data;
    struct scans *scans = daemon->scans;
    struct host_state state = present_state(daemon);
    struct next_scan next;

    if (scans->current != NO_SCAN)
        return;
    next = sources_next_scan(&daemon->sources, daemon->settings->cgroup_interval, &state);
    if (next.wait == 0)
        start_scan(daemon, next.source);
    else if (isfinite(next.wait))
        timer_set(&scans->timer, daemon->loop, next.wait, start_due_scan, daemon);
}

void scans_check_triggers(struct daemon *daemon, bool has_warning)
{
    daemon->scans->has_warning = has_warning;
    start_due_scan(daemon);
}

int scans_prepare(struct daemon *daemon)
{
    const struct launcher_jobs jobs = scanner_jobs(daemon->settings);
    int r = launcher_open(&daemon->launcher, &jobs);

    return r < 0 ? log_error(1, "cannot start the launcher of scans: %s", strerror(-r)) : 0;
}

static int start(struct daemon *daemon)
{
    struct scans *scans = daemon->scans = check_alloc(calloc(1, sizeof *scans));
    int r;

    scans->current = NO_SCAN;
    scans->socket = -1;
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        scans->child[id] = (struct child){ .data = daemon, .on_bytes = on_bytes, .on_end = on_end };
    r = sd_event_add_io(daemon->loop, &scans->answers, daemon->launcher.socket, EPOLLIN, on_answer,
                        daemon);
    if (r < 0)
        return log_error(1, "cannot watch the launcher of scans: %s", strerror(-r));
    /* An answer that waits beside the timer of LAUNCH_DEADLINE was not late: the daemon was. */
    sd_event_source_set_priority(scans->answers, SD_EVENT_PRIORITY_IMPORTANT);
    sources_read(&daemon->sources, ON_LOOP, READ_AFRESH);
    sources_start_watching(&daemon->sources);
    timer_set(&scans->timer, daemon->loop, 0, start_due_scan, daemon);
    return 0;
}

static void reload(struct daemon *daemon)
{
    struct scans *scans = daemon->scans;

    sources_outdate_scans(&daemon->sources);
    if (scans->current == NO_SCAN)
        return start_due_scan(daemon);
    scans->is_outdated = true;
    if (scans->child[scans->current].pid)
        child_kill(&scans->child[scans->current]);
}

static void stop(struct daemon *daemon)
{
    struct scans *scans = daemon->scans;

    if (scans->current != NO_SCAN)
        child_stop(&scans->child[scans->current]);
    sd_event_source_disable_unref(scans->answers);
    timer_cancel(&scans->timer);
    close_fd(&scans->socket);
    text_free(&scans->reading);
    free(scans);
}

const struct part scans_part = { .start = start, .reload = reload, .stop = stop };
