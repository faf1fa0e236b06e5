/* What a round adds to the host's figures, so that a verdict can take it out of them. The round
 * tells its daemon in a message, and any other thpmon through its command line. */
#pragma once

#include <cJSON.h>

#include "probes/host/root.h"

/* Zero-initialised is no round. */
struct round_usage {
    /* Bytes held now. `anon` includes `thp_anon`, which counts PMD-size THPs only. */
    double anon, thp_anon, hugetlb;

    /* Totals, as /proc/vmstat counts them. */
    double page_faults, thp_faults, thp_fallbacks;
    double compact_stalls, compact_failures, reclaim_stalls, directly_reclaimed;
    double stall_seconds;
};

/* Takes a round's part out of a figure. The two are not of the same instant, so the result stops at
 * 0. It is NAN if either is. */
static inline void subtract_round(double *figure, double part)
{
    *figure = *figure < part ? fmin(*figure, 0) : *figure - part;
}

/* Adds `weight` times each of the totals, and leaves the bytes held alone. */
void round_usage_add(struct round_usage *sum, const struct round_usage *usage, double weight);

/* The message {"usage": {...}}. The second returns false for any other, and then changes nothing.
 */
cJSON *round_usage_message(const struct round_usage *usage);
bool round_usage_parse(const cJSON *message, struct round_usage *usage);

/* Writes that message over `argument`, one of this process's own, of ROUND_USAGE_ROOM blanks. */
#define ROUND_USAGE_ROOM 400
void round_usage_publish(const struct round_usage *usage, char *argument);

/* Reads what a round has published, which needs no privilege but can block. */
bool round_usage_read(struct root *root, pid_t pid, struct round_usage *usage);
