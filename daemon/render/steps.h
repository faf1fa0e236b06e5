/* The steps of a finding or a service, in each output. */
#pragma once

#include "daemon/advice/steps.h"
#include "lib/json.h"

/* Numbered, with commands that can be pasted although they are folded. */
void steps_text(struct text *text, const struct steps *steps);
void undo_text(struct text *text, const char *command);

void steps_json(cJSON *object, const char *key, const struct steps *steps);
