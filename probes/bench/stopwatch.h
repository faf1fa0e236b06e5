/* Times a piece of the calling thread's work, and tells whether another task interrupted it. */
#pragma once

#include <sys/resource.h>

#include "lib/base.h"

struct stopwatch {
    double wall, cpu; /* seconds */
    long preemptions;
};

static inline struct stopwatch stopwatch_start(void)
{
    struct stopwatch start;
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    start.preemptions = usage.ru_nivcsw;
    start.cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    start.wall = monotonic();
    return start;
}

static inline struct stopwatch stopwatch_since(struct stopwatch start)
{
    struct stopwatch elapsed = { .wall = monotonic() - start.wall };
    struct rusage usage;

    elapsed.cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start.cpu;
    getrusage(RUSAGE_THREAD, &usage);
    elapsed.preemptions = usage.ru_nivcsw - start.preemptions;
    return elapsed;
}

/* The time that went to other tasks. Without a preemption, time off the CPU is the work's own: it
 * slept in the kernel, or waited for a hypervisor. */
static inline double stopwatch_lost(struct stopwatch elapsed)
{
    return elapsed.preemptions ? fmax(0, elapsed.wall - elapsed.cpu) : 0;
}
