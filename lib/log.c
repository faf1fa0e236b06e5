#include "lib/log.h"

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

void log_message(int priority, const char *format, ...)
{
    CLEANUP(free_pointer) char *line = NULL;
    char message[1024];

    if (priority > level)
        return;
    FORMAT_ARGUMENTS(message, sizeof message, format);
    line = clean_dup(message);

    /* A shell in a desktop session inherits JOURNAL_STREAM too; only a systemd unit has both. */
    if (getenv("JOURNAL_STREAM") && getenv("NOTIFY_SOCKET"))
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "thpmon: %s%s\n", priority == LOG_DEBUG ? "debug: " : "", line);
}
