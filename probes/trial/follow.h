/* Finds the displaced blocks again after the service has moved them with mremap. */
#pragma once

#include "probes/trial/plan.h"

/* A block that is found nowhere was freed, or got other frames where it is. Its `frame` becomes 0.
 */
void follow_displaced_blocks(struct trial_plan *plan);
