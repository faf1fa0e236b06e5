/* Reads the sources that can block when their rows make them due: one at a time, each in a child of
 * the launcher. */
#pragma once

#include "daemon/serve/daemon.h"

/* Opens the launcher, while the daemon has its capabilities and no secret. Returns 0, or says why
 * and returns the daemon's exit status. */
int scans_prepare(struct daemon *daemon);

/* After a reading of the counters has been judged: starts the scans whose triggers now hold. */
void scans_check_triggers(struct daemon *daemon, bool has_warning);
