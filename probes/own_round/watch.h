/* Follows the rounds of the daemons that run beside a command. */
#pragma once

#include "probes/own_round/usage.h"
#include "probes/process/process.h"

/* Zero-initialised is new. */
struct round_watch {
    struct watched_round {
        struct process process;
        struct round_usage usage;
    } * running;
    size_t count;
    struct round_usage ended; /* the totals of the rounds that are gone, as last seen */
};

/* Returns the totals of all rounds seen so far, and the bytes that the running ones hold. */
struct round_usage round_watch_read(struct round_watch *watch, struct root *root);
void round_watch_free(struct round_watch *watch);
