/* Switches all blocks of a plan to base or to huge pages, under the trial's guards. */
#pragma once

#include "probes/trial/step.h"

/* Returns false if the deadline came first, or with the cause in `why` if a signal or a guard
 * stopped it. `doing` is shown with the progress. */
bool move_all(struct mover *mover, bool to_huge, double deadline, const char *doing,
              char why[REASON_SIZE]);

/* Whether neither a signal nor the watch stops the trial. Cheap enough for every step. */
bool move_may_go_on(struct mover *mover, char why[REASON_SIZE]);

/* Shows how far a pass over the blocks has come, for one in so many of them. */
void move_show_progress(const struct mover *mover, const char *doing, size_t done);
