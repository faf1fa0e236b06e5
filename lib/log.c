#include "lib/log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <ctype.h>
#include <systemd/sd-journal.h>

#include "lib/text.h"

static const char *const level_names[] = {
    [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"
};
static int level = LOG_INFO;

static int find_level(const char *name)
{
    for (int i = 0; i < (int)LENGTH(level_names); i++)
        if (level_names[i] && strcasecmp(level_names[i], name) == 0)
            return i;
    return -1;
}

bool log_is_level(const char *name)
{
    return find_level(name) >= 0;
}

void log_set_level(const char *name)
{
    level = find_level(name);
    assert(level >= 0);
}

const char *log_level(void)
{
    return level_names[level];
}

/* A shell in a desktop session inherits JOURNAL_STREAM too; only a systemd unit has both. */
static bool is_under_journal(void)
{
    return getenv("JOURNAL_STREAM") && getenv("NOTIFY_SOCKET");
}

static void print_line(int priority, const char *line)
{
    if (is_under_journal())
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "thpmon: %s%s\n", priority == LOG_DEBUG ? "debug: " : "", line);
}

void log_message(int priority, const char *format, ...)
{
    CLEANUP(free_pointer) char *line = NULL;
    char message[1024];

    if (priority > level)
        return;
    FORMAT_ARGUMENTS(message, sizeof message, format);
    line = clean_dup(message);
    print_line(priority, line);
}

static void send_to_journal(int priority, const char *message, const char *const *fields)
{
    CLEANUP(text_free) struct text lines = { 0 };
    CLEANUP(free_pointer) struct iovec *parts = NULL;
    size_t count = 0;

    text_printf(&lines, "PRIORITY=%d\nSYSLOG_IDENTIFIER=thpmon\nMESSAGE=", priority);
    text_clean(&lines, message);
    for (; *fields; fields += 2) {
        text_put(&lines, "\nTHPMON_");
        for (const char *at = *fields; *at; at++)
            text_printf(&lines, "%c", toupper(*at));
        text_put(&lines, "=");
        text_clean(&lines, fields[1]);
    }
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));)
        *APPEND(parts, count) = (struct iovec){ line, strlen(line) };
    sd_journal_sendv(parts, (int)count);
}

void log_fields(int priority, const char *message, const char *const *fields)
{
    CLEANUP(text_free) struct text line = { 0 };

    if (priority > level)
        return;
    if (is_under_journal())
        return send_to_journal(priority, message, fields);
    text_clean(&line, message);
    for (; *fields; fields += 2) {
        CLEANUP(free_pointer) char *value = clean_dup(fields[1]);

        text_printf(&line, " %s=\"", *fields);
        for (const char *at = value; *at; at++)
            text_printf(&line, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
        text_put(&line, "\"");
    }
    print_line(priority, line.data);
}
