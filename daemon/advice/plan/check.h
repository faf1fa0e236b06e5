/* How far a stored plan has taken effect on this host. */
#pragma once

#include "daemon/advice/plan/document.h"
#include "probes/services/groups.h"

/* Adds "state" and "state_reason" to each setting and pool of the document, and to each service of
 * which it expects something. Returns whether all are effective. */
bool plan_check(cJSON *document, struct root *root, struct process_groups *groups,
                double most_walked);
