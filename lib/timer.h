#pragma once

#include <systemd/sd-event.h>

#include "lib/base.h"

/* A timer that fires once for each time it is set. Zero-initialised is unset. */
struct timer {
    sd_event_source *source;
    void (*fire)(void *data);
    void *data;
};

void timer_set(struct timer *timer, sd_event *loop, double seconds, void (*fire)(void *data),
               void *data);
void timer_cancel(struct timer *timer);
