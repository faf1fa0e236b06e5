/* A program's output, line by line in bounded memory: its figures, and its last line. */
#pragma once

#include "probes/compare/figure.h"

/* Of a longer line, only the start is looked at. */
#define LONGEST_LINE (64 * KIB)

/* Set the first three or none, and zero the rest. */
struct line_reader {
    const struct printed_figure *figure;
    struct metric_match *match; /* one for each */
    size_t figure_count;
    char line[LONGEST_LINE + 1];
    size_t length;
    char last[160]; /* the start of the last line that was not blank */
};

void line_reader_add(struct line_reader *output, const char *bytes, size_t length);

/* Takes what follows the last newline as a line too. */
void line_reader_flush(struct line_reader *output);
