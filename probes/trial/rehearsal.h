/* What this kernel does when a block is collapsed and split, tried on thpmon's own memory. */
#pragma once

#include <sys/mman.h>

#include "probes/host/host.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

struct rehearsal {
    double step;       /* seconds for one collapse */
    bool frees_zeroes; /* a split gives back the holes that a collapse filled, as from Linux 6.12 */
};

bool rehearse(struct root *root, const struct host *host, struct rehearsal *rehearsal,
              char error[REASON_SIZE]);
