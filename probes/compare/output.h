/* A program's output, line by line in bounded memory: its metric, and its last line. */
#pragma once

#include <regex.h>

#include "lib/base.h"

/* Of a longer line, only the start is looked at. */
#define LONGEST_LINE (64 * KIB)

/* Compiles an extended regular expression, which may use \d and must have one group. Unless that
 * fails, call regfree. */
bool metric_compile(regex_t *metric, const char *pattern, char error[REASON_SIZE]);

/* What the group took from the last line that matched. */
struct metric_match {
    bool matched;
    bool cut; /* it starts in the middle of a number, or is too long for `text` */
    char text[64];
};

/* Fails unless that is a number above zero. */
bool metric_value(const struct metric_match *match, double *value, char error[REASON_SIZE]);

/* Set the first two or leave them NULL, and zero the rest. */
struct line_reader {
    const regex_t *metric;
    struct metric_match *match;
    char line[LONGEST_LINE + 1];
    size_t length;
    char last[160]; /* the start of the last line that was not blank */
};

void line_reader_add(struct line_reader *output, const char *bytes, size_t length);

/* Takes what follows the last newline as a line too. */
void line_reader_flush(struct line_reader *output);
