#include "probes/trial/rehearsal.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/stats.h"

#define TRIES 5

/* Leaves a block with one base page in it, which may become huge. */
static void prepare(char *block, size_t size)
{
    madvise(block, size, MADV_DONTNEED);
    madvise(block, size, MADV_NOHUGEPAGE);
    *(volatile char *)block = 1;
    madvise(block, size, MADV_HUGEPAGE);
}

static bool collapses_after_fork(char *block, size_t size)
{
    pid_t child;

    prepare(block, size);
    child = fork();
    if (child == 0)
        _exit(0);
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) == child &&
           madvise(block, size, MADV_COLLAPSE) == 0;
}

static bool try_block(struct root *root, const struct host *host, struct block_reader *reader,
                      char *block, struct rehearsal *rehearsal, char *error)
{
    CLEANUP(pagemap_close) struct pagemap pagemap = NO_PAGEMAP;
    double seconds[TRIES];
    size_t collapsed = 0;
    bool sees_thps = false;
    int failure = 0;

    /* An empty range tells only whether the kernel knows the advice. */
    if (madvise(block, 0, MADV_COLLAPSE) < 0)
        return set_error(error, "Linux %s lacks MADV_COLLAPSE, which came with 6.1", host->kernel);
    if (pagemap_open(&pagemap, root, PROCESS_SELF, host->thp_size) < 0)
        return set_error(error, "%s", root->error);
    for (int i = 0; i < TRIES; i++) {
        struct block_state state;
        double start;

        prepare(block, host->thp_size);
        start = monotonic();
        if (madvise(block, host->thp_size, MADV_COLLAPSE) < 0) {
            failure = errno;
            continue;
        }
        seconds[collapsed++] = monotonic() - start;
        sees_thps |=
            block_read(reader, &pagemap, (uintptr_t)block, &state) && state.backing == BLOCK_HUGE;
        madvise(block, host->page_size, MADV_COLD);
        rehearsal->frees_zeroes |= block_read(reader, &pagemap, (uintptr_t)block, &state) &&
                                   state.resident < host->thp_size;
    }
    if (!collapsed)
        return set_error(error, "the kernel gives no huge page just now: %s", strerror(failure));
    rehearsal->step = stats_quantile(seconds, collapsed, 0.5);
    rehearsal->collapses_protected = collapses_after_fork(block, host->thp_size);
    return sees_thps || set_error(error, "the frames of pages cannot be seen from here, as inside "
                                         "a container, so run it as root on the host");
}

bool rehearse(struct root *root, const struct host *host, struct block_reader *reader,
              struct rehearsal *rehearsal, char error[REASON_SIZE])
{
    size_t size = host->thp_size;
    char *memory = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool works;

    *rehearsal = (struct rehearsal){ 0 };
    if (memory == MAP_FAILED)
        return set_error(error, "cannot map %s: %s", show_bytes(2 * (double)size).text,
                         strerror(errno));
    prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0); /* we may have inherited it */
    works = try_block(root, host, reader, memory + -(uintptr_t)memory % size, rehearsal, error);
    munmap(memory, 2 * size);
    return works;
}
