/* The INI file. inih sees one checked line at a time, since it cuts long ones silently and takes an
 * indented one for the rest of the value before it. */
#include <dirent.h>
#include <ini.h>

#include "daemon/settings/options.h"
#include "lib/file.h"
#include "lib/log.h"

#define CONFIG_LIMIT (64 * KIB)
#define LONGEST_KEY_LIST 200 /* with the path and the key, it must fit in a message */

struct config_parser {
    struct settings *settings;
    char *rest;
    int line, section_line;
    bool blames_section; /* `cause` is about section_line */
    int *option_line;    /* for each row, where it was first set */
    char cause[REASON_SIZE];
};

static size_t length_without_comment(const char *line)
{
    size_t at = 0;

    while (line[at] && !(strchr("#;", line[at]) && (!at || strchr(" \t", line[at - 1]))))
        at++;
    return at;
}

static char *read_line(char *line, int size, void *data)
{
    struct config_parser *parser = data;
    char *next = *parser->cause ? NULL : strsep(&parser->rest, "\n");

    if (!next)
        return NULL;
    parser->line++;
    next += strspn(next, " \t\f\v");
    next[length_without_comment(next)] = '\0';
    if (snprintf(line, (size_t)size, "%s", next) >= size) {
        set_error(parser->cause, "longer than the limit of %d bytes", size - 1);
        return NULL;
    }
    next = *line == '[' ? strchr(line, ']') : NULL;
    if (next && next[1 + strspn(next + 1, " \t")]) {
        set_error(parser->cause, "a [section] must be alone on its line");
        return NULL;
    }
    if (next)
        parser->section_line = parser->line;
    return line;
}

static int fail_section(struct config_parser *parser, const char *section)
{
    CLEANUP(text_free) struct text known = { 0 };

    FOR_ROWS (row) {
        char one[64];

        FORMAT(one, " [%.*s]", (int)(option_key(row) - row->name) - 1, row->name);
        if (row->commands & SERVE && !row->flag_only && option_key(row) != row->name &&
            !strstr(text_string(&known), one))
            text_put(&known, one);
    }
    parser->blames_section = true;
    return set_error(parser->cause, "unknown section [%s]: use one of%s", section, known.data);
}

static int fail_unknown(struct config_parser *parser, const char *section, const char *key)
{
    CLEANUP(text_free) struct text keys = { 0 };
    size_t length = strlen(section);
    char hint[100] = "", dashed[64];

    FORMAT(dashed, "%s", key);
    for (char *at = dashed; (at = strpbrk(at, "_ "));)
        *at = '-';
    FOR_ROWS (row) {
        const char *own = option_key(row);
        size_t prefix = own > row->name ? (size_t)(own - row->name) - 1 : 0;
        bool here = prefix == length && strncasecmp(row->name, section, length) == 0;

        if (option_find(SERVE, row->name) != row || row->flag_only)
            continue;
        if (here)
            text_printf(&keys, ", %s", own);
        if (strcasecmp(own, dashed) != 0)
            continue;
        if (here)
            FORMAT(hint, "\"%.40s\" is spelt %s", key, own);
        else if (prefix)
            FORMAT(hint, "\"%s\" belongs under [%.*s]", own, (int)prefix, row->name);
        else
            FORMAT(hint, "\"%s\" belongs before the first [section]", own);
    }
    if (!keys.length)
        return fail_section(parser, section);
    if (*hint)
        return set_error(parser->cause, "%s", hint);
    return set_error(parser->cause, "unknown key \"%.40s\"%s%s%s: %s%s", key,
                     length ? " under [" : "", section, length ? "]" : "",
                     keys.length > LONGEST_KEY_LIST ? "see thpmon serve --help" : "use",
                     keys.length > LONGEST_KEY_LIST ? "" : keys.data + 1);
}

static int take_key(void *data, const char *raw_section, const char *key, const char *raw_value)
{
    struct config_parser *parser = data;
    char section[64] = "", name[256], value[256], cause[REASON_SIZE];
    size_t length = strlen(raw_value);
    bool quoted = length > 1 && strchr("\"'", *raw_value) && raw_value[length - 1] == *raw_value;
    const struct option_row *row;
    int *first;

    FORMAT(section, "%s", raw_section + strspn(raw_section, " \t"));
    for (size_t end = strlen(section); end && strchr(" \t", section[end - 1]);)
        section[--end] = '\0';
    FORMAT(name, "%s%s%s", section, *section ? "." : "", key);
    FORMAT(value, "%.*s", (int)length - 2 * quoted, raw_value + quoted);
    row = option_find(SERVE, name);
    if (!row || row->flag_only)
        return fail_unknown(parser, section, key);
    if (*value && strchr("\"'", *value))
        return set_error(parser->cause, "%s: the quote is not closed", key);
    first = &parser->option_line[row - option_rows];
    if (*first && row->type != LIST)
        return set_error(parser->cause, "\"%s\" is already set on line %d", key, *first);
    if (!option_set(parser->settings, row, value, !*first, cause))
        return set_error(parser->cause, "%s = %.60s: %.280s", key, value, cause);
    if (!*value && row->not_empty)
        log_message(LOG_WARNING, "%s is empty on line %d of the configuration", name, parser->line);
    *first = *first ?: parser->line;
    return 1;
}

static bool read_one_file(struct settings *settings, const char *path, double patience,
                          char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(free_pointer) int *option_line = check_alloc(calloc(option_count, sizeof(int)));
    struct config_parser parser = { .settings = settings, .option_line = option_line };
    int line;

    if (!read_text_file(path, CONFIG_LIMIT, patience, &text, error))
        return false;
    parser.rest = text.data;

    /* inih returns its first bad line, but reads on until there is a cause of ours. */
    line = ini_parse_stream(read_line, &parser, take_key, &parser);
    if (*parser.cause && (!line || line == parser.line))
        return set_error(error, "%.120s:%d: %s", path,
                         parser.blames_section ? parser.section_line : parser.line, parser.cause);
    return !line || set_error(error, "%.120s:%d: expected key = value, or [section]", path, line);
}

static int is_conf(const struct dirent *entry)
{
    return *entry->d_name != '.' && streq(strrchr(entry->d_name, '.') ?: "", ".conf");
}

/* A directory that cannot be read may hold the settings that close the port, so that is an error.
 */
static bool read_directory(struct settings *settings, const char *directory, double patience,
                           char *error)
{
    CLEANUP(free_pointer) struct dirent **entries = NULL;
    const int count = scandir(directory, &entries, is_conf, alphasort);
    bool is_read =
        count >= 0 || errno == ENOENT || set_error(error, "%.200s: %s", directory, strerror(errno));

    for (int i = 0; i < count; i++) {
        CLEANUP(text_free) struct text path = { 0 };

        text_printf(&path, "%s/%s", directory, entries[i]->d_name);
        is_read = is_read && read_one_file(settings, path.data, patience, error);
        free(entries[i]);
    }
    return is_read;
}

bool config_read(struct settings *settings, const char *path, double patience,
                 char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text directory = { 0 };
    const char *name = basename(path);

    text_printf(&directory, "%.*sconf.d", (int)(name - path), path);
    return read_one_file(settings, path, patience, error) &&
           (!streq(name, "thpmon.conf") ||
            read_directory(settings, directory.data, patience, error));
}
