/* The INI file. inih sees one checked line at a time, since it cuts long ones silently and takes an
 * indented one for the rest of the value before it. */
#include <ini.h>
#include <stdarg.h>

#include "daemon/settings/options.h"
#include "lib/file.h"
#include "probes/sources/sources.h"

#define CONFIG_LIMIT (64 * KIB)
#define LONGEST_KEY_LIST 200 /* with the path and the key, it must fit in a message */

struct reading {
    struct settings *settings;
    char *rest;
    int line, section_line, failed_line;
    bool blames_section;
    int option_line[MAX_OPTIONS], collector_line[SOURCE_COUNT]; /* where each was first set */
    char cause[REASON_SIZE];
};

static PRINTF(2, 3) int fail(struct reading *reading, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reading->cause, sizeof reading->cause, format, arguments);
    va_end(arguments);
    reading->failed_line = reading->line;
    return 0;
}

static size_t length_without_comment(const char *line)
{
    size_t at = 0;

    while (line[at] && !(strchr("#;", line[at]) && (!at || strchr(" \t", line[at - 1]))))
        at++;
    return at;
}

static char *read_line(char *line, int size, void *data)
{
    struct reading *reading = data;
    char *next = reading->failed_line ? NULL : strsep(&reading->rest, "\n");

    if (!next)
        return NULL;
    reading->line++;
    next += strspn(next, " \t\f\v");
    next[length_without_comment(next)] = '\0';
    if (snprintf(line, (size_t)size, "%s", next) >= size) {
        fail(reading, "longer than the limit of %d bytes", size - 1);
        return NULL;
    }
    next = *line == '[' ? strchr(line, ']') : NULL;
    if (next && next[1 + strspn(next + 1, " \t")]) {
        fail(reading, "a [section] must be alone on its line");
        return NULL;
    }
    if (next)
        reading->section_line = reading->line;
    return line;
}

static int fail_unknown(struct reading *reading, const char *section, const char *key)
{
    CLEANUP(text_free) struct text keys = { 0 };
    size_t length = strlen(section);
    char hint[100] = "", dashed[64];

    FORMAT(dashed, "%s", key);
    for (char *at = dashed; (at = strpbrk(at, "_ "));)
        *at = '-';
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        const char *dot = strchr(row->name, '.'), *own = dot ? dot + 1 : row->name;
        size_t prefix = dot ? (size_t)(dot - row->name) : 0;
        bool here = prefix == length && strncasecmp(row->name, section, length) == 0;

        if (!(row->commands & SERVE) || row->flag_only)
            continue;
        if (here)
            text_printf(&keys, ", %s", own);
        if (strcasecmp(own, dashed) != 0)
            continue;
        if (here)
            FORMAT(hint, "\"%.40s\" is spelt %s", key, own);
        else if (dot)
            FORMAT(hint, "\"%s\" belongs under [%.*s]", own, (int)prefix, row->name);
        else
            FORMAT(hint, "\"%s\" belongs before the first [section]", own);
    }
    for (size_t i = 0; strcasecmp(section, "collector") == 0 && i < SOURCE_COUNT; i++)
        text_printf(&keys, ", %s", source_table[i].name);
    if (!keys.length) {
        reading->blames_section = true;
        return fail(reading, "unknown section [%s]: %s", section,
                    *hint ? hint : "see thpmon serve --help");
    }
    if (*hint)
        return fail(reading, "%s", hint);
    return fail(reading, "unknown key \"%.40s\"%s%s%s: %s%s", key, length ? " under [" : "",
                section, length ? "]" : "",
                keys.length > LONGEST_KEY_LIST ? "see thpmon serve --help" : "use",
                keys.length > LONGEST_KEY_LIST ? "" : keys.data + 1);
}

static int *first_line(struct reading *reading, const struct option_row *row)
{
    size_t i = 0;

    if (row->collector_bit)
        return &reading->collector_line[__builtin_ctz(row->collector_bit)];
    while (option_rows[i].offset != row->offset)
        i++;
    return &reading->option_line[i];
}

static int take(void *data, const char *raw_section, const char *key, const char *raw_value)
{
    struct reading *reading = data;
    char section[64] = "", name[256], value[256], cause[REASON_SIZE];
    size_t length = strlen(raw_value);
    bool quoted = length > 1 && strchr("\"'", *raw_value) && raw_value[length - 1] == *raw_value;
    struct option_row row;
    int *first;

    FORMAT(section, "%s", raw_section + strspn(raw_section, " \t"));
    for (size_t end = strlen(section); end && strchr(" \t", section[end - 1]);)
        section[--end] = '\0';
    FORMAT(name, "%s%s%s", section, *section ? "." : "", key);
    FORMAT(value, "%.*s", (int)length - 2 * quoted, raw_value + quoted);
    if (!option_find(SERVE, name, &row) || row.flag_only)
        return fail_unknown(reading, section, key);
    if (*value && strchr("\"'", *value))
        return fail(reading, "%s: the quote is not closed", key);
    first = first_line(reading, &row);
    if (*first && row.type != LIST)
        return fail(reading, "\"%s\" is already set on line %d", key, *first);
    if (!option_set(reading->settings, &row, value, !*first, cause))
        return fail(reading, "%s = %.60s: %.280s", key, value, cause);
    *first = *first ?: reading->line;
    return 1;
}

bool config_read(struct settings *settings, const char *path, char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text text = { 0 };
    struct reading reading = { .settings = settings };
    int line;

    if (!read_text_file(path, CONFIG_LIMIT, &text, error))
        return false;
    reading.rest = text.data;
    line = ini_parse_stream(read_line, &reading, take, &reading) ?: reading.failed_line;
    if (line && line == reading.failed_line)
        snprintf(error, REASON_SIZE, "%.120s:%d: %s", path,
                 reading.blames_section ? reading.section_line : line, reading.cause);
    else if (line)
        snprintf(error, REASON_SIZE, "%.120s:%d: expected key = value, or [section]", path, line);
    return !line;
}
