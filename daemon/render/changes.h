/* The output of diff. */
#pragma once

#include "lib/text.h"
#include "probes/results/changes.h"

/* ASCII of at most 72 columns, whatever the files hold. */
void changes_text(struct text *text, const struct changes *changes);

cJSON *changes_json(const struct changes *changes);
