/* A program's output, line by line in bounded memory: its metric, and its last words. */
#pragma once

#include <regex.h>

#include "probes/results/result.h"

/* Of a longer line, only the start is looked at. */
#define LONGEST_LINE (64 * KIB)

/* Compiles an extended regular expression, which may use \d and must have one group. Returns
 * -EINVAL with the cause; otherwise call regfree. */
int metric_compile(regex_t *metric, const char *pattern, char error[REASON_SIZE]);

/* What the group took from the last line that matched. */
struct reading {
    bool matched;
    bool cut; /* it starts in the middle of a number, or is too long for `text` */
    char text[64];
};

/* Returns -EINVAL, with the cause, unless that is a number above zero. */
int reading_value(const struct reading *reading, double *value, char error[REASON_SIZE]);

/* Set the first two or leave them NULL, and zero the rest. */
struct output {
    const regex_t *metric;
    struct reading *reading;
    char line[LONGEST_LINE + 1];
    size_t length;
    char last[160]; /* the start of the last line that was not blank */
};

void output_add(struct output *output, const char *bytes, size_t length);

/* Takes what follows the last newline as a line too. */
void output_end(struct output *output);
