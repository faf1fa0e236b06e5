/* plan.json: a plan as it is stored, and as every output shows it. It holds none of a service's own
 * options. Every release must read what any has written. */
#pragma once

#include "daemon/advice/plan/plan.h"

cJSON *plan_document(const struct host_plan *plan, const struct steps *steps,
                     const char *host_name);

/* NULL, with the cause, unless the text is a whole plan of a version that this release knows. */
cJSON *plan_document_parse(const char *text, char error[REASON_SIZE]);

#define PLAN_FILE_LIMIT (4 * MIB)
