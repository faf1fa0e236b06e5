/* The last 24 hours by the minute, in a fixed ring. */
#pragma once

#include "daemon/history/span.h"
#include "daemon/window/delta.h"

#define KEPT_MINUTES 1440
#define KEPT_SECONDS (KEPT_MINUTES * 60.0)

/* Zero-initialised is empty. */
struct timeline {
    struct minute ring[KEPT_MINUTES];
    size_t count;         /* of minutes ever begun */
    struct delta stalled; /* the tasks of the latest minute */
    struct policy_watch policy;
    double clock_offset; /* of the wall clock from the monotonic one, at the latest reading */
    uint64_t clock_steps;
    double services_due;    /* on the monotonic clock */
    double services_stored; /* the time of that reading, which is stored only once */

    /* If set, is told of each change of policy. */
    void (*on_change)(void *data, const struct policy_change *change);
    void *data;
};

/* Adds a reading, taken at the wall time `time`. Its delta goes to the minute in which most of the
 * delta's time lay. */
void timeline_add(struct timeline *timeline, double time, const struct facts *facts,
                  const struct delta *delta, const struct report *report);

/* The minute of the latest reading, of which there must be one. */
struct minute *timeline_latest(struct timeline *timeline);

/* Notes in the latest minute how the round that began at the wall time `started` has ended, with
 * those of the results that it measured. */
void timeline_end_round(struct timeline *timeline, double started,
                        const struct round_outcome *outcome, const struct results *results);

void timeline_free(struct timeline *timeline);

/* The minutes that reach into the span, at the monotonic time `now`. For an open span they go by
 * their age, whatever the wall clock did meanwhile. */
struct minutes timeline_span(const struct timeline *timeline, struct span span, double now);
