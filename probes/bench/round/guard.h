/* What keeps a scheduled round from being noticed on a production host. */
#pragma once

#include <stdatomic.h>

#include "probes/bench/outcome.h"
#include "probes/bench/placement.h"
#include "probes/bench/round/pace.h"

#define SMALLEST_ROUND_BUFFER (32 * MIB)

/* From /proc/vmstat. The last four are in pages. */
struct memory_events {
    struct round_usage usage; /* the whole host's totals */
    double swapped, reclaimed, refaulted, cached;
};

struct guard {
    /* Set by the owner. */
    double cpu_budget, stall_budget, deadline; /* seconds */
    const char *cpus;                          /* those it may use; empty for any */
    void (*on_change)(void *data, const struct round_outcome *outcome);
    void *data;

    struct round_outcome outcome; /* its `skip` is set when the round must stop */
    struct pace pace;
    struct root *host;    /* for another thread, which watches the free memory; set by the owner */
    atomic_bool is_short; /* set by that thread, after `shortage` */
    char shortage[REASON_SIZE];
    atomic_bool starved; /* set by another thread, which then empties the buffers */

    struct root *root;
    struct round_usage reported;
    struct memory_events at_start, lately, before_faults;
    struct stopwatch faulting;
    double started, lately_read, next_check;
    double unstalled; /* the shortest time that a request for huge pages took */
};

/* Chooses CPUs, and cuts *buffer_size to what may be taken for each of `backings`.
 * Returns false, with outcome.skip set, if there is to be no round. */
bool guard_admit(struct guard *guard, struct root *root, struct placement *placement,
                 size_t backings, size_t *buffer_size);

/* Cheap enough to call between steps. Returns false once the round must stop. */
bool guard_allows(struct guard *guard);

/* The share of the CPU budget that is spent. */
double guard_spent(const struct guard *guard);

/* Around a request for huge pages. The second returns false when the stall budget is spent. */
void guard_before_faults(struct guard *guard);
bool guard_after_faults(struct guard *guard);

/* Tells the owner of the outcome so far. */
void guard_report(struct guard *guard);

/* The first reason stands. */
void guard_stop(struct guard *guard, enum skip skip, const char *format, ...) PRINTF(3, 4);
