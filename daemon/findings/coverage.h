/* What a reading lacks, so that a verdict can say how much it rests on. */
#pragma once

#include "daemon/findings/report.h"

/* These take a bit for each row of the table of sources. The first gives the cause of a loss, or
 * NULL. */
const char *lost_evidence(const struct facts *facts, uint32_t sources);
bool any_source_is_off(const struct facts *facts, uint32_t sources);

/* How many figures of vmstat and meminfo the reading has. */
size_t known_figures(const struct facts *facts);

/* All but `rules_judged`. Its strings last until the next reading. */
struct coverage coverage_of(const struct facts *facts);

/* Appends clauses that each start with "; ". */
void put_coverage(struct text *text, const struct coverage *coverage);
