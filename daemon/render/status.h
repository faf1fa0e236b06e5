/* The parts of a report that the text and the page word alike. */
#pragma once

#include "daemon/findings/rule.h"

/* Adds the status lines to a report that has its findings. */
void report_add_status(struct report *report, const struct rule_input *input);

/* Appends "stalls 12/s, limit 256 MiB". */
void put_evidence(struct text *text, const struct finding *finding);

/* Whether a finding's step shows that undo already. */
bool is_among_steps(const struct report *report, const char *undo);
