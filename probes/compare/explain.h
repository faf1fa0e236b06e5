/* Whether a program got the pages that it was meant to get, and if not, what to do about it. */
#pragma once

#include "probes/compare/run.h"

/* Below this share of huge pages, a difference in speed is not put down to them. */
#define MIN_HUGE_SHARE 0.1

/* Whether the samples may have missed the peak, so that another try is worth it. */
bool peak_is_in_doubt(const struct program_run *warm_up);

/* The share that was on the backing's own kind of huge page (for base, on any), or NAN. */
double huge_share(const struct program_run *warm_up);

/* Timed runs are not sampled. Where huge pages save most of the page faults, a high count shows a
 * miss. */
bool missed_huge_pages(const struct program_run *timed, const struct program_run *warm_up,
                       const struct program_run *baseline_warm_up);

/* Returns false if the backing is not worth timing, and says why. Otherwise `reason` is empty or a
 * caveat. `fallbacks` is how often the kernel found no THP during the run. */
bool explain_backing(struct root *root, const struct program_run *warm_up, double fallbacks,
                     char reason[REASON_SIZE]);
