/* Appends records to the day files, and removes old ones of this host, with a line in the log
 * for each. Every call can block on the disk. */
#pragma once

#include "daemon/history/days.h"

struct store_config {
    const char *path;
    double retention;
    uint64_t max_size;
};

struct store {
    struct store_config config;
    int directory; /* open and locked, or -1 */
    struct file_origin origin;
    struct day_files files;
    double listed;  /* on the steady clock; -INFINITY if `files` is out of date */
    double offset;  /* of the wall clock from the steady one; NAN before the first call */
    double stepped; /* on the steady clock: when that last changed */

    /* For the caller. */
    uint64_t torn_lines, evicted_days;
    char error[REASON_SIZE];
};

struct store store_new(struct store_config config);
void store_close(struct store *store);

/* Returns 0 once the line, which ends in a newline, is on the disk. Otherwise none of it is,
 * `error` names the cause, and the result is a negative errno: -EBUSY if another daemon has the
 * directory. `now` is the wall clock, and `steady` one that does not step. */
int store_append(struct store *store, const char *line, double now, double steady);

/* Of the files that count against `max_size`, as of the last call. */
uint64_t store_size(const struct store *store);
