#include "lib/log.h"

#include <stdarg.h>

#include "lib/text.h"

static PRINTF(2, 0) void write_line(int priority, const char *format, va_list arguments)
{
    CLEANUP(text_free) struct text line = { 0 };
    char message[1024];

    vsnprintf(message, sizeof message, format, arguments);
    text_clean(&line, message);

    /* A shell in a desktop session inherits the variable, but is no journal. */
    if (getenv("JOURNAL_STREAM") && getenv("NOTIFY_SOCKET"))
        fprintf(stderr, "<%d>%s\n", priority, line.data);
    else
        fprintf(stderr, "thpmon: %s\n", line.data);
}

void log_message(int priority, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(priority, format, arguments);
    va_end(arguments);
}

int log_error(int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(LOG_ERR, format, arguments);
    va_end(arguments);
    return status;
}

void log_collector_change(const char *collector, const char *cause)
{
    if (cause)
        log_message(LOG_NOTICE, "collector %s is left out: %s", collector, cause);
    else
        log_message(LOG_NOTICE, "collector %s works again", collector);
}
