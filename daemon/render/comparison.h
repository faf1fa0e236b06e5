/* Results of compare, with what was run. */
#pragma once

#include <cJSON.h>

#include "lib/text.h"
#include "probes/results/result.h"

struct subject {
    char *const *command;           /* ends with NULL */
    const char *const *environment; /* the same, or NULL */
    const char *metric;             /* empty for wall time */
    bool higher_is_better;
};

/* The shape of bench, with "program" added. Takes over `host`. */
cJSON *comparison_json(const struct subject *subject, const struct results *results, cJSON *host);

void comparison_table(struct text *text, const struct subject *subject,
                      const struct results *results, bool colour);
