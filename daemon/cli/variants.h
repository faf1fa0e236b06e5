/* The command lines that compare's --parameter-list and --env stand for. */
#pragma once

#include "daemon/settings/options.h"
#include "probes/compare/compare.h"

#define MAX_VARIANTS 1000

/* Returns how many combinations of values there are, or 0 with the cause in `error`. */
size_t variants_count(const struct settings *settings, const struct backings *backings,
                      char error[REASON_SIZE]);

/* Sets the comparison's name, arguments, prepare, input and environment to one combination, and
 * frees them. */
void variant_apply(struct comparison *comparison, const struct settings *settings, size_t index);
void variant_free(struct comparison *comparison);
