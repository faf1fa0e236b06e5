/* The command lines that compare's --parameter-list and --env stand for. */
#pragma once

#include "daemon/settings/options.h"
#include "probes/compare/compare.h"

#define MAX_VARIANTS 1000

/* Returns how many combinations of values there are, or 0 with the cause in `error`. */
size_t variants_count(const struct settings *settings, const struct backings *backings,
                      char error[REASON_SIZE]);

/* Owns what a comparison points to. Zero it first. */
struct variant {
    struct text name;
    char *prepare, *input;
    char **arguments, **environment[MAX_BACKINGS];
};

/* Sets the comparison's name, arguments, prepare, input and environment to one combination. */
void variant_apply(struct variant *variant, const struct settings *settings, size_t index,
                   struct comparison *comparison);
void variant_free(struct variant *variant);
