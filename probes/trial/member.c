#include "probes/trial/member.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "lib/privileges.h"
#include "probes/services/classify.h"

/* Descriptors that must stay free: for reading /proc, the counter's command and the marks. */
#define SPARE_DESCRIPTORS 64

#define PID_BITS 22

const struct exclusion_name exclusion_names[] = {
    [LEFT_SHARED] = { "shared", "is shared memory, which cannot be split again" },
    [LEFT_FORKED] = { "forked", "is shared with a forked process or through KSM, and a collapse "
                                "would copy it" },
    [LEFT_OPTED_OUT] = { "opted_out", "has opted out of huge pages" },
    [LEFT_LOCKED] = { "locked",
                      "is locked, read-only or under userfaultfd, and could not be put back" },
    [LEFT_SWAPPED] = { "swapped", "lies among pages that are swapped out" },
    [LEFT_HUGETLB] = { "hugetlb", "is on hugetlb pages" },
    [LEFT_TOO_SMALL] = { "too_small", "lies in mappings or edges that can't hold a huge page" },
    [LEFT_LAZILY_FREED] = { "lazily_freed", "lies among pages given up with MADV_FREE, which a "
                                            "collapse would take back" },
    [LEFT_SEVERAL_NODES] = { "several_nodes", "is spread over NUMA nodes, and a collapse would "
                                              "gather it on one" },
    [LEFT_SMALLER_THPS] = { "smaller_thps", "is on smaller or partly mapped THPs, which a trial "
                                            "could not make again" },
    [LEFT_ZEROES] = { "zeroes", "lies among pages of zeroes that it has touched, which a split "
                                "would take from it" },
    [LEFT_SPARSE] = { "sparse", "lies among more holes than a trial may fill" },
};

int member_advise(const struct member *member, uint64_t address, uint64_t length, int advice)
{
    struct iovec range = { (void *)(uintptr_t)address, length };

    return syscall(SYS_process_madvise, member->pidfd, &range, 1, advice, 0) < 0 ? -errno : 0;
}

static int refuse(const struct member *member, int r, char *error)
{
    const char *cause = strerror(-r);

    if (r == -EPERM && !has_capability(CAP_SYS_NICE))
        cause = "that takes CAP_SYS_NICE, so run it as root";
    else if (r == -EACCES && !has_capability(CAP_SYS_PTRACE))
        cause = "that takes CAP_SYS_PTRACE and CAP_SYS_NICE, so run it as root";
    else if (r == -EPERM || r == -EACCES || r == -ENOSYS)
        cause = "a seccomp filter or a security module forbids process_madvise";
    set_error(error, "cannot move the pages of process %d: %s", member->process.pid, cause);
    return r;
}

bool member_has_ended(const struct member *member)
{
    return poll(&(struct pollfd){ member->pidfd, POLLIN }, 1, 0) > 0;
}

/* Its pid namespace and its pid there, which are the same from wherever it is seen. */
static int read_identity(struct root *root, pid_t pid, uint64_t *identity)
{
    char path[64], *status, *line;
    struct stat namespace;
    int r;

    FORMAT(path, "proc/%d/ns/pid", pid);
    if (root_stat(root, path, &namespace) < 0)
    namespace.st_ino = 0; /* a kernel without pid namespaces */
    r = root_read(root, ROOT_ONCE, &status, "proc/%d/status", pid);
    if (r < 0)
        return r;
    line = strstr(status, "\nNSpid:");
    if (line) {
        *strchrnul(line + 1, '\n') = '\0';
        pid = (pid_t)strtol(strrchr(line, '\t') ?: line, NULL, 10);
    }
    *identity = (uint64_t) namespace.st_ino << PID_BITS | (uint64_t)pid;
    return 0;
}

/* A second trial would take the moves of the first for the state to put back. A lock on a file in
 * /proc would miss one that uses another mount of it. Before Linux 6.9 all pidfds are one inode, so
 * each process has its own byte. */
static int keep_other_trials_off(const struct member *member, struct root *root, char *error)
{
    struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };
    uint64_t identity = 0;
    int r = read_identity(root, member->process.pid, &identity);

    if (r < 0) {
        set_error(error, "%s", root->error);
        return r;
    }
    lock.l_start = (off_t)identity;
    if (fcntl(member->pidfd, F_OFD_SETLK, &lock) == 0)
        return 0;
    r = -errno;
    if (r == -EAGAIN || r == -EACCES)
        set_error(error, "another trial is running on process %d", member->process.pid);
    else
        set_error(error, "cannot lock process %d: %s", member->process.pid, strerror(-r));
    return r;
}

static int open_pages(struct member *member, struct root *root, uint64_t thp_size, char *error)
{
    int r = pagemap_open(&member->pagemap, root, member->process.pid, thp_size);

    r = r ?: pagemap_open_contents(&member->pagemap, root, member->process.pid);
    if (r < 0)
        set_error(error, "%s", root->error);
    return r;
}

int member_open(struct member *member, struct root *root, uint64_t thp_size,
                char error[REASON_SIZE])
{
    struct rlimit files = { RLIM_INFINITY };
    struct process now;
    int r;

    member->pagemap = NO_PAGEMAP;
    member->pidfd = (int)syscall(SYS_pidfd_open, member->process.pid, 0);
    if (member->pidfd < 0)
        return refuse(member, -errno, error);
    getrlimit(RLIMIT_NOFILE, &files);
    if ((rlim_t)member->pidfd + SPARE_DESCRIPTORS > files.rlim_cur) {
        set_error(error, "it has too many processes for the limit of %s open files (ulimit -n)",
                  show_count(files.rlim_cur).text);
        return -EMFILE;
    }
    r = member_advise(member, 0, 0, MADV_COLD);
    if (r < 0)
        refuse(member, r, error);
    r = r ?: open_pages(member, root, thp_size, error);
    r = r ?: keep_other_trials_off(member, root, error);

    /* If it still runs, the descriptors are its own, and not those of an heir to its pid. */
    if (member_has_ended(member))
        return -ESRCH;
    if (process_read(root, member->process.pid, &now) == 0)
        return now.is_exiting || now.started != member->process.started ? -ESRCH : r;
    if (r == 0)
        set_error(error, "%s", root->error);
    return member_has_ended(member) ? -ESRCH : r ?: -EIO;
}

void member_close(struct member *member)
{
    close_fd(&member->pidfd);
    pagemap_close(&member->pagemap);
    free(member->mapping);
}

struct mapping_survey {
    struct member found;
    bool has_opted_out;
    struct mapping before;
};

static enum exclusion judge_mapping(const struct mapping *mapping, enum memory_kind kind,
                                    bool opted_out)
{
    /* A stack is mostly holes, and a collapse would fill them. */
    if (kind == MEMORY_DATA || kind == MEMORY_STACK)
        return LEFT_TOO_SMALL;
    if (opted_out || mapping->refuses_thp)
        return LEFT_OPTED_OUT;
    return mapping->is_locked || mapping->has_userfaults || !mapping->is_writable ? LEFT_LOCKED
                                                                                  : NOT_EXCLUDED;
}

static int add_mapping(void *data, const struct mapping *mapping)
{
    struct mapping_survey *survey = data;
    struct member *member = &survey->found;
    const struct pagemap *pages = &member->pagemap;
    enum memory_kind kind = mapping_kind(mapping, &survey->before, pages->page_size);
    struct memory_use use =
        mapping_use(mapping, kind, member->thp_always ? GRANT_ALWAYS : GRANT_ON_REQUEST,
                    survey->has_opted_out, pages->thp_size);
    bool opted_out = survey->has_opted_out || use.base[BASE_OPTED_OUT] > 0;

    survey->before = *mapping;
    if (!is_private_memory(kind))
        return 0;
    member->anon += use.resident;
    member->huge += use.huge;
    if (!member->thp_always && !mapping->asks_for_thp && !mapping->refuses_thp)
        member->forced_huge += use.huge;
    *APPEND(member->mapping, member->mapping_count) =
        (struct private_mapping){ mapping->start, mapping->end, use.resident, mapping->asks_for_thp,
                                  judge_mapping(mapping, kind, opted_out) };
    return 0;
}

static void forget_mappings(struct member *member)
{
    member->mapping = NULL;
    member->mapping_count = 0;
    member->anon = member->huge = member->forced_huge = 0;
}

int member_survey(struct member *member, struct root *root)
{
    const pid_t pid = member->process.pid;
    struct mapping_survey survey = { *member, process_read_memory(root, pid).thp_disabled };
    int r;

    forget_mappings(&survey.found);
    r = smaps_read(root, pid, "smaps", add_mapping, &survey);
    if (member_has_ended(member))
        r = -ESRCH;
    if (r == 0) {
        free(member->mapping);
        *member = survey.found;
        return 0;
    }
    free(survey.found.mapping);
    if (r == -ESRCH) {
        free(member->mapping);
        forget_mappings(member);
    }
    return r;
}

static int compare_with_mapping(const void *address, const void *mapping)
{
    const struct private_mapping *candidate = mapping;
    const uint64_t wanted = *(const uint64_t *)address;

    return (wanted >= candidate->end) - (wanted < candidate->start);
}

const struct private_mapping *member_mapping(const struct member *member, uint64_t address,
                                             uint64_t length)
{
    const struct private_mapping *found = NULL;

    if (member->mapping_count)
        found = bsearch(&address, member->mapping, member->mapping_count, sizeof *found,
                        compare_with_mapping);
    return found && address + length <= found->end ? found : NULL;
}
