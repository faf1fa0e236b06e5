/* How busy other work keeps the CPU that the calling thread is bound to. /proc/stat cannot tell:
 * it samples at the clock's ticks, so a task that wakes every 2 ms reads as 0% or as 100%. This
 * counts the time that the thread waited for its CPU, and samples at random times while it sleeps.
 * That needs a policy which does not preempt on waking: SCHED_BATCH or SCHED_IDLE. */
#pragma once

#include "probes/host/root.h"

struct load_meter {
    struct root *root;
    pid_t thread;
    uint64_t random;
    bool doubts_slow_wakes; /* see load_sleep. A full CPU can then read as less than that */
    double sampled_busy, sampled, slept; /* seconds */
};

/* Seconds so far. `busy` is NAN if the kernel does not tell. */
struct load {
    double busy, total;
};

struct load_meter load_meter_new(struct root *root);

/* Sleeps for a random time with this mean. */
void load_sleep(struct load_meter *meter, double seconds);

struct load load_read(const struct load_meter *meter);

/* What a hypervisor takes from a waiting thread counts as busy, and not always towards the total.
 */
static inline double load_between(struct load from, struct load to)
{
    double share = (to.busy - from.busy) / (to.total - from.total);

    return share > 1 ? 1 : share;
}
