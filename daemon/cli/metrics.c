#include "daemon/render/metrics.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "lib/json.h"

int metrics_command(const struct settings *settings)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(root_close) struct root root;
    CLEANUP(sources_free) struct sources sources;

    if (!open_host(settings, &root, &sources))
        return EXIT_USAGE;
    sources.logs_changes = true;
    sources_read(&sources, ON_LOOP | OFF_LOOP, READ_AFRESH);
    sources_export(&sources, &snapshot);
    if (settings->json)
        json_render(&text, metrics_json(&snapshot), true);
    else
        metrics_text(&text, &snapshot);
    return print_text(&text);
}
