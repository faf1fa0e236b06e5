/* The timeline in each output. */
#pragma once

#include <cJSON.h>

#include "daemon/history/timeline.h"

cJSON *timeline_json(const struct minutes *minutes);

#define TIMELINE_COLUMNS 7
extern const char *const timeline_titles[TIMELINE_COLUMNS];

/* A minute in which something happened, a run of quiet ones, or a gap. Each note is a line. */
struct timeline_row {
    double time;      /* its start */
    struct word date; /* where rows need one, on the first row of each day; else empty */
    bool is_gap;
    struct word cell[TIMELINE_COLUMNS];
    struct text notes;
};

/* Makes the next row from the last. Both that and *next start as zero. False at the end. */
bool timeline_next_row(const struct minutes *minutes, size_t *next, struct timeline_row *row);

/* The answer to "was it memory, and was it thpmon?", in a few sentences. */
void timeline_summary(struct text *text, const struct minutes *minutes, bool traced);

void timeline_text(struct text *text, const struct minutes *minutes, bool traced);

/* "The last 30 min", or its start and end. */
void timeline_title(struct text *text, const struct minutes *minutes);

/* "2026-12-28 22:30" */
struct word show_date(double time);

/* The rest is for timeline_*.c. */

#define CLOCK(time) (show_time(time).text + strlen("1970-01-01T"))

/* A line for each thing that happened in that minute. */
void timeline_notes(struct text *notes, const struct minutes *minutes, ptrdiff_t index);
void timeline_put_stall(struct text *text, const struct stall *stall);
void timeline_put_skip(struct text *text, const struct minute *minute);

/* What stands out over days: the longest stalls, and the largest services. */
void timeline_highlights(struct text *text, const struct minutes *minutes);
