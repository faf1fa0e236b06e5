#include "config.h"

#include "daemon/serve/daemon.h"

#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "daemon/cli/command.h"
#include "daemon/serve/judge.h"
#include "daemon/serve/timeline.h"
#include "daemon/serve/tracing.h"
#include "lib/log.h"
#include "lib/privileges.h"

extern const struct part web_part, tracing_part, cgroups_part, rounds_part;

/* In the order of starting. A port in use is then the first and only thing said. */
static const struct part *const parts[] = { &web_part,    &tracing_part, &cgroups_part,
                                            &rounds_part, &judge_part,   &timeline_part };

struct daemon {
    struct service service;
    struct settings current; /* borrows from the settings at start and from `reloaded` */
    struct settings reloaded;
};

const struct snapshot *service_collect(struct service *service, const char *scraper)
{
    struct snapshot *snapshot = &service->snapshot;

    snapshot_truncate(snapshot, 0);
    counters_collect(&service->counters, snapshot);
    if (scraper) {
        collect_process(&service->self, service->started, snapshot);
        snapshot_count(snapshot, M_RESTART_NEEDED, NULL, service->restart_needed);
    }
    for (size_t i = 0; i < LENGTH(parts); i++)
        if (parts[i]->collect)
            parts[i]->collect(service, snapshot, scraper);
    return snapshot;
}

static void reload(struct daemon *daemon)
{
    CLEANUP(text_free) struct text applied = { 0 }, waiting = { 0 };
    CLEANUP(settings_free) struct settings fresh;
    struct settings *current = &daemon->current, outdated;
    char error[REASON_SIZE];

    if (settings_load(&fresh, command_find("serve"), current->arguments, error) < 0) {
        say(LOG_ERR, "reload failed, and the old settings stay: %s", error);
        return;
    }
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (option_differs(row, current, &fresh))
            text_printf(row->reloads ? &applied : &waiting, " %s", row->name);
        if (row->reloads)
            option_copy(row, current, &fresh);
    }
    for (size_t i = 0; i < collector_count; i++)
        if ((fresh.disabled_collectors ^ current->disabled_collectors) & 1U << i)
            text_printf(&applied, " " COLLECTOR_PREFIX "%s", collectors[i].name);
    daemon->service.restart_needed = waiting.length;
    daemon->service.counters.disabled = current->disabled_collectors = fresh.disabled_collectors;
    outdated = daemon->reloaded;
    daemon->reloaded = fresh;
    fresh = outdated;
    for (size_t i = 0; i < LENGTH(parts); i++)
        if (parts[i]->reload)
            parts[i]->reload(&daemon->service);
    if (waiting.length)
        say(LOG_WARNING, "a restart is needed to change:%s", waiting.data);
    say(LOG_INFO, "reloaded; changed:%s", applied.length ? applied.data : " nothing");
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *daemon)
{
    if (info->ssi_signo != SIGHUP)
        return sd_event_exit(sd_event_source_get_event(source), 0);
    sd_notify(0, "RELOADING=1");
    reload(daemon);
    sd_notify(0, "READY=1");
    return 0;
}

static int open_loop(struct daemon *daemon)
{
    static const int handled[] = { SIGTERM, SIGINT, SIGHUP };
    sigset_t blocked;
    int r = sd_event_new(&daemon->service.loop);

    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; r >= 0 && i < LENGTH(handled); i++) {
        sigaddset(&blocked, handled[i]);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        r = sd_event_add_signal(daemon->service.loop, NULL, handled[i], on_signal, daemon);
    }
    if (r >= 0)
        r = sd_event_set_watchdog(daemon->service.loop, true);
    return r < 0 ? complain(1, "cannot set up the event loop: %s", strerror(-r)) : 0;
}

static int start_parts(struct service *service, bool privileged)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < LENGTH(parts); i++)
        if (parts[i]->privileged == privileged)
            status = parts[i]->start(service);
    return status;
}

static int drop_privileges(const struct service *service)
{
    int r = privileges_drop((service_tracer(service) ? KEEP_BPF : 0) |
                            (service->settings->process_largest ? KEEP_PTRACE : 0));

    return r < 0 ? complain(1, "cannot drop capabilities: %s", strerror(-r)) : 0;
}

static int run_loop(struct service *service)
{
    int r;

    service_collect(service, NULL);
    malloc_trim(0);
    say(LOG_INFO, "version " PACKAGE_VERSION " is ready");
    sd_notify(0, "READY=1");
    r = sd_event_loop(service->loop);
    sd_notify(0, "STOPPING=1");
    return r < 0 ? complain(1, "the event loop failed: %s", strerror(-r)) : 0;
}

int service_run(const struct settings *settings)
{
    CLEANUP(free_pointer) struct daemon *daemon = must(calloc(1, sizeof *daemon));
    struct service *service = &daemon->service;
    int status;

    daemon->current = *settings;
    service->settings = &daemon->current;
    service->started = wall_clock();
    root_open_live(&service->self, "/proc", "/sys");
    status = open_host(settings, &service->root, &service->counters) ? 0 : EXIT_USAGE;
    service->counters.on_change = say_collector_change;
    status = status ?: open_loop(daemon);
    status = status ?: start_parts(service, true);
    status = status ?: drop_privileges(service);
    status = status ?: start_parts(service, false);
    status = status ?: run_loop(service);

    for (size_t i = LENGTH(parts); i--;)
        if (parts[i]->stop)
            parts[i]->stop(service);
    sd_event_unref(service->loop);
    snapshot_free(&service->snapshot);
    root_close(&service->root);
    root_close(&service->self);
    settings_free(&daemon->reloaded);
    return status;
}
