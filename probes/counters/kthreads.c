/* The CPU time of kcompactd and khugepaged, from their /proc/PID/stat. They are found once, among
 * the children of kthreadd, so the number of processes on the host does not matter. */
#include <inttypes.h>

#include "probes/counters/collector.h"

#define TICKS_PER_SECOND 100 /* USER_HZ */
#define SEARCH_PAUSE 60
#define NEWEST_SEARCHED 64
#define MAX_KTHREADS (MAX_NODES + 1) /* the kcompactd of each node, and khugepaged */

struct kthread {
    char name[16];
    uint64_t pid;
    bool gone;
    uint64_t ticks, carried; /* its own, and those of earlier threads of that name */
};

struct known_kthreads {
    double searched; /* monotonic seconds; 0 before the first search */
    size_t count;
    struct kthread thread[MAX_KTHREADS];
};

static bool parse_watched(const char *stat, struct kthread *thread)
{
    struct process process;

    if (process_parse(stat, &process) < 0 || !process.is_kernel_thread)
        return false;
    FORMAT(thread->name, "%.15s", process.comm);
    thread->ticks = process.cpu_ticks;
    return streq(process.comm, "khugepaged") || skip_prefix(process.comm, "kcompactd");
}

bool is_watched_kthread(const char *stat)
{
    struct kthread thread;

    return parse_watched(stat, &thread);
}

static bool read_watched(struct root *root, enum root_caching caching, uint64_t pid,
                         struct kthread *thread)
{
    char *stat;

    return root_read(root, caching, &stat, "proc/%" PRIu64 "/stat", pid) == 0 &&
           parse_watched(stat, thread);
}

static struct kthread *find_kthread(struct known_kthreads *known, const char *name)
{
    for (size_t i = 0; i < known->count; i++)
        if (streq(known->thread[i].name, name))
            return &known->thread[i];
    return NULL;
}

static void watch_if_wanted(struct root *root, struct known_kthreads *known, uint64_t pid)
{
    struct kthread found = { .pid = pid }, *thread;

    if (!read_watched(root, ROOT_ONCE, pid, &found))
        return;
    thread = find_kthread(known, found.name);
    if (thread)
        found.carried = thread->carried + (thread->pid == pid ? 0 : thread->ticks);
    else if (known->count < MAX_KTHREADS)
        thread = &known->thread[known->count++];
    if (thread)
        *thread = found;
}

/* The list has the newest threads last. */
static void search(struct root *root, struct known_kthreads *known, bool newest_only)
{
    CLEANUP(free_pointer) char *list = NULL;
    size_t left = 0;
    const char *at;
    uint64_t pid;

    /* This file alone has no newline at its end. */
    if (root_read_bytes(root, ROOT_FILE_LIMIT, KTHREAD_LIST) < 0)
        return;
    list = check_alloc(strdup(root->content.data));
    for (at = list; scan_count(&at, &pid) == 0;)
        left++;
    for (at = list; scan_count(&at, &pid) == 0; left--)
        if (!newest_only || left <= NEWEST_SEARCHED)
            watch_if_wanted(root, known, pid);
}

/* khugepaged ends when THP is switched off. Enabling a single size can start it again, which is
 * rare, so while THP is off only the newest threads are searched. */
static bool thp_is_on(struct root *root)
{
    char mode[MODE_SIZE];

    return root_read_mode(root, ROOT_KEEP_OPEN, mode, "%s/enabled", thp_directory(root)) == 0 &&
           !streq(mode, "never");
}

static int read_kthreads(struct collection *collection)
{
    struct known_kthreads *known = collection->state ?: check_alloc(calloc(1, sizeof *known));
    const struct kthread *khugepaged = find_kthread(known, "khugepaged");
    struct kthread_times *times = &collection->facts->kthreads;
    struct root *root = collection->root;

    collection->state = known;
    if (known->searched == 0 ||
        ((!khugepaged || khugepaged->gone) && monotonic() - known->searched >= SEARCH_PAUSE)) {
        search(root, known, known->count > 0 && !thp_is_on(root));
        known->searched = monotonic();
    }
    for (size_t i = 0; i < known->count; i++) {
        struct kthread *thread = &known->thread[i], now;
        double *sum = streq(thread->name, "khugepaged") ? &times->khugepaged : &times->kcompactd;
        double seconds;

        thread->gone =
            !read_watched(root, thread->gone ? ROOT_ONCE : ROOT_KEEP_OPEN, thread->pid, &now) ||
            !streq(now.name, thread->name);
        if (!thread->gone)
            thread->ticks = MAX(thread->ticks, now.ticks);
        seconds = (double)(thread->carried + thread->ticks) / TICKS_PER_SECOND;
        *sum = sum_known(*sum, seconds);
        snapshot_real(&collection->samples, M_KTHREAD_CPU, LABELS(thread->name), seconds);
    }
    if (known->count)
        return 0;
    return root_blame(root, -ESRCH, KTHREAD_LIST, "shows neither kcompactd nor khugepaged");
}

const struct collector kthreads_collector = { read_kthreads, RECORD(kthreads) };
