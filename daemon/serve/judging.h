/* When the daemon judges: every 15 s, scraped or not, and at each end of a round. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/serve/daemon.h"

/* Fills an empty report with the findings of the latest reading, and with status lines made now.
 * Free it before the loop goes on. */
void judging_report(struct daemon *daemon, struct report *report);

/* The facts as last read, without the buffers of a running round, until the loop goes on. */
const struct facts *judging_facts(struct daemon *daemon);

/* The undos to keep across a restart, or NULL if there is none; and taking such ones over. */
cJSON *judging_undos(struct daemon *daemon);
void judging_restore_undos(struct daemon *daemon, const cJSON *saved);
