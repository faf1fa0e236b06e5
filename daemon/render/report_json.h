/* A report as JSON. */
#pragma once

#include <cJSON.h>

#include "daemon/findings/report.h"

cJSON *report_json(const struct report *report);

/* Adds the keys that identify a finding. */
void json_finding(cJSON *object, const char *id, enum severity severity,
                  const struct subject *subject);
