/* The daemon's verdict: a reading every 15 s, scraped or not, and the findings that follow. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/serve/daemon.h"

extern const struct part judge_part;

/* The findings of the latest reading, with status lines made now. Lasts until the loop goes on. */
const struct report *judge_report(struct daemon *daemon);

struct tick {
    double time; /* seconds since 1970 */
    const struct snapshot *snapshot;
    const struct report *report; /* without status lines */
    bool own_round;              /* thpmon's round ran ever since the previous tick */
};

/* `seen` gets each reading after it was judged: one just after start-up, one every 15 s, and one at
 * each end of a round. Call it once the judge has started. */
void judge_watch(struct daemon *daemon,
                 void (*seen)(struct daemon *daemon, const struct tick *tick));
