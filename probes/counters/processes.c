/* The processes that map most huge pages. */
#include "probes/counters/collector.h"

static int read_processes(struct collection *collection)
{
    return process_scan(collection->root, collection->options->process_count, &collection->lists[0],
                        &collection->facts->processes);
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    const struct process_scan *scan = &collection->facts->processes;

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

static void link_list(struct collection *collection)
{
    struct process_scan *scan = &collection->facts->processes;

    scan->process = (struct huge_process *)collection->lists[0].data;
    scan->count = LIST_COUNT(collection->lists[0], struct huge_process);
}

const struct collector processes_collector = { read_processes, add_samples, RECORD(processes),
                                               link_list };
