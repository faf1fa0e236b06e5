/* The processes that map most huge pages. */
#include "probes/counters/collector.h"

static int read_processes(struct collection *collection)
{
    return process_scan(collection->root, collection->options->process_count, &collection->lists[0],
                        &collection->facts->processes);
}

static void finish(struct collection *collection)
{
    struct process_scan *scan = &collection->facts->processes;
    struct snapshot *snapshot = &collection->samples;

    scan->process = (struct huge_process *)collection->lists[0].data;
    scan->count = collection->lists[0].length / sizeof *scan->process;
    for (size_t i = 0; i < scan->count; i++) {
        const struct huge_process *huge = &scan->process[i];
        const struct word number = show_count((uint64_t)huge->process.pid);
        const char *pid = number.text, *comm = huge->process.comm, *cgroup = huge->cgroup;

        snapshot_real(snapshot, M_HOLDER_RESIDENT, LABELS(pid, comm, cgroup), huge->resident);
        snapshot_real(snapshot, M_HOLDER_HUGE, LABELS(pid, comm, cgroup, "anon"), huge->thp_anon);
        snapshot_real(snapshot, M_HOLDER_HUGE, LABELS(pid, comm, cgroup, "shmem"), huge->thp_shmem);
        snapshot_real(snapshot, M_HOLDER_HUGE, LABELS(pid, comm, cgroup, "file"), huge->thp_file);
        snapshot_real(snapshot, M_HOLDER_HUGE, LABELS(pid, comm, cgroup, "hugetlb"), huge->hugetlb);
    }
    snapshot_count(snapshot, M_HOLDERS_UNREADABLE, NULL, scan->unreadable);
}

const struct collector processes_collector = { read_processes, RECORD(processes), finish };
