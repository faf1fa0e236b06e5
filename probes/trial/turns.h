/* What the turns of a trial measured, and what follows from that. */
#pragma once

#include "lib/text.h"
#include "probes/measure/result.h"

#define FOUND_TURNS 6

enum trial_backing {
    ON_BASE,
    ON_THP,
    TRIAL_BACKINGS
};

struct turn {
    double seconds, cpu_seconds;
    double work;               /* NAN without a counter */
    double latency;            /* NAN without its command */
    double huge_ratio, memory; /* at its end */
};

struct turn_pair {
    struct turn turn[TRIAL_BACKINGS];
    bool was_split; /* its turn on base pages came after a collapse */
};

struct turns {
    struct turn found[FOUND_TURNS]; /* before anything was moved */
    size_t found_count;
    struct turn_pair *pair;
    size_t count;

    bool has_counter, has_latency;
    bool is_control;   /* nothing was moved, on purpose */
    bool is_saturated; /* some thread hardly slept */
    bool found_on_base;
    double memory[TRIAL_BACKINGS]; /* that it would have after a restart on each page size */
    double planned_ratio;          /* of the service's memory, that was to be moved */
};

/* The verdict is on the work per CPU-second, unless there is only a latency to go by. */
static inline bool turns_judge_latency(const struct turns *turns)
{
    return turns->has_latency && !turns->has_counter;
}

struct trial_outcome {
    struct result result[TRIAL_BACKINGS];
    enum verdict verdict;
    char reason[REASON_SIZE]; /* why it is inconclusive */
    bool wants_time;          /* only for lack of pairs */

    struct interval throughput; /* the speedup in work per second */
    struct interval latency;    /* the same in latency, so above 1 if that is shorter */
    struct interval residue;    /* the speedup of split memory over memory as it was found */
    double restart_upper;       /* the most that a restart on each backing should show */
    double memory_change;
};

/* `risk` is that of the speedup's interval missing. */
void turns_judge(const struct turns *turns, const char *name, double risk,
                 struct trial_outcome *outcome);

/* Whether more pairs would add nothing that matters. */
bool outcome_is_settled(const struct trial_outcome *outcome);
