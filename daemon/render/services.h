/* Services, as a table, in full, and as JSON. */
#pragma once

#include "lib/json.h"
#include "probes/services/service.h"

#define SERVICE_COLUMNS 6
#define SERVICE_TITLES "SERVICE|MEMORY|HUGE|WASTE|THE REST|CHANGE"

#define HIDDEN_PROCESSES "/proc hides other users' processes (hidepid). Run as root to see them."

/* One row of the table, without the name. "?" stands for what could not be read. */
struct service_row {
    struct word cell[SERVICE_COLUMNS - 1];
};
struct service_row service_row(const struct service *service, const struct host_paging *paging);

/* Appends a line for each thing that the scan lacks. */
void services_notes(struct text *notes, const struct service_scan *scan);

void services_table(struct text *text, const struct service_scan *scan, bool colour);
void services_in_full(struct text *text, const struct service_scan *scan, bool colour);
cJSON *services_json(const struct service_scan *scan);
