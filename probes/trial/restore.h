/* The end of every trial: puts the blocks back, and measures what differs from before. */
#pragma once

#include "probes/trial/step.h"

/* In bytes. */
struct trial_traces {
    double still_huge, still_base; /* on another page size than it was found on */
    double strayed;                /* on another NUMA node */
    double filled;                 /* holes that stay resident */
    double freed;                  /* pages of zeroes that were resident, and are no longer */
    char cause[REASON_SIZE];       /* of the first two */
};

/* No signal stops this. While a child of the service shares its memory, it waits until that has
 * ended, or `gives_up` is set. `forced_huge` is the plan's from before the first move. */
struct trial_traces restore_blocks(struct mover *mover, double forced_huge,
                                   const volatile sig_atomic_t *gives_up);

static inline double traces_unrestored(const struct trial_traces *traces)
{
    return traces->still_huge + traces->still_base + traces->strayed;
}

/* Whether a service with that much memory counts as left as it was. */
bool traces_are_negligible(const struct trial_traces *traces, double memory);
