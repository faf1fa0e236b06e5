/* The recent past that rules judge: deltas in fixed rings. */
#pragma once

#include "daemon/window/cgroup_tracks.h"
#include "daemon/window/delta.h"
#include "daemon/window/measured_services.h"

#define RING_LENGTH 48
struct delta_ring {
    double reach, step; /* seconds that it must cover; readings closer than the step share a slot */
    struct delta slot[RING_LENGTH];
    size_t count; /* of slots ever begun */
};

/* Zero-initialised is empty. Call window_resize before adding. */
struct window {
    struct delta_ring fine, coarse;   /* two, so that a long reach does not blur a short window */
    bool unknown[HOST_COUNTER_COUNT]; /* in the latest delta */
    struct cgroup_tracks cgroups;
    struct measured_services services;

    char first_mode[MODE_SIZE], mode[MODE_SIZE]; /* of THP: at the first reading and the latest */
    double mode_changed;

    /* When a reading last found defrag letting faults wait; 0 for never. */
    double faults_last_waited;
};

/* Takes the time between readings, the usual time to be summed, and the longest. */
void window_resize(struct window *window, double interval, double usual, double longest);
void window_free(struct window *window);

void window_add(struct window *window, const struct facts *facts, const struct delta *delta);

/* Its part for the scans, for a caller who has read them after the last reading. */
void window_add_scans(struct window *window, const struct facts *facts, double reach);

/* The sum of the latest `seconds`, or of as many as there are, less what thpmon's own rounds did.
 * Free it. */
struct delta window_sum(const struct window *window, double seconds);

/* The same without tasks and nodes, so with nothing to free. */
struct delta window_sum_host(const struct window *window, double seconds);

/* The lowest rate in any fifth of those seconds, which a burst leaves low. */
double window_lowest_rate(const struct window *window, enum host_counter counter, double seconds);
