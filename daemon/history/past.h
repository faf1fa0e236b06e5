/* Reads the stored days. It can block, and its memory grows with the span: not for the loop. */
#pragma once

#include "daemon/history/span.h"

/* Zero-initialised is empty. */
struct past {
    struct minute *minute;
    size_t count;
    size_t files; /* of that host, in the span or not */
    struct stored_facts facts;
};

/* Adds the records of one host that lie in the span, or lead up to it. Returns a negative errno if
 * the directory cannot be read. `host` is a name, or one of these: */
#define THIS_HOST NULL
#define THIS_OR_LATEST_HOST "" /* that of the latest file, in a directory with none of ours */
int past_read(struct past *past, const char *path, const char *host, struct span span);

/* Adds a copy of a minute that the daemon still has, whether it was stored or not. */
void past_add(struct past *past, const struct minute *minute);

/* Puts the minutes in order, and joins the parts of each. Call it once, after all is added. */
struct minutes past_minutes(struct past *past, struct span span);

void past_free(struct past *past);
