/* The sums that the programs keep, as samples. */
#pragma once

#include "probes/trace/programs.h"

/* Adds those of the attached features. A row of an open-ended list appears once it is not 0. */
void totals_collect(const struct trace_programs *programs, struct snapshot *snapshot);

const char *outcome_name(const struct trace_programs *programs, unsigned kind, unsigned outcome);
