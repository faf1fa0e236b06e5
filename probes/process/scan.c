#include "probes/process/scan.h"

#include "probes/process/round.h"
#include "probes/process/smaps.h"

/* Hundreds of database backends that map one large buffer would take minutes. */
#define MAX_SECONDS 2

struct weighed_process {
    const struct process *process;
    struct process_memory memory;
    struct smaps_sizes sizes;
    double weight; /* to sort by */
};

static int heaviest_first(const void *a, const void *b)
{
    const struct weighed_process *left = a, *right = b;

    return left->weight == right->weight ? left->process->pid - right->process->pid
                                         : (left->weight < right->weight ? 1 : -1);
}

/* Sets the weight to the bytes in huge pages. Returns false if the THPs could not be read. */
static bool weigh(struct root *root, struct weighed_process *candidate, uint64_t thp_size,
                  double deadline)
{
    struct smaps_sizes *sizes = &candidate->sizes;
    int r = 0;

    if (candidate->memory.resident >= (double)thp_size) {
        sizes->thp_anon = sizes->thp_shmem = sizes->thp_file = NAN;
        r = monotonic() < deadline ? smaps_read_total(root, candidate->process, sizes) : -ETIME;
    }
    candidate->weight = or_zero(sizes->thp_anon) + or_zero(sizes->thp_shmem) +
                        or_zero(sizes->thp_file) + or_zero(candidate->memory.hugetlb);
    return r == 0 || r == -ESRCH;
}

/* The process is read again, since it may have ended or, being new, have become a round. */
static void add_to_scan(struct root *root, const struct weighed_process *candidate,
                        struct text *storage, struct process_scan *scan)
{
    struct huge_process huge = { .resident = candidate->memory.resident,
                                 .thp_anon = candidate->sizes.thp_anon,
                                 .thp_shmem = candidate->sizes.thp_shmem,
                                 .thp_file = candidate->sizes.thp_file,
                                 .hugetlb = candidate->memory.hugetlb };
    char cgroup[CGROUP_PATH_SIZE];

    process_read_cgroup(root, candidate->process->pid, cgroup);
    CLEAN_COPY(huge.cgroup, cgroup);
    if (process_read(root, candidate->process->pid, &huge.process) < 0 ||
        huge.process.started != candidate->process->started ||
        process_is_round(root, &huge.process))
        return;
    text_add(storage, (const char *)&huge, sizeof huge);
    scan->process = (struct huge_process *)storage->data;
    scan->count++;
}

int process_scan(struct root *root, size_t largest, struct text *storage, struct process_scan *scan)
{
    CLEANUP(process_list_free) struct process_list all = { 0 };
    CLEANUP(free_pointer) struct weighed_process *candidates = NULL;
    int r = process_list_read(root, NULL, &all);
    uint64_t thp_size = 0;
    size_t count = 0;
    double deadline;

    assert(!storage->length);
    *scan = (struct process_scan){ 0 };
    if (r < 0)
        return r;
    root_read_count(root, ROOT_ONCE, &thp_size, "%s/hpage_pmd_size", thp_directory(root));
    candidates = check_alloc(calloc(all.count + 1, sizeof *candidates));
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.process[i];
        struct process_memory memory;

        if (process->is_kernel_thread || process_is_round(root, process))
            continue;
        memory = process_read_memory(root, process->pid);
        if (!isnan(memory.resident))
            candidates[count++] =
                (struct weighed_process){ process, memory, .weight = memory.resident };
    }
    qsort(candidates, count, sizeof *candidates, heaviest_first);
    deadline = monotonic() + MAX_SECONDS;
    for (size_t i = 0; i < count; i++)
        scan->unreadable += !weigh(root, &candidates[i], thp_size, deadline);
    qsort(candidates, count, sizeof *candidates, heaviest_first);
    for (size_t i = 0; i < count && scan->count < largest && candidates[i].weight > 0; i++)
        add_to_scan(root, &candidates[i], storage, scan);
    return 0;
}
