/* Keeps the daemon's timeline, from the judge's readings and the tracer's stalls. */
#pragma once

#include "daemon/history/timeline.h"
#include "daemon/serve/daemon.h"

extern const struct part timeline_part;

/* The last `seconds`, with the stalls up to now. Lasts until the loop goes on. */
struct minutes service_minutes(struct daemon *daemon, double seconds);
