/* Hands each finished minute to a child that writes it, so that the daemon never touches the disk.
 * The child is forked once and sleeps in between. While it cannot write, the minutes wait in the
 * timeline. */
#pragma once

#include "daemon/history/timeline.h"
#include "daemon/serve/daemon.h"

/* What the page and the metrics say of storage. */
struct storage_state {
    const char *path;          /* NULL if history is kept in memory only */
    double retention;          /* seconds; without a path, those of the timeline */
    const char *reason;        /* why it is not being written, in one word; NULL while it is */
    char trouble[REASON_SIZE]; /* the same as a sentence without its full stop, or empty */
    bool locked_out;           /* the files are another daemon's */
    size_t first_own; /* the number of the first minute that no other daemon has recorded */
};

/* NULL if the settings ask for none. */
struct storage *storage_open(struct daemon *daemon, const struct timeline *timeline);

/* Gives the child a moment to write what is left, the unfinished minute included. */
void storage_close(struct storage *storage);

/* Call it after each reading. */
void storage_catch_up(struct storage *storage);

const struct storage_state *storage_state(const struct storage *storage);
void storage_collect(const struct storage *storage, struct snapshot *snapshot);
