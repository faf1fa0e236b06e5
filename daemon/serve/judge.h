/* The daemon's verdict: a reading every 15 s, scraped or not, and one at each end of a
 * round. What these functions return lasts until the loop goes on. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/serve/daemon.h"

/* The findings of the latest reading, with status lines made now. */
const struct report *judge_report(struct daemon *daemon);

/* The facts as last read, without the buffers of a running round. */
const struct facts *judge_facts(struct daemon *daemon);
