/* Compares one command on several backings: a sampled warm-up of each, then timed pairs. */
#pragma once

#include "probes/compare/run.h"

struct comparison {
    char *name; /* of the case */
    struct program program;
    const struct backings *backings;
    struct list environment[MAX_BACKINGS]; /* NAME=VALUE for each */
    unsigned pairs; /* 0 to go on until the verdict is clear or the budget is spent */
    double budget;  /* seconds, with the warm-up */
    void (*progress)(const char *doing); /* may be NULL */
    char *program_name; /* gets the name of the largest process, of PROGRAM_NAME_SIZE */
};

/* Adds a result for each figure and backing, from the pairs that were finished. Returns false if a
 * run failed, and then that backing's result says why, or if it was interrupted. */
bool comparison_run(struct root *root, const struct comparison *comparison,
                    struct results *results);
