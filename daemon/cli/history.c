#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/history/past.h"
#include "daemon/render/timeline.h"
#include "lib/log.h"

static int explain_failure(const char *path, int error)
{
    const char *hint = error == EACCES ? "; it names processes, so it takes root"
                       : error == ENOENT
                           ? "; name the daemon's directory with --storage.path. A daemon without "
                             "one still has a day in memory: curl 'localhost:10513/?since=12h'"
                       : error == ENOTDIR ? "; name the directory that holds the files"
                                          : "";

    return log_error(EXIT_USAGE, "cannot read the history in %s: %s%s", path, strerror(error),
                     hint);
}

int history_command(const struct settings *settings)
{
    CLEANUP(free_pointer) char *path = settings_storage_path(settings, STORAGE_DIRECTORY);
    CLEANUP(past_free) struct past past = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    const struct text *left_out = &past.facts.left_out;
    char error[REASON_SIZE];
    struct minutes minutes;
    struct span span;
    int r;

    if (!span_parse(&span, *settings->since ? settings->since : NULL,
                    *settings->until ? settings->until : NULL, wall_clock(), INFINITY, error))
        return log_error(EXIT_USAGE, "--%s", error);

    /* The clock that wrote the files may have been ahead of this one. */
    r = past_read(&past, path, settings->history_host,
                  (struct span){ span.since, span.open ? INFINITY : span.until });
    if (r < 0)
        return explain_failure(path, -r);
    if (!past.files && *settings->history_host)
        return log_error(EXIT_USAGE, "%s holds no history of the host %s", path,
                         settings->history_host);
    if (!past.files && left_out->length)
        return log_error(EXIT_USAGE, "no history can be read in %s: %.*s", path,
                         (int)strcspn(left_out->data, "\n"), left_out->data);
    if (!past.files)
        return log_error(EXIT_USAGE, "%s holds no history of thpmon", path);
    minutes = past_minutes(&past, span);
    if (settings->json) {
        json_render(&text, timeline_json(&minutes), false);
    } else {
        text_printf(&text, "History of %s\n", *past.facts.host ? past.facts.host : "a host");
        timeline_text(&text, &minutes, false);
    }
    return print_text(&text);
}
