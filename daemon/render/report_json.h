/* A report as JSON. */
#pragma once

#include <cJSON.h>

#include "daemon/findings/report.h"

cJSON *report_json(const struct report *report);
