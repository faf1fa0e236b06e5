#include "probes/counters/fields.h"

#include <assert.h>

const struct field *field_find(const struct field *table, const char *key)
{
    for (; table->key; table++)
        if (*table->key == *key && streq(table->key, key))
            return table;
    return NULL;
}

double field_get(const void *record, const struct field *field)
{
    const void *member = (const char *)record + field->offset;

    return field->format == EXACT ? counter_value(*(const struct counter *)member)
                                  : *(const double *)member;
}

/* With NULL, or a size beyond 64 bits, the field is unknown. */
static void field_set(void *record, const struct field *field, const uint64_t *number)
{
    void *member = (char *)record + field->offset;
    double *value = member;

    if (field->format == EXACT)
        *(struct counter *)member = (struct counter){ number ? *number : 0, number != NULL };
    else if (!number)
        *value = NAN;
    else if (field->format == KIBIBYTES)
        *value = *number <= UINT64_MAX / KIB ? (double)(*number * KIB) : NAN;
    else
        *value = (double)*number / (field->format == MILLISECONDS ? 1000 : 1);
}

void field_set_from_line(void *record, const struct field *table, const struct field *field,
                         const uint64_t *number, uint32_t *seen)
{
    double earlier = field_get(record, field);

    assert(field - table < 32);
    field_set(record, field, number);
    if (*seen & 1U << (field - table) && field_get(record, field) != earlier)
        field_set(record, field, NULL);
    *seen |= 1U << (field - table);
}

void fields_clear(void *record, const struct field *table)
{
    for (; table->key; table++)
        field_set(record, table, NULL);
}

static int read_field(void *record, const struct field *field, struct root *root,
                      const char *directory)
{
    char *text, mode[MODE_SIZE];
    uint64_t number;
    int r = root_read(root, ROOT_KEEP_OPEN, &text, "%s/%s", directory, field->key);

    field_set(record, field, NULL);
    if (r < 0)
        return r;
    if (field->format == YES_OR_NO && parse_mode(text, mode) == 0 &&
        (streq(mode, "yes") || streq(mode, "no")))
        number = streq(mode, "yes");
    else if (parse_count(text, &number) < 0)
        return root_garbled(root, "is not a number");
    field_set(record, field, &number);
    return isnan(field_get(record, field)) ? root_garbled(root, "is too large to be true") : 0;
}

int fields_read(void *record, const struct field *table, struct root *root, const char *directory)
{
    int found = 0;

    for (; table->key; table++) {
        int r = read_field(record, table, root, directory);

        if (r < 0 && r != -ENOENT)
            return r;
        found += r == 0;
    }
    return found;
}

/* "AnonHugePages:     38912 kB". A node's lines start with "Node 0 ". */
static int parse_meminfo_line(void *record, const struct field *table, char *line, const char *node,
                              uint32_t *seen)
{
    char *colon = strchr(line, ':');
    const char *key = line, *rest;
    const struct field *field;
    uint64_t number;
    int r;

    if (!colon)
        return -EBADMSG;
    *colon = '\0';
    rest = colon + 1;
    if (node) {
        if (!(key = skip_prefix(key, "Node ")) || !(key = skip_prefix(key, node)) || *key != ' ')
            return -EBADMSG;
        key += strspn(key, " ");
    }
    r = scan_count(&rest, &number);
    if (r == -EBADMSG || (*rest && !streq(rest, " kB")))
        return -EBADMSG;
    field = field_find(table, key);
    if (!field)
        return 0;
    if ((field->format == KIBIBYTES) != (*rest != '\0'))
        return -EBADMSG;
    /* Emulated files have shown values beyond 64 bits. That spoils the one line only. */
    field_set_from_line(record, table, field, r == -ERANGE ? NULL : &number, seen);
    return 0;
}

int fields_parse_meminfo(void *record, const struct field *table, struct root *root, char *text,
                         const char *node)
{
    uint32_t seen = 0;
    size_t lines = 0;

    for (char *line; (line = next_line(&text)); lines++)
        if (parse_meminfo_line(record, table, line, node, &seen) < 0)
            return root_garbled(root, "expected \"Name: number kB\" at \"%.40s\"", line);
    return lines ? __builtin_popcount(seen) : root_garbled(root, "is empty");
}

void fields_export(const void *record, const struct field *table, struct snapshot *snapshot,
                   const char *const *labels)
{
    for (const struct field *field = table; field->key; field++) {
        const void *member = (const char *)record + field->offset;
        double value = field_get(record, field);

        if (field->metric == NO_METRIC || isnan(value))
            continue;
        if (field->format == EXACT)
            snapshot_count(snapshot, field->metric, labels,
                           ((const struct counter *)member)->count);
        else if (field->format == MILLISECONDS)
            snapshot_real(snapshot, field->metric, labels, value);
        else
            snapshot_whole(snapshot, field->metric, field->label ? LABELS(field->label) : labels,
                           value);
    }
}
