#include "daemon/window/cgroup_tracks.h"

static double counted(struct counter counter)
{
    return counter.known ? (double)counter.count : NAN;
}

static struct cgroup_sample sample_of(const struct cgroup *cgroup, double time)
{
    return (struct cgroup_sample){
        time,
        {
            [CGROUP_KILLS] = cgroup->events.kills,
            [CGROUP_OOMS] = cgroup->events.ooms,
            [CGROUP_OWN_OOMS] = cgroup->events.own_ooms,
            [CGROUP_POOL_REFUSALS] = cgroup->events.pool_refusals,
            [CGROUP_LIMIT_HITS] = cgroup->events.limit_hits,
            [CGROUP_PRESSURE] = cgroup->pressure,
            [CGROUP_FAULTS] = counted(cgroup->faults),
            [CGROUP_THP_FAULTS] = counted(cgroup->thp_faults),
            [CGROUP_COLLAPSES] = counted(cgroup->thp_collapses),
            [CGROUP_ANON] = cgroup->anon,
            [CGROUP_THP_ANON] = cgroup->thp_anon,
            [CGROUP_THP_SHMEM] = cgroup->thp_shmem,
            [CGROUP_USAGE] = cgroup->usage,
            [CGROUP_LOCKED] = cgroup->locked,
            [CGROUP_HARD_LIMIT] = cgroup->hard_limit,
        },
    };
}

enum figure_kind {
    HARM_COUNTER = 1, /* one that gets a cgroup into a scan once it is above 0 */
    OTHER_COUNTER = 2,
    SIZE = 4,
    SETTING = 8,

    NO_FIGURES = 0,
    COUNTERS = HARM_COUNTER | OTHER_COUNTER,
    ZERO_AT_BIRTH = COUNTERS | SIZE
};

static const enum figure_kind figure_kinds[CGROUP_FIGURE_COUNT] = {
    [CGROUP_KILLS] = HARM_COUNTER,
    [CGROUP_OOMS] = HARM_COUNTER,
    [CGROUP_OWN_OOMS] = HARM_COUNTER,
    [CGROUP_POOL_REFUSALS] = HARM_COUNTER,
    [CGROUP_LIMIT_HITS] = OTHER_COUNTER,
    [CGROUP_PRESSURE] = OTHER_COUNTER,
    [CGROUP_FAULTS] = OTHER_COUNTER,
    [CGROUP_THP_FAULTS] = OTHER_COUNTER,
    [CGROUP_COLLAPSES] = OTHER_COUNTER,
    [CGROUP_ANON] = SIZE,
    [CGROUP_THP_ANON] = SIZE,
    [CGROUP_THP_SHMEM] = SIZE,
    [CGROUP_USAGE] = SIZE,
    [CGROUP_LOCKED] = SIZE,
    [CGROUP_HARD_LIMIT] = SETTING,
};

/* The figures of those kinds are 0, and the rest unknown. */
static struct cgroup_sample blank_sample(double time, enum figure_kind zero)
{
    struct cgroup_sample sample = { time };

    for (size_t i = 0; i < CGROUP_FIGURE_COUNT; i++)
        sample.figure[i] = figure_kinds[i] & zero ? 0 : NAN;
    return sample;
}

static struct cgroup_track *find_track(const struct cgroup_tracks *tracks, const char *path)
{
    for (size_t i = 0; i < tracks->count; i++)
        if (!tracks->track[i].is_gone && streq(tracks->track[i].path, path))
            return &tracks->track[i];
    return NULL;
}

/* The samples are spread over the reach. Between those that stay, each replaces the one before. */
static void add_sample(struct cgroup_track *track, struct cgroup_sample sample, double reach)
{
    struct cgroup_sample *end = track->sample + track->count;

    if (track->count >= 2 && end[-1].time - end[-2].time < 0.9 * reach / (TRACK_LENGTH - 2))
        track->count--;
    if (track->count == TRACK_LENGTH)
        memmove(track->sample, track->sample + 1, --track->count * sizeof sample);
    track->sample[track->count++] = sample;
}

/* What the previous scan did not list says something too: it did not exist, or was not hurt. */
static struct cgroup_track *track_for(struct cgroup_tracks *tracks, const struct cgroup *cgroup)
{
    struct cgroup_track *track = find_track(tracks, cgroup->path);
    bool is_new = track || tracks->lists_all;

    if (track && track->id == cgroup->id)
        return track;
    if (track)
        track->is_gone = true;
    if (tracks->count == MAX_TRACKS)
        return NULL;
    track = APPEND(tracks->track, tracks->count);
    *track = (struct cgroup_track){ check_alloc(strdup(cgroup->path)), cgroup->id };
    if (is_new || tracks->lists_all_hurt)
        track->sample[track->count++] =
            blank_sample(tracks->time, is_new ? ZERO_AT_BIRTH : HARM_COUNTER);
    return track;
}

/* Many short-lived cgroups must not take the places of those that are there. */
static void forget_old(struct cgroup_tracks *tracks, double oldest)
{
    size_t kept = 0;

    for (size_t i = 0; i < tracks->count; i++) {
        struct cgroup_track *track = &tracks->track[i];
        bool crowded = tracks->count - (i - kept) > MAX_TRACKS / 2;

        if (track->last_listed < (crowded ? tracks->time : fmin(oldest, tracks->time)))
            free(track->path);
        else
            tracks->track[kept++] = *track;
    }
    tracks->count = kept;
}

void cgroup_tracks_add(struct cgroup_tracks *tracks, const struct facts *facts, double reach)
{
    const struct cgroup_scan *scan = &facts->cgroups;

    if (!(scan->time > tracks->time))
        return;
    forget_old(tracks, scan->time - reach);
    FOR_EACH_CGROUP (cgroup, scan) {
        struct cgroup_track *track = track_for(tracks, cgroup);

        if (!track)
            continue;
        if (!track->count || cgroup->time > track->sample[track->count - 1].time)
            add_sample(track, sample_of(cgroup, cgroup->time), reach);
        track->last_listed = scan->time;
        if (cgroup->is_under_trial)
            track->trial_seen = scan->time;
    }
    for (size_t i = 0; scan->lists_all && i < tracks->count; i++)
        tracks->track[i].is_gone |= tracks->track[i].last_listed < scan->time;
    tracks->time = scan->time;
    tracks->lists_all = scan->lists_all;
    tracks->lists_all_hurt = scan->lists_all_hurt;
}

void cgroup_tracks_free(struct cgroup_tracks *tracks)
{
    for (size_t i = 0; i < tracks->count; i++)
        free(tracks->track[i].path);
    free(tracks->track);
}

struct cgroup_change cgroup_change(const struct cgroup_tracks *tracks, const struct cgroup *cgroup,
                                   double seconds)
{
    const struct cgroup_track *track = tracks ? find_track(tracks, cgroup->path) : NULL;
    struct cgroup_sample now = sample_of(cgroup, tracks ? cgroup->time : NAN);
    struct cgroup_sample then = blank_sample(NAN, tracks ? NO_FIGURES : ZERO_AT_BIRTH);
    struct cgroup_change change;

    for (size_t i = 0; track && i + 1 < track->count; i++)
        if (!(fabs(now.time - track->sample[i].time - seconds) >
              fabs(now.time - then.time - seconds)))
            then = track->sample[i];
    change.most_huge = blank_sample(NAN, NO_FIGURES);
    for (size_t i = 0; track && i + 1 < track->count; i++)
        if (track->sample[i].time >= then.time &&
            !(track->sample[i].figure[CGROUP_THP_ANON] < change.most_huge.figure[CGROUP_THP_ANON]))
            change.most_huge = track->sample[i];
    change.seconds = now.time - then.time;
    change.had_trial = cgroup->is_under_trial ||
                       (track && track->trial_seen > 0 && track->trial_seen >= then.time);
    for (size_t i = 0; i < CGROUP_FIGURE_COUNT; i++) {
        bool is_counter = figure_kinds[i] & COUNTERS;

        change.before[i] = then.figure[i];
        change.increase[i] = now.figure[i] - then.figure[i];
        if (is_counter && change.increase[i] < 0)
            change.increase[i] = NAN;
        if (is_counter && now.figure[i] == 0)
            change.increase[i] = 0;
    }
    return change;
}
