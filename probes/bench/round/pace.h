/* Keeps a round in the gaps of other work. On an idle CPU it runs on. On a shared one it sleeps
 * between short steps, for so long that its budget lasts until shortly before its deadline.
 * SCHED_IDLE alone would not do: it ranks a task only within its own CPU cgroup, and a task of
 * another may have to wait for the end of a step. */
#pragma once

#include "probes/bench/round/load.h"
#include "probes/bench/stopwatch.h"

struct pace {
    /* Set by the owner. */
    struct load_meter *meter;
    double budget, deadline; /* CPU seconds, and seconds from the start */

    bool shared;
    double busy;       /* the share of the CPU that other work took lately */
    double overloaded; /* for how many seconds in a row that was above MOST_BUSY */

    double started, awake, cpu_at_rest;
    double changed, hold; /* when `shared` last changed, and how long it stays true at least */
    struct stopwatch window;
    struct load load;
};

/* In the thread that works, on a CPU that other work was found to keep this busy. */
void pace_start(struct pace *pace, double busy);

/* If the CPU is shared, sleeps: once a step's time is used up, or with `always` in any case. */
void pace_rest(struct pace *pace, bool always);

/* Expects one preemption that is no sign of a neighbour: a message wakes the daemon. */
void pace_excuse(struct pace *pace);

/* The CPU time of this process and its children. */
double cpu_seconds_used(void);
