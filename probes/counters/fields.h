/* Tables that tie the numbers of a record to their names in the kernel and to their metrics. */
#pragma once

#include "probes/counters/facts.h"
#include "probes/metrics/snapshot.h"

/* How the kernel gives a number. The record has a double in base units, but for EXACT. */
enum field_format {
    AS_IS,
    KIBIBYTES,
    MILLISECONDS,
    YES_OR_NO, /* 0 or 1, or on RHEL 6 "[yes] no" */
    EXACT,     /* the record has a struct counter */
};

#define NO_METRIC METRIC_COUNT

/* A table has at most 32 rows, and then an empty one. */
struct field {
    const char *key; /* the name of a file, or of a line */
    size_t offset;
    enum metric_id metric;
    enum field_format format;
    const char *label; /* tells apart the fields that share a metric */
};

/* Of struct khugepaged and struct sysctls. */
extern const struct field khugepaged_fields[], sysctl_fields[];

/* NULL if the table has no such key. */
const struct field *field_find(const struct field *table, const char *key);

double field_get(const void *record, const struct field *field);

/* Stores the number on a line of a file. With NULL, or if an earlier line gave another number,
 * the field is unknown. `seen` starts as 0 for each file. */
void field_set_from_line(void *record, const struct field *table, const struct field *field,
                         const uint64_t *number, uint32_t *seen);

/* Makes the table's fields unknown. */
void fields_clear(void *record, const struct field *table);

/* Reads each field from a file of its own; one without a file is unknown.
 * Returns how many of the files exist, or a negative errno. */
int fields_read(void *record, const struct field *table, struct root *root, const char *directory);

/* Parses the text of the host's meminfo, or with `node` that node's. Returns how many of the
 * table's fields it has, or a negative errno. */
int fields_parse_meminfo(void *record, const struct field *table, struct root *root, char *text,
                         const char *node);

/* Adds a sample for each known field that has a metric. */
void fields_export(const void *record, const struct field *table, struct snapshot *snapshot,
                   const char *const *labels);
