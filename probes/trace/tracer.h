/* Stalls and background work, traced with eBPF and summed in the kernel. */
#pragma once

#include "probes/metrics/snapshot.h"

#define TRACER_KEPT_STALLS 1000
#define TRACER_KEPT_TASKS 1000

struct trace_config {
    double threshold;    /* a stall at least this long is also kept as an event */
    unsigned event_rate; /* events a second */
    unsigned max_series; /* tasks that get series of their own */
    double expiry;       /* idle seconds after which a task loses its series */
    bool fallbacks;
};

/* One long compaction pass or reclaim. thpmon's own are never among them. Names are cleaned. */
struct stall {
    double time; /* when it ended, in seconds since 1970 */
    double seconds;
    int pid;
    int order, numa_node; /* -1 if the kernel does not tell */
    const char *kind, *outcome;
    char *comm, *cgroup;
};

/* The stalls of one kind since tracing began. Empty names stand for all that have no row. */
struct staller {
    const char *kind, *comm, *cgroup;
    uint64_t count;
    double seconds;
};

struct tracer;

/* Returns NULL, with the cause and its remedy in `note`, if nothing can be traced. Otherwise `note`
 * names the features that this kernel lacks, or is empty. */
struct tracer *tracer_open(const struct trace_config *config, char note[REASON_SIZE]);
void tracer_close(struct tracer **tracer);

/* Applies all of the config but `fallbacks`. */
void tracer_adjust(struct tracer *tracer, const struct trace_config *config);

/* Takes in what the kernel has gathered. The descriptor is readable when that cannot wait. */
void tracer_read(struct tracer *tracer);
int tracer_fd(const struct tracer *tracer);

/* Sleeps, and reads as needed. A signal ends it early. With a NULL tracer it only sleeps. */
void tracer_wait(struct tracer *tracer, double seconds);

/* The same, but ends and returns true as soon as `fd` is readable. */
bool tracer_wait_for(struct tracer *tracer, int fd, double seconds);

/* Reads, then adds the samples. A task series that has appeared since the same `scraper` last came
 * is 0 this once, so that increase() sees its first burst. With NULL, all are true totals. */
void tracer_collect(struct tracer *tracer, struct snapshot *snapshot, const char *scraper);

/* The oldest kept stall after *cursor, which starts at 0 and is moved on; NULL if there is none.
 * It lasts until the next read. */
const struct stall *tracer_next_stall(const struct tracer *tracer, uint64_t *cursor);

/* Returns an array to free, the longest time first. Its names last until the next read. */
struct staller *tracer_stallers(const struct tracer *tracer, size_t *count);
