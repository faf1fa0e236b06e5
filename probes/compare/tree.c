#include "probes/compare/tree.h"

#include <dirent.h>
#include <fcntl.h>

#include "lib/parse.h"

void processes_add(struct processes *processes, pid_t pid)
{
    if (powerof2(processes->count))
        processes->pid =
            check_alloc(reallocarray(processes->pid, MAX(1, 2 * processes->count), sizeof pid));
    processes->pid[processes->count++] = pid;
}

bool processes_has(const struct processes *processes, pid_t pid)
{
    for (size_t i = 0; i < processes->count; i++)
        if (processes->pid[i] == pid)
            return true;
    return false;
}

void processes_free(struct processes *processes)
{
    free(processes->pid);
    *processes = (struct processes){ 0 };
}

/* Reads a file of a process, up to about `limit` bytes. An empty one means that it has ended. */
static int read_process(pid_t pid, const char *name, size_t limit, struct text *content)
{
    CLEANUP(close_fd) int fd = -1;
    char path[64], block[4 * KIB];
    ssize_t length = 0;

    FORMAT(path, "/proc/%d/%s", pid, name);
    content->length = 0;
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    while (content->length < limit && (length = read(fd, block, sizeof block)) > 0)
        text_add(content, block, (size_t)length);
    return length >= 0 && content->length ? 0 : -ESRCH;
}

static void list_everyone(struct processes *pids, struct processes *parents)
{
    CLEANUP(text_free) struct text stat = { 0 };
    DIR *directory = opendir("/proc");
    uint64_t pid, parent;

    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        const char *at;

        if (parse_count(entry->d_name, &pid) < 0 || read_process((pid_t)pid, "stat", 1, &stat) < 0)
            continue;
        /* "812 (any) name) S 790 ..." */
        at = strrchr(text_string(&stat), ')');
        if (!at || strlen(at) < sizeof ") S")
            continue;
        at += strlen(") S");
        if (scan_count(&at, &parent) == 0) {
            processes_add(pids, (pid_t)pid);
            processes_add(parents, (pid_t)parent);
        }
    }
    closedir(directory);
}

void tree_list(struct processes *processes, bool children_only)
{
    CLEANUP(processes_free) struct processes pids = { 0 }, parents = { 0 };
    pid_t parent = getpid();

    processes_free(processes);
    list_everyone(&pids, &parents);
    for (size_t next = 0;; parent = processes->pid[next++]) {
        for (size_t i = 0; i < parents.count; i++) {
            if (parents.pid[i] == parent) {
                processes_add(processes, pids.pid[i]);
                parents.pid[i] = -1; /* the listing is not atomic, so it could hold a cycle */
            }
        }
        if (children_only || next == processes->count)
            return;
    }
}

double footprint_add(struct footprint_sum *sum, char *smaps)
{
    enum {
        ANONYMOUS,
        OWN_ANONYMOUS,
        ANONYMOUS_THP,
        OWN_SHARED,
        SHARED_THP,
        PRIVATE_HUGETLB,
        SHARED_HUGETLB
    };
    static const char *const keys[] = { "Anonymous",     "Pss_Anon",       "AnonHugePages",
                                        "Pss_Shmem",     "ShmemPmdMapped", "Private_Hugetlb",
                                        "Shared_Hugetlb" };
    double bytes[LENGTH(keys)] = { 0 }, own;
    uint64_t count;

    for (const char *line; (line = next_line(&smaps));)
        for (size_t i = 0; i < LENGTH(keys); i++)
            if (find_count(line, keys[i], &count) == 0)
                bytes[i] += (double)count;

    /* Only ordinary pages have a proportional count, and those only since Linux 5.3. Huge pages
     * inherited over fork are taken to be shared as much as the rest, and those of shared mappings
     * to be the same ones in every process. */
    own = bytes[OWN_ANONYMOUS] > 0 ? bytes[OWN_ANONYMOUS] : bytes[ANONYMOUS];
    sum->anonymous += own;
    sum->anonymous_thp += own * bytes[ANONYMOUS_THP] / fmax(bytes[ANONYMOUS], 1);
    sum->shared += bytes[OWN_SHARED];
    sum->shared_thp = fmax(sum->shared_thp, bytes[SHARED_THP]);
    sum->private_hugetlb += bytes[PRIVATE_HUGETLB];
    sum->shared_hugetlb = fmax(sum->shared_hugetlb, bytes[SHARED_HUGETLB]);
    return own + bytes[OWN_SHARED] + bytes[PRIVATE_HUGETLB] + bytes[SHARED_HUGETLB];
}

struct footprint footprint_of(const struct footprint_sum *sum)
{
    double shared = fmax(sum->shared, sum->shared_thp);
    double hugetlb = sum->private_hugetlb + sum->shared_hugetlb;

    return (struct footprint){ .total = sum->anonymous + shared + hugetlb,
                               .shared = shared,
                               .thp = sum->anonymous_thp + sum->shared_thp,
                               .hugetlb = hugetlb };
}

/* Leaves *runtime alone if the process has ended. */
static void find_runtime(pid_t pid, enum runtime *runtime)
{
    static const struct {
        const char *mapped;
        enum runtime runtime;
    } signs[] = {
        { "/libjvm.so", RUNTIME_JVM },        { "/libjemalloc", RUNTIME_JEMALLOC },
        { "/libmimalloc", RUNTIME_MIMALLOC }, { "/libtcmalloc", RUNTIME_TCMALLOC },
        { "/bin/python", RUNTIME_PYTHON },    { "/libc.so.6", RUNTIME_GLIBC },
        { "/libc-2.", RUNTIME_GLIBC },        { "", RUNTIME_OTHER_LIBC },
    };
    /* The type and name of the ELF note that holds Go's build id. */
    static const char go_note[] = "\4\0\0\0Go\0";
    CLEANUP(text_free) struct text maps = { 0 }, head = { 0 };
    size_t i = 0;

    /* The executable comes second: while it can be read, the map was not cut short by an exit. */
    if (read_process(pid, "maps", 16 * MIB, &maps) < 0 ||
        read_process(pid, "exe", 4 * KIB, &head) < 0)
        return;
    while (!strstr(text_string(&maps), signs[i].mapped))
        i++;
    *runtime = memmem(text_string(&head), head.length, go_note, sizeof go_note) ? RUNTIME_GO
                                                                                : signs[i].runtime;
}

void tree_sample(const struct processes *processes, struct peak *peak)
{
    CLEANUP(text_free) struct text smaps = { 0 };
    struct footprint_sum sum = { 0 };
    double most = 0;
    pid_t largest = 0;

    for (size_t i = 0; i < processes->count; i++) {
        int r = read_process(processes->pid[i], "smaps_rollup", SIZE_MAX, &smaps);
        double bytes;

        if (r == -ENOENT) /* before Linux 4.14 */
            r = read_process(processes->pid[i], "smaps", SIZE_MAX, &smaps);
        peak->denied |= r == -EACCES || r == -EPERM;
        bytes = r < 0 ? 0 : footprint_add(&sum, smaps.data);
        if (bytes > most) {
            most = bytes;
            largest = processes->pid[i];
        }
    }
    if (!largest)
        return;
    peak->samples++;
    if (footprint_of(&sum).total >= peak->footprint.total) {
        peak->footprint = footprint_of(&sum);
        find_runtime(largest, &peak->runtime);
    }
}
