/* The recent past of each scanned cgroup, so that rules can judge it by its own changes. */
#pragma once

#include "probes/facts/facts.h"

enum cgroup_figure {
    CGROUP_KILLS,
    CGROUP_OOMS,
    CGROUP_OWN_OOMS,
    CGROUP_POOL_REFUSALS,
    CGROUP_LIMIT_HITS,
    CGROUP_PRESSURE,
    CGROUP_FAULTS,
    CGROUP_THP_FAULTS,
    CGROUP_COLLAPSES,
    CGROUP_ANON,
    CGROUP_THP_ANON,
    CGROUP_THP_SHMEM,
    CGROUP_USAGE,
    CGROUP_LOCKED,
    CGROUP_HARD_LIMIT,
    CGROUP_FIGURE_COUNT
};

struct cgroup_sample {
    double time, figure[CGROUP_FIGURE_COUNT];
};

/* One cgroup. A later one with the same path has a track of its own. */
#define TRACK_LENGTH 12
struct cgroup_track {
    char *path;
    uint64_t id;
    bool is_gone; /* the latest scan would have listed it, or lists its successor */
    struct cgroup_sample sample[TRACK_LENGTH]; /* the oldest first */
    size_t count;
    double last_listed; /* by a scan, which may have carried its record over */
    double trial_seen;  /* when a scan last found it under a trial; 0 for never */
};

/* Zero-initialised is empty. */
#define MAX_TRACKS 1000
struct cgroup_tracks {
    struct cgroup_track *track;
    size_t count;
    double time;                    /* of the latest scan */
    bool lists_all, lists_all_hurt; /* as it had them */
};

/* Takes the facts' scan if it is new, and forgets what is older than `reach` seconds. */
void cgroup_tracks_add(struct cgroup_tracks *tracks, const struct facts *facts, double reach);
void cgroup_tracks_free(struct cgroup_tracks *tracks);

struct cgroup_change {
    double seconds;
    double before[CGROUP_FIGURE_COUNT], increase[CGROUP_FIGURE_COUNT];
    struct cgroup_sample most_huge; /* in that time; its figures are NAN if there is none */
    bool had_trial;                 /* so its sizes and collapses are not its own doing */
};

/* From the latest scan back to the one nearest to `seconds` before it. All is NAN if the cgroup has
 * been seen only once. With NULL for `tracks` it is the cgroup's whole life, of unknown length. */
struct cgroup_change cgroup_change(const struct cgroup_tracks *tracks, const struct cgroup *cgroup,
                                   double seconds);
