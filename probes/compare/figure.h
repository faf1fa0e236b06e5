/* A number that a program prints: finding it in a line, and reading all of it or none. */
#pragma once

#include <regex.h>

#include "lib/base.h"

#define MAX_METRICS 6

struct printed_figure {
    char name[32]; /* empty for that of --metric */
    const char *flag;
    regex_t pattern;
    bool higher_is_better;
};

/* Compiles an extended regular expression, which may use \d and must have one group. Unless that
 * fails, call regfree. */
bool metric_compile(regex_t *metric, const char *pattern, char error[REASON_SIZE]);

/* What the group took from the last line that matched. */
struct metric_match {
    bool matched;
    char text[64];
    char whole[80]; /* if that is only a part of a number: all of it */
    char unit[8];   /* of time or size, if one follows */
};

/* Leaves the match alone unless the line has one. */
void metric_match_line(const regex_t *metric, const char *line, struct metric_match *match);

/* Fails unless that is a whole number above zero, or a time such as 1m30.5s, which gives seconds.
 * `flag` is for the message. */
bool metric_value(const struct metric_match *match, const char *flag, double *value,
                  char error[REASON_SIZE]);
