/* The timeline in each output. */
#pragma once

#include <cJSON.h>

#include "daemon/history/timeline.h"

cJSON *timeline_json(const struct minutes *minutes);

/* Of a round with a skip: "refused", "stopped", "failed" or "killed". */
const char *round_status(const struct round_outcome *outcome);

#define TIMELINE_COLUMNS 7
extern const char *const timeline_titles[TIMELINE_COLUMNS];

/* A minute in which something happened, or a run of quiet ones. Each note is a line. */
struct timeline_row {
    struct word cell[TIMELINE_COLUMNS];
    struct text notes;
};

/* Makes the row that starts at minute *next, from 0, and moves that on. False at the end. */
bool timeline_next_row(const struct minutes *minutes, size_t *next, struct timeline_row *row);

/* The answer to "was it memory, and was it thpmon?", in a few sentences. */
void timeline_summary(struct text *text, const struct minutes *minutes, bool traced);

void timeline_text(struct text *text, const struct minutes *minutes, bool traced);
