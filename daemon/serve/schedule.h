/* When the next try at a round is due, what it runs, and with how much CPU time. All tries within
 * one interval share one budget. Times are passed in, in monotonic seconds. */
#pragma once

#include "daemon/serve/backoff.h"
#include "probes/bench/outcome.h"

struct schedule {
    /* Set by the owner. */
    double interval, budget;
    struct selection wanted;
    uint64_t random;
    struct backoff rests;

    uint64_t period;                      /* counts the intervals that had a try */
    uint64_t last_turn[EXPERIMENT_COUNT]; /* the period, by row of experiments[] */
    double closes, spent;                 /* this period's end, and its CPU seconds so far */
    double retry, stall_delay;            /* seconds, and intervals */
};

/* What one try may do. With no experiment, it only tries a few faults. */
struct round_plan {
    struct selection selection;
    double budget;
};

/* Ends the period, so that the next try has every experiment and a whole budget. */
void schedule_reset(struct schedule *schedule);

/* The experiments that are due and that this period still lacks, those that have waited longest
 * first. */
struct round_plan schedule_plan(struct schedule *schedule, double now);

/* Notes that the experiment has had its turn. An unknown name is ignored. */
void schedule_finished(struct schedule *schedule, const char *experiment);

/* Returns the seconds until the next try. */
double schedule_ended(struct schedule *schedule, const struct round_plan *plan,
                      const struct round_outcome *outcome);
