/* Scheduled benchmark rounds. */
#pragma once

#include <cJSON.h>

#include "daemon/serve/daemon.h"
#include "probes/bench/outcome.h"

/* The latest result of each case; empty before the first round, and if rounds are off. */
const struct results *rounds_results(const struct daemon *daemon);

/* The document of /api/v1/benchmarks. */
cJSON *rounds_json(struct daemon *daemon);

bool rounds_running(const struct daemon *daemon);

/* Of the running round, or else of the last. */
const struct round_outcome *rounds_last(const struct daemon *daemon);

/* The totals of all rounds so far, and the bytes that the running one holds. */
struct round_usage rounds_usage(const struct daemon *daemon);

/* Why there are no rounds, or why the last was skipped or cut short; else "". */
const char *rounds_trouble(const struct daemon *daemon);

/* If set, these are called just before a round starts and after its child is gone. */
struct round_hooks {
    void (*before)(struct daemon *daemon);
    void (*after)(struct daemon *daemon);
};
void rounds_watch(struct daemon *daemon, struct round_hooks hooks);

#define SECONDS_BETWEEN_REQUESTS 60

/* Starts a round now. Returns -EBUSY if one runs, -EAGAIN if the last was too recent, and
 * -EOPNOTSUPP if this daemon runs none. */
int rounds_request(struct daemon *daemon);

/* Call it after each reading of the host. */
void rounds_note_policy(struct daemon *daemon);
