/* The tracer as the options describe it, for the daemon and for commands. */
#pragma once

#include "daemon/serve/daemon.h"
#include "probes/trace/tracer.h"

/* As tracer_open. Under --no-trace or --root it returns NULL with an empty note. */
struct tracer *open_tracer(const struct settings *settings, char note[REASON_SIZE]);

/* The daemon's tracer, or NULL if it does not trace. */
struct tracer *daemon_tracer(const struct daemon *daemon);

/* Why it has none. */
const char *tracing_trouble(const struct daemon *daemon);
