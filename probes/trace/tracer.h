/* Stalls and background work, traced with eBPF and summed in the kernel. */
#pragma once

#include "probes/metrics/snapshot.h"
#include "probes/trace/kinds.h"

#define TRACER_KEPT_STALLS 1000
#define TRACER_KEPT_TASKS 1000

extern const char *const kind_names[KINDS];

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
    enum trace_kind kind;
    const char *outcome;
    char *comm, *cgroup;
};

/* The stalls or collapses of the processes with one name in one cgroup. Empty names stand for all
 * that are not listed. */
struct task_total {
    enum trace_kind kind;
    const char *comm, *cgroup;
    uint64_t count;
    double seconds;
    uint64_t gained; /* compactions that made a block, or base pages that collapses added */
    unsigned order;  /* of its latest compaction, or 0 */
};

struct tracer;

/* Returns NULL, with the cause and its remedy in `note`, if nothing can be traced. Otherwise `note`
 * names the features that this kernel lacks, or is empty. */
struct tracer *tracer_open(const struct trace_config *config, char note[REASON_SIZE]);
void tracer_close(struct tracer **tracer);

/* Applies all of the config but `fallbacks`. */
void tracer_adjust(struct tracer *tracer, const struct trace_config *config);

/* Fetches what the kernel has counted. The descriptor becomes readable when that is urgent. */
void tracer_read(struct tracer *tracer);
int tracer_fd(const struct tracer *tracer);

/* Sleeps, and reads as needed unless the tracer is NULL. A signal ends it early. Returns true as
 * soon as `fd`, which may be -1, is readable. */
bool tracer_wait(struct tracer *tracer, int fd, double seconds);

/* Reads, then adds the samples. A task series that has appeared since the same `scraper` last came
 * is 0 this once, so that increase() sees its first burst. With NULL, all are true totals. */
void tracer_collect(struct tracer *tracer, struct snapshot *snapshot, const char *scraper);

/* The oldest kept stall after *cursor, which starts at 0 and is moved on; NULL if there is none.
 * It lasts until the next read. */
const struct stall *tracer_next_stall(const struct tracer *tracer, uint64_t *cursor);

/* Both return an array to free, whose names last until the next read. The first has the stalls of
 * all kept tasks, the longest time first. The second has what each task has added since the
 * last call, whether or not it has a series. */
struct task_total *tracer_tasks(const struct tracer *tracer, size_t *count);
struct task_total *tracer_take_changes(struct tracer *tracer, size_t *count);

/* How many of the tasks' stalls fell into each bucket. Returns false if the kind is not traced. */
bool tracer_durations(const struct tracer *tracer, enum trace_kind kind, double counts[BUCKETS]);

/* A bucket's upper bound; INFINITY for the last. */
double bucket_seconds(size_t bucket);
