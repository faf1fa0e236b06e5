/* Tables that tie the doubles of a record to their names in the kernel and to their metrics. */
#pragma once

#include "probes/counters/collector.h"

#define NO_METRIC METRIC_COUNT

/* A table has at most 32 rows, and then an empty one. */
struct field {
    const char *key; /* the name of a file, or of a line */
    size_t offset;
    enum metric_id metric;
    enum {
        AS_IS,
        KIBIBYTES,
        MILLISECONDS,
        YES_OR_NO
    } format;          /* the record has base units */
    const char *label; /* tells apart the fields that share a metric */
};

extern const struct field khugepaged_fields[], sysctl_fields[];

static inline double field_get(const void *record, const struct field *field)
{
    return *(const double *)((const char *)record + field->offset);
}

/* Stores a line's number, if the table has its key, and returns that row. A field that two lines
 * disagree on is unknown. `seen` starts as 0 for each file. */
const struct field *fields_store(void *record, const struct field *table, const char *key,
                                 double number, uint32_t *seen);

/* Reads each field from a file of its own, and a counter always afresh. Returns -ENOENT only if
 * there is none of them. */
int fields_read_files(void *record, const struct field *table, struct root *root,
                      enum root_caching caching, const char *directory);

/* Reads a file of lines such as "Cached: 12 kB" or "numa_hit 7", which all start with `prefix`. */
int fields_read_lines(void *record, const struct field *table, struct root *root, const char *path,
                      const char *prefix);

/* Adds a sample for each known field that has a metric. */
void fields_export(const void *record, const struct field *table, struct snapshot *samples,
                   const char *const *labels);
