/* The log's lines about long stalls and changes of policy, each at a limited rate. */
#pragma once

#include "daemon/history/minute.h"

/* A token bucket that gains one line a minute. */
struct line_limit {
    double busy_until; /* when it will be full again */
    uint64_t suppressed;
};

/* Zero-initialised is new. Times are on a clock that does not step. */
struct journal {
    struct line_limit stalls, changes;
    struct minute waiting; /* holds the longest stall since the last line */
};

/* journal_flush logs the longest of the stalls that were added, as soon as it may. */
void journal_add_stall(struct journal *journal, const struct stall *stall, bool own_round);
void journal_flush(struct journal *journal, double now);

void journal_change(struct journal *journal, const struct policy_change *change, double now);
void journal_free(struct journal *journal);
