#include "probes/trial/rehearsal.h"

#include <sys/prctl.h>

#include "lib/stats.h"
#include "probes/trial/blocks.h"

#define TRIES 5

/* Leaves a block with one base page in it, which may become huge. */
static void prepare(char *block, size_t size)
{
    madvise(block, size, MADV_DONTNEED);
    madvise(block, size, MADV_NOHUGEPAGE);
    *(volatile char *)block = 1;
    madvise(block, size, MADV_HUGEPAGE);
}

static bool try_block(struct root *root, const struct host *host, char *block,
                      struct rehearsal *rehearsal, char *error)
{
    CLEANUP(block_map_close) struct block_map map = NO_BLOCK_MAP;
    double seconds[TRIES];
    size_t collapsed = 0;
    int failure = 0;

    /* An empty range tells only whether the kernel knows the advice. */
    if (madvise(block, 0, MADV_COLLAPSE) < 0)
        return set_error(error, "Linux %s lacks MADV_COLLAPSE, which came with 6.1", host->kernel);
    if (!block_map_open(&map, root, host, PROCESS_SELF, error))
        return false;
    for (int i = 0; i < TRIES; i++) {
        struct block_pages pages;
        double start;

        prepare(block, host->thp_size);
        start = monotonic();
        if (madvise(block, host->thp_size, MADV_COLLAPSE) < 0) {
            failure = errno;
            continue;
        }
        seconds[collapsed++] = monotonic() - start;
        madvise(block, host->page_size, MADV_COLD);
        rehearsal->frees_zeroes |=
            block_read(&map, (uintptr_t)block, &pages) && pages.resident < host->thp_size;
    }
    rehearsal->step = stats_quantile(seconds, collapsed, 0.5);
    return collapsed ||
           set_error(error, "the kernel gives no huge page just now: %s", strerror(failure));
}

bool rehearse(struct root *root, const struct host *host, struct rehearsal *rehearsal,
              char error[REASON_SIZE])
{
    size_t size = host->thp_size;
    char *memory = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool works;

    *rehearsal = (struct rehearsal){ 0 };
    if (memory == MAP_FAILED)
        return set_error(error, "cannot map %s: %s", show_bytes(2 * (double)size).text,
                         strerror(errno));
    prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0); /* we may have inherited it */
    works = try_block(root, host, memory + -(uintptr_t)memory % size, rehearsal, error);
    munmap(memory, 2 * size);
    return works;
}
