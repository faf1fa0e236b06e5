/* When to stop adding pairs.
 *
 * Stopping at the first 95% interval that looks clear would find a difference in far more than 5%
 * of equal programs. So the pairs are judged only at a few fixed counts, and the 5% are shared out
 * among those checkpoints and the last one: all their intervals hold at once with 95% confidence.
 */
#pragma once

#include "lib/stats.h"

#define FIRST_CHECKPOINT 9
#define MOST_PAIRS 1000

/* The risk for a checkpoint after that many pairs, or 0 if none is due. */
double stopping_risk(size_t pairs);

/* The risk that is left for when the budget ends it, and the pairs that an interval then needs. */
double stopping_last_risk(void);
#define FEWEST_FOR_LAST_CHECKPOINT 7

/* A guess at how many pairs in all would give a verdict, from the interval that so many gave. */
double stopping_pairs_needed(struct interval speedup, size_t pairs);
