/* A file of results that bench --json or compare --json wrote.
 *
 * It may hold several documents, one after the other, as `>>` leaves them. */
#pragma once

#include <cJSON.h>

#include "probes/measure/result.h"

/* --repeat 1000 of all experiments takes most of this. */
#define SAVED_LIMIT (64 * MIB)

/* Zero it first. */
struct saved {
    const char *path;
    struct results results; /* each with its run, numbered across the documents */
    unsigned runs;
    cJSON *settings;     /* an object of strings: the host and the program, under dotted keys */
    bool mixed;          /* a later document has other settings than the first */
    unsigned other_runs; /* of another command or kernel than the first, and left out */
    char *metric;        /* compare's; empty if there is none */
    bool higher_is_better;
};

/* Free it even if this fails. */
bool saved_load(struct saved *saved, const char *path, char error[REASON_SIZE]);
void saved_free(struct saved *saved);
