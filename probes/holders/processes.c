#include "probes/holders/processes.h"

#include "probes/host.h"

enum {
    ANON,
    SHMEM,
    FILE_CACHE,
    HUGETLB
};
const char *const huge_kinds[HUGE_KINDS] = { "anon", "shmem", "file", "hugetlb" };

struct holder {
    const char *pid;
    double resident, huge[HUGE_KINDS], total;
};

static double find(const char *text, const char *key)
{
    uint64_t bytes;

    return find_count(text, key, &bytes) == 0 ? (double)bytes : NAN;
}

/* Returns false if the process's THPs are closed to us. Its status is open to all and takes no
 * lock, so it spares those that are too small to hold a THP. */
static bool read_holder(struct root *root, double thp_size, struct holder *holder)
{
    char *text;
    int r = 0;

    if (root_read(root, &text, "proc/%s/status", holder->pid) < 0)
        return true;
    holder->resident = find(text, "VmRSS");
    holder->huge[HUGETLB] = find(text, "HugetlbPages");
    if (holder->resident >= thp_size) {
        r = root_read(root, &text, "proc/%s/smaps_rollup", holder->pid);
        holder->huge[ANON] = r < 0 ? NAN : find(text, "AnonHugePages");
        holder->huge[SHMEM] = r < 0 ? NAN : find(text, "ShmemPmdMapped");
        holder->huge[FILE_CACHE] = r < 0 ? NAN : find(text, "FilePmdMapped");
    }
    for (size_t i = 0; i < HUGE_KINDS; i++)
        holder->total += fmax(0, holder->huge[i]);
    /* Before 4.14 there is no rollup, although the process is still there. */
    return r != -EACCES && r != -EPERM &&
           (r != -ENOENT || root_read(root, &text, "proc/%s/status", holder->pid) < 0);
}

/* As the tracer names it: v1's memory cgroup if there is one, and otherwise the v2 cgroup. */
static void add_cgroup(struct root *root, const char *pid, struct text *path)
{
    char *text, *line;

    if (root_read(root, &text, "proc/%s/cgroup", pid) < 0)
        return;
    while ((line = next_line(&text))) {
        const char *start = strchr(line, '/');
        bool is_v1 = start && memmem(line, (size_t)(start - line), "memory", strlen("memory"));

        if (is_v1 || (after(line, "0::/") && !path->length)) {
            path->length = 0;
            text_put(path, start);
        }
    }
}

static void add_holder(struct root *root, const struct holder *holder, struct snapshot *snapshot)
{
    CLEANUP(text_free) struct text cgroup = { 0 };
    char *comm;

    add_cgroup(root, holder->pid, &cgroup);
    if (root_read(root, &comm, "proc/%s/comm", holder->pid) < 0)
        return;
    comm[strlen(comm) - 1] = '\0';
    snapshot_real(snapshot, M_HOLDER_RESIDENT, LABELS(holder->pid, comm, text_string(&cgroup)),
                  holder->resident);
    for (size_t i = 0; i < HUGE_KINDS; i++)
        snapshot_real(snapshot, M_HOLDER_HUGE,
                      LABELS(holder->pid, comm, text_string(&cgroup), huge_kinds[i]),
                      holder->huge[i]);
}

static int largest_first(const void *a, const void *b)
{
    const struct holder *left = a, *right = b;

    return left->total == right->total ? strverscmp(left->pid, right->pid)
                                       : (left->total < right->total ? 1 : -1);
}

int processes_collect(struct root *root, size_t largest, struct snapshot *snapshot)
{
    CLEANUP(names_free) struct names entries = { 0 };
    CLEANUP(free_pointer) struct holder *holders = NULL;
    uint64_t thp_size = 0, unreadable = 0, pid;
    size_t count = 0;
    int r = root_list(root, &entries, "proc/.");

    if (r < 0)
        return r;
    root_read_count(root, &thp_size, "%s/hpage_pmd_size", thp_directory(root));
    holders = must(calloc(entries.count + 1, sizeof *holders));
    for (size_t i = 0; i < entries.count; i++) {
        if (parse_count(entries.name[i], &pid) < 0)
            continue;
        holders[count] = (struct holder){ entries.name[i] };
        unreadable += !read_holder(root, (double)thp_size, &holders[count]);
        count += holders[count].total > 0;
    }
    qsort(holders, count, sizeof *holders, largest_first);
    for (size_t i = 0; i < MIN(count, largest); i++)
        add_holder(root, &holders[i], snapshot);
    snapshot_count(snapshot, M_HOLDERS_UNREADABLE, NULL, unreadable);
    return 0;
}
