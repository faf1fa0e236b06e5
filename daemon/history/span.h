/* A stretch of the past that somebody asked for, and the minutes that lie in it. */
#pragma once

#include "daemon/history/minute.h"
#include "lib/list.h"
#include "lib/moment.h"

/* In seconds since 1970. `since` may be -INFINITY. */
struct span {
    double since, until;
    bool open; /* no end was given, so `until` is the present */
};

/* Each text is a time before `now` or a date, and NULL if it was not given. Without `since` the
 * span lasts `usual` seconds. On failure `error` starts with "since" or "until". */
bool span_parse(struct span *span, const char *since, const char *until, double now, double usual,
                char error[REASON_SIZE]);

/* What the stored days were like, beside their minutes. */
struct stored_facts {
    char host[72];             /* as the latest file names it */
    struct list earlier_names; /* under which it wrote some of the span */
    bool earlier, later;       /* there are records before the span, and after it */
    size_t damaged_lines;      /* in the span, or near it */
    struct text left_out;      /* a line for each day file that was not read, with the cause */
};

/* Borrowed from the timeline, or from what was read of the stored days. */
struct minutes {
    const struct minute *ring; /* minute number n is ring[n % capacity] */
    size_t capacity, total;
    size_t first, count;
    struct span span;
    double seconds, now; /* the span's length, and its end on the clock of each minute's `ended` */
    const struct stored_facts *stored; /* NULL if the stored days were not read */
    const char *trouble;               /* why they were not, if they should have been; or NULL */
    bool round_running;
};

/* From 0, the oldest. With -1, the minute before them, or NULL if that is not kept. */
const struct minute *minute_at(const struct minutes *minutes, ptrdiff_t index);

/* Whether time passed without a record just before that minute, or with `count`, after the last. */
bool minutes_gap(const struct minutes *minutes, size_t index, struct span *gap);
