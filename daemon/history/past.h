/* Reads the stored days. It can block, and its memory grows with the span: not for the loop. */
#pragma once

#include "daemon/history/span.h"

/* Zero-initialised is empty. */
struct past {
    struct minute *minute;
    size_t count;
    size_t files; /* that are understood, in the span or not */
    struct stored_facts facts;
};

/* Adds the records that lie in the span, or lead up to it. Returns a negative errno if the
 * directory cannot be read. */
int past_read(struct past *past, const char *path, struct span span);

/* Adds a copy of a minute that the daemon still has, whether it was stored or not. */
void past_add(struct past *past, const struct minute *minute);

/* Puts the minutes in order, and joins the parts of each. Call it once, after all is added. */
struct minutes past_minutes(struct past *past, struct span span);

void past_free(struct past *past);
