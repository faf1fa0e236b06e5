/* The daemon: one thread on sd-event, made of parts. Nothing that can block runs on it. */
#pragma once

#include "daemon/http/self_check.h"
#include "daemon/settings/options.h"
#include "lib/launcher.h"
#include "lib/timer.h"
#include "probes/sources/sources.h"

struct daemon {
    const struct settings *settings; /* a reload changes the values that allow it */
    struct settings current;         /* borrows from the settings at start and from `reloaded` */
    struct settings reloaded;
    sd_event *loop;
    double started;                     /* seconds since 1970 */
    bool ready;                         /* the web server has answered its first self-check */
    bool restart_needed, reload_failed; /* both of the latest reload */
    struct root root, self;
    struct sources sources;
    struct snapshot snapshot;
    struct launcher launcher; /* of the scans */
    struct web web;
    struct self_check self_check;

    /* Each part's own state. NULL while the part is off. */
    struct history *history;
    struct tracing *tracing;
    struct scans *scans;
    struct rounds *rounds;
    struct judging *judging;
};

/* Any function but `start` may be NULL. */
struct part {
    /* Returns 0, or says why and returns the daemon's exit status. */
    int (*start)(struct daemon *daemon);

    /* `scraper` tells one client from another, and is NULL when the daemon itself reads. */
    void (*collect)(struct daemon *daemon, struct snapshot *snapshot, const char *scraper);
    void (*reload)(struct daemon *daemon);

    /* Called even if `start` failed. */
    void (*stop)(struct daemon *daemon);
};

extern const struct part history_part, tracing_part, scans_part, rounds_part, judging_part;

/* Runs until SIGTERM or SIGINT, and returns the exit status. */
int daemon_run(const struct settings *settings);

/* Has each part take up the settings, after they have changed. */
void daemon_reload_parts(struct daemon *daemon);

/* A fresh reading of the counters, with all else that is known, which lasts until the next. */
const struct snapshot *daemon_collect(struct daemon *daemon, const char *scraper);
