#include "probes/counters/fields.h"

/* A size beyond 64 bits is unknown. */
static double field_set(void *record, const struct field *field, double number)
{
    if (field->format == KIBIBYTES)
        number = number * KIB < 0x1p64 ? number * KIB : NAN;
    if (field->format == MILLISECONDS)
        number /= 1000;
    return *(double *)((char *)record + field->offset) = number;
}

const struct field *fields_store(void *record, const struct field *table, const char *key,
                                 double number, uint32_t *seen)
{
    for (uint32_t bit = 1; table->key; table++, bit <<= 1) {
        double earlier = field_get(record, table);

        assert(bit);
        if (*table->key != *key || !streq(table->key, key))
            continue;
        if (field_set(record, table, number) != earlier && *seen & bit)
            field_set(record, table, NAN);
        *seen |= bit;
        return table;
    }
    return NULL;
}

int fields_read_files(void *record, const struct field *table, struct root *root,
                      enum root_caching caching, const char *directory)
{
    int result = -ENOENT;

    for (const struct field *field = table; field->key; field++) {
        char *text, mode[MODE_SIZE];
        uint64_t number;
        int r = root_read(root, metrics[field->metric].type == COUNTER ? ROOT_KEEP_OPEN : caching,
                          &text, "%s/%s", directory, field->key);

        field_set(record, field, NAN);
        if (r == -ENOENT)
            continue;
        if (r < 0)
            return r;
        /* RHEL 6 has "[yes] no" where later kernels have 1. */
        if (field->format == YES_OR_NO && parse_mode(text, mode) == 0 &&
            (streq(mode, "yes") || streq(mode, "no")))
            number = streq(mode, "yes");
        else if (parse_count(text, &number) < 0)
            return root_garbled(root, "is not a number");
        if (isnan(field_set(record, field, (double)number)))
            return root_garbled(root, "is too large to be true");
        result = 0;
    }
    return result;
}

static bool store_line(void *record, const struct field *table, char *line, const char *prefix,
                       uint32_t *seen)
{
    char *end = strchr(line, ':') ?: strchr(line, ' ');
    const char *key = skip_prefix(line, prefix), *rest;
    const struct field *field;
    uint64_t number;
    int r;

    if (!key || !end || end < key)
        return false;
    *end = '\0';
    rest = end + 1;
    r = scan_count(&rest, &number);
    if (r == -EBADMSG || (*rest && !streq(rest, " kB")))
        return false;
    /* Emulated files have shown values beyond 64 bits. That spoils the one line only. */
    field = fields_store(record, table, key + strspn(key, " "), r < 0 ? NAN : (double)number, seen);
    return !field || (field->format == KIBIBYTES) == (*rest != '\0');
}

int fields_read_lines(void *record, const struct field *table, struct root *root, const char *path,
                      const char *prefix)
{
    uint32_t seen = 0;
    size_t lines = 0;
    char *rest;
    int r = root_read(root, ROOT_KEEP_OPEN, &rest, "%s", path);

    for (const struct field *field = table; field->key; field++)
        field_set(record, field, NAN);
    if (r < 0)
        return r;
    for (char *line; (line = next_line(&rest)); lines++)
        if (!store_line(record, table, line, prefix, &seen))
            return root_garbled(root, "expected a name and a number at \"%.40s\"", line);
    return lines ? 0 : root_garbled(root, "is empty");
}

void fields_export(const void *record, const struct field *table, struct snapshot *samples,
                   const char *const *labels)
{
    for (const struct field *field = table; field->key; field++) {
        if (field->format == MILLISECONDS)
            snapshot_real(samples, field->metric, labels, field_get(record, field));
        else if (field->metric != NO_METRIC)
            snapshot_whole(samples, field->metric, field->label ? LABELS(field->label) : labels,
                           field_get(record, field));
    }
}
