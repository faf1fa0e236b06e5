/* Whether a program got the pages that it was meant to get, and if not, what to do about it. */
#pragma once

#include "probes/compare/run.h"

/* Below this share of huge pages, a difference in speed is not put down to them. */
#define NEXT_TO_NONE 0.1

/* Whether the samples may have missed the peak, so that another try is worth it. */
bool peak_is_in_doubt(const struct run *warm_up);

/* The share that was on the backing's own kind of huge page (for base, on any), or NAN. */
double huge_share(const struct run *warm_up);

/* Timed runs are not sampled, but where huge pages save most of the faults, those tell. */
bool missed_huge_pages(const struct run *timed, const struct run *warm_up,
                       const struct run *baseline_warm_up);

/* Returns false if the backing is not worth timing, and says why. Otherwise `reason` is empty or a
 * caveat. `fallbacks` is how often the kernel found no THP during the run. */
bool explain_backing(struct root *root, const struct run *warm_up, double fallbacks,
                     char reason[REASON_SIZE]);
