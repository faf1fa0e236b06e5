#include "probes/counters/self.h"

#include <sys/resource.h>

#include "lib/parse.h"

static void add_cpu(struct snapshot *snapshot, enum metric_id metric, int who, pid_t helper)
{
    struct rusage usage;
    double more = 0;
    clockid_t clock;

    if (helper && clock_getcpuclockid(helper, &clock) == 0)
        more = floor(1e6 * clock_seconds(clock)) / 1e6;
    if (getrusage(who, &usage) == 0)
        snapshot_real(snapshot, metric, NULL,
                      timeval_seconds(usage.ru_utime) + timeval_seconds(usage.ru_stime) + more);
}

static void add_descriptors(struct root *self, struct snapshot *snapshot)
{
    CLEANUP(names_free) struct names descriptors = { 0 };
    struct rlimit limit;
    struct stat status;

    /* From Linux 6.2 the directory's size is the count. Listing it costs a tenth of a scrape. */
    if (root_stat(self, "proc/self/fd", &status) == 0 && status.st_size > 0)
        snapshot_count(snapshot, M_PROCESS_OPEN_FDS, NULL, (uint64_t)status.st_size);
    else if (root_list(self, ROOT_KEEP_OPEN, &descriptors, "proc/self/fd") == 0)
        snapshot_count(snapshot, M_PROCESS_OPEN_FDS, NULL, descriptors.count);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        snapshot_count(snapshot, M_PROCESS_MAX_FDS, NULL, limit.rlim_cur);
}

void self_add_samples(struct root *self, double started, pid_t helper, struct snapshot *snapshot)
{
    uint64_t page = (uint64_t)getpagesize(), size, resident;
    char *text;

    add_cpu(snapshot, M_PROCESS_CPU, RUSAGE_SELF, 0);
    add_cpu(snapshot, M_PROCESS_CHILDREN_CPU, RUSAGE_CHILDREN, helper);
    snapshot_real(snapshot, M_PROCESS_START, NULL, floor(started));
    add_descriptors(self, snapshot);
    if (root_read(self, ROOT_KEEP_OPEN, &text, "proc/self/statm") == 0) {
        const char *at = text;

        if (scan_count(&at, &size) == 0 && scan_count(&at, &resident) == 0) {
            snapshot_count(snapshot, M_PROCESS_VIRTUAL, NULL, size * page);
            snapshot_count(snapshot, M_PROCESS_RESIDENT, NULL, resident * page);
        }
    }
}
