#include "daemon/render/metrics.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/serve/cgroups.h"
#include "lib/json.h"
#include "lib/log.h"

int metrics_command(const struct settings *settings)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(root_close) struct root root;
    struct counters counters;

    if (!open_host(settings, &root, &counters))
        return EXIT_USAGE;
    counters.on_change = log_collector_change;
    counters_collect(&counters, &snapshot);
    collect_cgroups(settings, &counters, &snapshot);
    if (settings->json)
        json_render(&text, metrics_json(&snapshot), true);
    else
        metrics_text(&text, &snapshot);
    return print_text(&text);
}
