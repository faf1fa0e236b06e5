#include "config.h"

#include "daemon/serve/daemon.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <systemd/sd-daemon.h>

#include "daemon/serve/reload.h"
#include "daemon/serve/routes.h"
#include "daemon/serve/scans.h"
#include "daemon/serve/tracing.h"
#include "daemon/settings/open_host.h"
#include "lib/child.h"
#include "lib/log.h"
#include "lib/privileges.h"
#include "probes/counters/self.h"
#include "probes/process/round_name.h"

#define SELF_CHECK_INTERVAL 10.0 /* seconds, without a watchdog and until the first passes */

static int drop_privileges(struct daemon *daemon)
{
    int r = privileges_drop(daemon_tracer(daemon) ? KEEP_BPF : 0);

    return r < 0 ? log_error(1, "cannot drop capabilities: %s", strerror(-r)) : 0;
}

static const struct part privileges_part = { .start = drop_privileges };

/* In the order of starting, so only tracing works with all capabilities. History forks its writer
 * while there is little memory to copy. */
static const struct part *const parts[] = { &history_part, &tracing_part, &privileges_part,
                                            &scans_part,   &rounds_part,  &judging_part };

const struct snapshot *daemon_collect(struct daemon *daemon, const char *scraper)
{
    struct snapshot *snapshot = &daemon->snapshot;

    snapshot_clear(snapshot);
    sources_read(&daemon->sources, ON_LOOP, REUSE_SETTINGS);
    sources_export(&daemon->sources, snapshot);
    snapshot_whole(snapshot, M_SCAN_TIME, NULL, daemon->sources.state[SOURCE_cgroups].succeeded);
    if (scraper) {
        self_add_samples(&daemon->self, daemon->started, daemon->launcher.pid, snapshot);
        reload_collect(daemon, snapshot);
    }
    for (size_t i = 0; i < LENGTH(parts); i++)
        if (parts[i]->collect)
            parts[i]->collect(daemon, snapshot, scraper);
    return snapshot;
}

void daemon_reload_parts(struct daemon *daemon)
{
    for (size_t i = 0; i < LENGTH(parts); i++)
        if (parts[i]->reload)
            parts[i]->reload(daemon);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
    struct daemon *daemon = data;

    if (info->ssi_signo != SIGHUP)
        return sd_event_exit(sd_event_source_get_event(source), 0);
    if (daemon->ready)
        sd_notify(0, "RELOADING=1");
    reload_answer(info, reload_settings(daemon));
    if (daemon->ready)
        sd_notify(0, "READY=1");
    return 0;
}

static int open_loop(struct daemon *daemon)
{
    static const int handled[] = { SIGTERM, SIGINT, SIGHUP };
    sigset_t blocked;
    int r = sd_event_new(&daemon->loop);

    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; r >= 0 && i < LENGTH(handled); i++) {
        sigaddset(&blocked, handled[i]);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        r = sd_event_add_signal(daemon->loop, NULL, handled[i], on_signal, daemon);
    }
    return r < 0 ? log_error(1, "cannot set up the event loop: %s", strerror(-r)) : 0;
}

/* Readiness and the watchdog's keep-alive both mean that a request was just answered. */
static void on_self_check_passed(void *data)
{
    struct daemon *daemon = data;

    if (!daemon->ready) {
        log_message(LOG_INFO, "version " PACKAGE_VERSION " is ready");
        sd_notify(0, "READY=1");
        daemon->ready = true;
    }
    if (sd_watchdog_enabled(0, NULL) > 0)
        sd_notify(0, "WATCHDOG=1");
    else
        self_check_stop(&daemon->self_check);
}

static int run_loop(struct daemon *daemon)
{
    uint64_t watchdog; /* microseconds */
    int r;

    daemon_collect(daemon, NULL);
    malloc_trim(0);
    web_start(&daemon->web);
    daemon->self_check = (struct self_check){
        .web = &daemon->web,
        .interval =
            sd_watchdog_enabled(0, &watchdog) > 0 ? (double)watchdog / 3e6 : SELF_CHECK_INTERVAL,
        .data = daemon,
        .on_pass = on_self_check_passed,
    };
    self_check_start(&daemon->self_check);
    r = sd_event_loop(daemon->loop);
    self_check_stop(&daemon->self_check);
    sd_notify(0, "STOPPING=1");
    return r < 0 ? log_error(1, "the event loop failed: %s", strerror(-r)) : r;
}

int daemon_run(const struct settings *settings)
{
    CLEANUP(free_pointer) struct daemon *daemon = check_alloc(calloc(1, sizeof *daemon));
    size_t started = 0;
    int status;

    prctl(PR_SET_NAME, DAEMON_PROCESS_NAME); /* whatever its file is called: see round.h */
    child_disable_own_thp();                 /* under `always`, one would multiply our memory */
    daemon->current = *settings;
    daemon->settings = &daemon->current;
    daemon->started = wall_clock();
    root_open_live(&daemon->self, "/proc", "/sys");
    status = open_host(settings, &daemon->root, &daemon->sources) ? 0 : EXIT_USAGE;
    daemon->sources.logs_changes = true;
    status = status ?: open_loop(daemon);
    status = status ?: scans_prepare(daemon);
    /* Before the parts, so that a port in use is the only thing logged. */
    status = status ?: web_open(&daemon->web, daemon->loop, settings, daemon_routes, daemon);
    while (status == 0 && started < LENGTH(parts))
        status = parts[started++]->start(daemon);
    status = status ?: run_loop(daemon);

    for (size_t i = started; i--;)
        if (parts[i]->stop)
            parts[i]->stop(daemon);
    launcher_close(&daemon->launcher);
    web_close(&daemon->web);
    sd_event_unref(daemon->loop);
    sources_free(&daemon->sources);
    snapshot_free(&daemon->snapshot);
    root_close(&daemon->root);
    root_close(&daemon->self);
    settings_free(&daemon->reloaded);
    return status;
}
