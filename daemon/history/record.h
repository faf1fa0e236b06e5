/* A record: one minute as JSON. It is a line of a day file, and an element of the API's minutes. */
#pragma once

#include "daemon/history/minute.h"

/* A record lists its findings only if they differ from those of the record before it, and at the
 * multiples of this many seconds. */
#define FINDINGS_EVERY 900

cJSON *record_json(const struct minute *minute, bool with_findings);

/* The array that a record has as "findings". */
cJSON *record_findings_json(const struct minute *minute);

/* The time with which a line starts, without parsing the rest. NAN if it starts otherwise. */
double record_time(const char *line);

/* Returns false if the object is no record. Otherwise free the minute. What is out of range is
 * unknown, and text is cleaned. `before` is the record before it in its file, or NULL. */
bool record_read(const cJSON *record, const struct minute *before, struct minute *minute);
