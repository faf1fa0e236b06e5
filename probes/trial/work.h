/* How much a service has worked: the user's counter, and the CPU time of its processes. */
#pragma once

#include <signal.h>

#include "probes/trial/plan.h"

/* The whole text is one number that is not negative, with optional white space around it. */
bool counter_parse(const char *text, double *value);

/* Runs the shell command, which gets 10 s. `flag` names it in the error. */
bool counter_read(const char *flag, const char *command, const volatile sig_atomic_t *interrupted,
                  double *value, char error[REASON_SIZE]);

struct cpu_reading {
    double time, seconds;
    size_t processes; /* that are still there; two readings compare only if they agree in this */
};
struct cpu_reading cpu_read(const struct trial_plan *plan);

/* For each thread of a plan, the time for which it has run or waited for a CPU. */
struct thread_times {
    double time;
    struct thread_time {
        uint64_t id;
        double runnable;
    } * thread;
    size_t count;
};
void thread_times_read(struct thread_times *times, struct root *root,
                       const struct trial_plan *plan);
void thread_times_free(struct thread_times *times);

/* Whether some thread has hardly slept between the two readings. */
bool threads_are_saturated(const struct thread_times *before, const struct thread_times *after);
