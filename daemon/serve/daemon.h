/* The daemon: one thread on sd-event, made of parts. Nothing that can block runs on it. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/settings/options.h"
#include "probes/counters/counters.h"

struct service {
    const struct settings *settings; /* a reload changes the values that allow it */
    sd_event *loop;
    double started; /* seconds since 1970 */
    bool restart_needed;
    struct root root, self;
    struct counters counters;
    struct snapshot snapshot;

    /* Each part's own state. NULL while the part is off. */
    struct web *web;
    struct tracing *tracing;
    struct cgroup_watch *cgroups;
    struct rounds *rounds;
    struct judge *judge;
    struct timeline *timeline;
};

/* Any function but `start` may be NULL. */
struct part {
    bool privileged; /* starts before the capabilities are dropped */

    /* Returns 0, or says why and returns the daemon's exit status. */
    int (*start)(struct service *service);

    /* `scraper` tells one client from another, and is NULL when the daemon itself reads. */
    void (*collect)(struct service *service, struct snapshot *snapshot, const char *scraper);
    void (*reload)(struct service *service);

    /* Called even if the part never started. */
    void (*stop)(struct service *service);
};

/* Runs until SIGTERM or SIGINT, and returns the exit status. */
int service_run(const struct settings *settings);

/* A fresh reading of everything, which lasts until the next. */
const struct snapshot *service_collect(struct service *service, const char *scraper);

/* A timer that fires once for each time it is set. Zero-initialised is unset. */
struct timer {
    sd_event_source *source;
    void (*fire)(void *data);
    void *data;
};
void timer_set(struct timer *timer, sd_event *loop, double seconds, void (*fire)(void *data),
               void *data);
void timer_cancel(struct timer *timer);
