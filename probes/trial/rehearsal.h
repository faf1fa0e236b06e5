/* What this kernel does when a block is collapsed and split, tried on thpmon's own memory. */
#pragma once

#include <sys/mman.h>

#include "probes/process/block.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

struct rehearsal {
    double step;       /* seconds for one collapse */
    bool frees_zeroes; /* a split gives back the holes that a collapse filled, as from Linux 6.12 */

    /* A fork leaves pages write-protected until they are written. Before Linux 6.18 a collapse
     * fails on a block that has only such pages. */
    bool collapses_protected;
};

bool rehearse(struct root *root, const struct host *host, struct block_reader *reader,
              struct rehearsal *rehearsal, char error[REASON_SIZE]);
