/* Services, as a table, in full, and as JSON. */
#pragma once

#include "daemon/advice/service_steps.h"
#include "lib/json.h"

#define SERVICE_COLUMNS 6
#define SERVICE_TITLES "SERVICE|MEMORY|HUGE|WASTE|WHY NOT HUGE|CHANGE"

#define HIDDEN_PROCESSES "/proc hides other users' processes (hidepid). Run as root to see them."

/* Its name, and after it "@" and a PID if another service of the scan has that name too. */
struct service_label {
    char text[sizeof((struct service *)NULL)->name + 16];
};
struct service_label service_label(const struct service_scan *scan, size_t index);
struct service_label service_label_with_pid(const struct service *service);

/* One row of the table, without the name. "?" stands for what could not be read. */
struct service_row {
    struct word cell[SERVICE_COLUMNS - 1];
};
struct service_row service_row(const struct service *service, const struct service_advice *advice);

/* Appends a line for each thing that the scan lacks, and for each service whose waste is in doubt.
 */
void services_notes(struct text *notes, const struct advised_scan *advised);

/* The facts of one service in words, such as "waste" and what is known of that. */
struct service_lines {
    struct service_line {
        const char *label;
        struct text text;
    } line[12];
    size_t count;
};
struct service_lines service_lines(const struct service_scan *scan, const struct service *service);
void service_lines_free(struct service_lines *lines);

/* What a service's main steps do: "To give it huge pages". */
const char *service_steps_title(const struct service_advice *advice);

#define REASONS_TITLE "Why the rest is not on the largest huge pages"
#define SETTLE_TITLE "To find out whether it wastes memory"
#define OPT_OUT_TITLE "To take its huge pages away instead"

void services_table(struct text *text, const struct advised_scan *advised, bool colour);
void service_in_full(struct text *text, const struct advised_scan *advised, size_t index,
                     bool colour);
cJSON *services_json(const struct advised_scan *advised);

/* For top: adds "services", each with its names and sizes alone. */
void sizes_json(cJSON *document, const struct service_scan *scan);
