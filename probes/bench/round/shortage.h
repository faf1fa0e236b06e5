/* Whether memory has become short while a round holds its buffers. In a container the OOM killer
 * ends the daemon with the round, so the round must give way before that. */
#pragma once

#include "probes/host/root.h"

/* `held` is the most that the round takes. If so, `why` says what is left. */
bool memory_has_become_short(struct root *host, double held, char why[REASON_SIZE]);
