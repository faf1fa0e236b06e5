/* Exactly what backs a block of a process: a range of the size of one THP. It takes CAP_SYS_ADMIN,
 * without which the kernel does not tell a page's frame. */
#pragma once

#include "probes/host/frames.h"
#include "probes/process/pagemap.h"

struct block_state {
    enum {
        BLOCK_BASE,
        BLOCK_HUGE, /* one THP, mapped as a whole */
        BLOCK_MIXED /* it has smaller THPs, or pages of a THP whose mapping was split */
    } backing;

    /* In bytes. The rest of the block is not mapped, or swapped out. */
    uint64_t resident;
    uint64_t zero_mapped; /* to the kernel's zero page, which takes no memory */

    bool is_shared;       /* some page is, after a fork or through KSM */
    bool is_swapped;      /* some page is swapped out or being migrated */
    bool is_lazily_freed; /* some page was given up with MADV_FREE */
    int node;             /* of its resident pages; NO_NODE if they are on several */

    /* One of its pages that lies in a THP of the full size, and that THP's first frame; or 0. */
    uint64_t thp_page, thp_frame;
};

/* Reads the blocks of one process after another. */
struct block_reader {
    struct frames frames;
    uint64_t page_size, size;
    size_t pages;
    uint64_t *entries, *flags; /* of each page of the latest block */
};

/* Returns a negative errno, with the cause in root->error. Close it either way. */
int block_reader_open(struct block_reader *reader, struct root *root, uint64_t thp_size);
void block_reader_close(struct block_reader *reader);

/* Both fail once the process has ended, or runs another program. The second is cheaper, and sets
 * only the reader's entries. The address need be aligned only to a base page. */
bool block_read(struct block_reader *reader, struct pagemap *pagemap, uint64_t address,
                struct block_state *state);
bool block_read_entries(struct block_reader *reader, const struct pagemap *pagemap,
                        uint64_t address);

/* Of the latest block: whether some page still has the frame that it had in the THP which started
 * at `first_frame`. That outlasts a split, and an mremap. */
bool block_has_frames(const struct block_reader *reader, uint64_t first_frame);

/* After block_read: the bytes of its resident pages that hold only zeroes, or -1. The pagemap's
 * contents must be open. */
ssize_t block_zero_bytes(const struct block_reader *reader, const struct pagemap *pagemap,
                         uint64_t address);

/* Goes through the aligned blocks that overlap a mapping, and skips most of the empty ones. */
struct block_walk {
    uint64_t low, high; /* what is left */
    bool takes_high;
};
struct block_walk block_walk_new(const struct block_reader *reader, uint64_t start, uint64_t end);

/* `unseen` is how much of the mapping's resident memory the caller has not met yet. */
bool block_walk_next(struct block_walk *walk, struct pagemap *pagemap, double unseen,
                     uint64_t *address);

/* After block_read_entries: the bytes that are mapped between two addresses. */
uint64_t block_mapped_between(const struct block_reader *reader, uint64_t address, uint64_t start,
                              uint64_t end);
