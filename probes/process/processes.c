#include "probes/process/processes.h"

#include "probes/host/host.h"

/* Hundreds of database backends that map one large buffer would take minutes. */
#define MOST_SECONDS 2

enum {
    ANON,
    SHMEM,
    FILE_CACHE,
    HUGETLB
};
const char *const huge_kinds[HUGE_KINDS] = { "anon", "shmem", "file", "hugetlb" };

struct holder {
    const char *pid;
    double resident, huge[HUGE_KINDS];
    double weight; /* to sort by */
};

static double find(const char *text, const char *key)
{
    uint64_t bytes;

    return find_count(text, key, &bytes) == 0 ? (double)bytes : NAN;
}

/* A process's status is open to all and takes no lock. */
static bool read_status(struct root *root, struct holder *holder)
{
    char *text;

    if (root_read(root, ROOT_ONCE, &text, "proc/%s/status", holder->pid) < 0)
        return false;
    holder->resident = find(text, "VmRSS");
    holder->huge[HUGETLB] = find(text, "HugetlbPages");
    return !isnan(holder->resident);
}

/* Returns false if the process's THPs are closed to us. */
static bool read_thps(struct root *root, struct holder *holder)
{
    char *text;
    int r = root_read(root, ROOT_ONCE, &text, "proc/%s/smaps_rollup", holder->pid);

    if (r == 0) {
        holder->huge[ANON] = find(text, "AnonHugePages");
        holder->huge[SHMEM] = find(text, "ShmemPmdMapped");
        holder->huge[FILE_CACHE] = find(text, "FilePmdMapped");
    }
    /* Before 4.14 there is no rollup, although the process is still there. */
    return r != -EACCES && r != -EPERM &&
           (r != -ENOENT || root_read(root, ROOT_ONCE, &text, "proc/%s/status", holder->pid) < 0);
}

/* As the tracer names it: v1's memory cgroup if there is one, and otherwise the v2 cgroup. */
static void add_cgroup(struct root *root, const char *pid, struct text *path)
{
    char *text, *line;

    if (root_read(root, ROOT_ONCE, &text, "proc/%s/cgroup", pid) < 0)
        return;
    while ((line = next_line(&text))) {
        const char *start = strchr(line, '/');

        if (!start)
            continue;
        if (memmem(line, (size_t)(start - line), "memory", strlen("memory")) ||
            (skip_prefix(line, "0::/") && !path->length)) {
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
    if (root_read(root, ROOT_ONCE, &comm, "proc/%s/comm", holder->pid) < 0)
        return;
    comm[strlen(comm) - 1] = '\0';
    snapshot_real(snapshot, M_HOLDER_RESIDENT, LABELS(holder->pid, comm, text_string(&cgroup)),
                  holder->resident);
    for (size_t i = 0; i < HUGE_KINDS; i++)
        snapshot_real(snapshot, M_HOLDER_HUGE,
                      LABELS(holder->pid, comm, text_string(&cgroup), huge_kinds[i]),
                      holder->huge[i]);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct holder *left = a, *right = b;

    return left->weight == right->weight ? strverscmp(left->pid, right->pid)
                                         : (left->weight < right->weight ? 1 : -1);
}

int processes_collect(struct root *root, size_t largest, struct snapshot *snapshot)
{
    CLEANUP(names_free) struct names entries = { 0 };
    CLEANUP(free_pointer) struct holder *holders = NULL;
    uint64_t thp_size = 0, unreadable = 0, pid;
    size_t count = 0;
    double deadline;
    int r = root_list(root, ROOT_ONCE, &entries, "proc/.");

    if (r < 0)
        return r;
    root_read_count(root, ROOT_ONCE, &thp_size, "%s/hpage_pmd_size", thp_directory(root));
    holders = check_alloc(calloc(entries.count + 1, sizeof *holders));
    for (size_t i = 0; i < entries.count; i++) {
        holders[count] = (struct holder){ entries.name[i] };
        if (parse_count(entries.name[i], &pid) == 0 && read_status(root, &holders[count])) {
            holders[count].weight = holders[count].resident;
            count++;
        }
    }
    qsort(holders, count, sizeof *holders, heaviest_first);
    deadline = monotonic() + MOST_SECONDS;
    for (struct holder *holder = holders; holder < holders + count; holder++) {
        if (holder->resident >= (double)thp_size) {
            holder->huge[ANON] = holder->huge[SHMEM] = holder->huge[FILE_CACHE] = NAN;
            unreadable += monotonic() > deadline || !read_thps(root, holder);
        }
        holder->weight = 0;
        for (size_t i = 0; i < HUGE_KINDS; i++)
            holder->weight += fmax(0, holder->huge[i]);
    }
    qsort(holders, count, sizeof *holders, heaviest_first);
    for (size_t i = 0; i < MIN(count, largest) && holders[i].weight > 0; i++)
        add_holder(root, &holders[i], snapshot);
    snapshot_count(snapshot, M_HOLDERS_UNREADABLE, NULL, unreadable);
    return 0;
}
