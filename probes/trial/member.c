#include "probes/trial/member.h"

#include <linux/capability.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "lib/privileges.h"
#include "probes/services/classify.h"

const struct exclusion_name exclusion_names[] = {
    [LEFT_SHARED] = { "shared", "is shared memory, which cannot be split again" },
    [LEFT_FORKED] = { "forked", "is shared with a forked process or through KSM, and a collapse "
                                "would copy it" },
    [LEFT_OPTED_OUT] = { "opted_out", "has opted out of huge pages" },
    [LEFT_LOCKED] = { "locked", "is locked or under userfaultfd, and cannot be split again" },
    [LEFT_SWAPPED] = { "swapped", "lies among pages that are swapped out" },
    [LEFT_HUGETLB] = { "hugetlb", "is on hugetlb pages" },
    [LEFT_TOO_SMALL] = { "too_small", "lies in mappings or edges that can't hold a huge page" },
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

int member_open(struct member *member, struct root *root, const struct host *host,
                char error[REASON_SIZE])
{
    pid_t pid = member->process.pid;
    int r;

    member->map = NO_BLOCK_MAP;
    member->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    r = member->pidfd < 0 ? -errno : member_advise(member, 0, 0, MADV_COLD);
    if (r < 0)
        refuse(member, r, error);
    else if (!block_map_open(&member->map, root, host, pid, error))
        r = -EIO;

    /* If it still runs, both descriptors are its own, and not those of an heir to its pid. */
    if (!process_is_running(root, &member->process))
        return -ESRCH;

    /* A second trial would take the moves of the first for the state to put back. */
    if (r == 0 && flock(member->map.pages.fd, LOCK_EX | LOCK_NB) < 0) {
        set_error(error, "another trial is running on process %d", pid);
        r = -EBUSY;
    }
    return r;
}

void member_close(struct member *member)
{
    close_fd(&member->pidfd);
    block_map_close(&member->map);
    free(member->mapping);
    free(member->block);
}

struct mapping_survey {
    struct member *member;
    bool has_opted_out;
    struct mapping before;
};

/* A stack is mostly holes, and a collapse would fill them. */
static int add_mapping(void *data, const struct mapping *mapping)
{
    struct mapping_survey *survey = data;
    struct member *member = survey->member;
    const struct pagemap *pages = &member->map.pages;
    enum memory_kind kind = mapping_kind(mapping, &survey->before, pages->page_size);
    struct memory_use use =
        mapping_use(mapping, kind, member->thp_always ? GRANT_ALWAYS : GRANT_ON_REQUEST,
                    survey->has_opted_out, pages->thp_size);
    bool opted_out = survey->has_opted_out || mapping->refuses_thp || use.base[BASE_OPTED_OUT] > 0;

    survey->before = *mapping;
    if (!is_private_memory(kind))
        return 0;
    member->anon += use.resident;
    member->huge += use.huge;
    *APPEND(member->mapping, member->mapping_count) =
        (struct private_mapping){ mapping->start, mapping->end, use.resident,
                                  kind == MEMORY_DATA || kind == MEMORY_STACK ? LEFT_TOO_SMALL
                                  : opted_out                                 ? LEFT_OPTED_OUT
                                  : mapping->is_locked                        ? LEFT_LOCKED
                                                                              : NOT_EXCLUDED };
    return 0;
}

bool member_look(struct member *member, struct root *root)
{
    struct mapping_survey survey = { member,
                                     process_read_memory(root, member->process.pid).thp_disabled };
    const struct private_mapping *mapping;
    bool runs;

    free(member->mapping);
    member->mapping = NULL;
    member->mapping_count = 0;
    member->anon = member->huge = 0;
    runs = smaps_read(root, member->process.pid, "smaps", add_mapping, &survey) == 0 &&
           process_is_running(root, &member->process);
    if (!runs)
        member->mapping_count = 0;
    for (size_t i = 0, at = 0; i < member->block_count; i++) {
        struct trial_block *block = &member->block[i];

        while (at < member->mapping_count && member->mapping[at].end <= block->address)
            at++;
        mapping = at < member->mapping_count ? &member->mapping[at] : NULL;
        block->allowed = mapping && mapping->exclusion == NOT_EXCLUDED &&
                         mapping->start <= block->address &&
                         block->address + member->map.pages.thp_size <= mapping->end;
    }
    return runs;
}
