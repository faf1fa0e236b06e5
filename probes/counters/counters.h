/* The collectors: one for each kernel source, run together to fill a snapshot. */
#pragma once

#include "probes/host/host.h"
#include "probes/metrics/snapshot.h"

#define MAX_COLLECTORS 32

/* A 32-bit kernel counter, widened so that it never falls. */
struct widened {
    uint64_t last, wraps;
};

/* khugepaged and the kcompactd of each node. */
#define MAX_KTHREADS (MAX_NODES + 1)
#define KTHREAD_LIST "proc/2/task/2/children"
struct kthreads {
    struct kthread {
        char name[16];
        uint64_t pid;
        bool gone;
        uint64_t ticks, carried; /* its own, and those of earlier threads of that name */
    } thread[MAX_KTHREADS];
    size_t count;
    double searched; /* monotonic seconds; 0 before the first search */
};

/* What the collectors keep between readings. */
struct counters {
    struct root *root;
    struct host host;
    bool host_known;
    uint32_t disabled; /* one bit for each row of collectors[] */
    bool every_thp_size;
    struct widened pages_collapsed, full_scans;
    struct kthreads kthreads;
    int status[MAX_COLLECTORS];
    struct names nodes; /* within one reading only, once a collector has listed them */

    /* If set, is told when a collector starts to fail, with the cause, or recovers, with NULL. */
    void (*on_change)(const char *collector, const char *cause);
};

struct collector {
    const char *name, *source;
    /* Returns a negative errno with the cause in root->error. Its samples are then dropped. */
    int (*collect)(struct counters *counters, struct snapshot *snapshot);
};

extern const struct collector collectors[];
extern const size_t collector_count;

/* Adds a fresh reading of every enabled collector. */
void counters_collect(struct counters *counters, struct snapshot *snapshot);

/* Adds the process_* series of the calling process. `self` reads its own /proc. */
void collect_process(struct root *self, double started, struct snapshot *snapshot);

/* Parses "some avg10=1.50 avg60=0.30 avg300=0.06 total=1321842" for `kind`, some or full. */
struct pressure {
    double recent_ratio, seconds;
};
int parse_pressure(const char *text, const char *kind, struct pressure *pressure);

/* Cuts the next memory option, such as "hugepages=64", out of a kernel command line. No other
 * option, and no argument of init, is ever returned. NULL at the end. */
char *next_memory_option(char **rest);

/* Whether this content of a /proc/PID/stat is that of a thread whose time is collected. */
bool is_watched_kthread(const char *stat);
