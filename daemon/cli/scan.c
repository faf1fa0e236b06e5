/* The daemon's child that reads the sources which can block, and sends a message for each. Its
 * operands are the cgroups exported so far. */
#include "daemon/cli/command.h"
#include "lib/child.h"

int scan_command(const struct settings *settings)
{
    CLEANUP(root_close) struct root root;
    CLEANUP(sources_free) struct sources sources;

    if (!open_host(settings, &root, &sources))
        return EXIT_FAILURE;
    child_enter("thpmon-scan", sources_capabilities(&sources));
    sources.options.cgroups.previous = (const char *const *)settings->operands;
    sources_read(&sources, OFF_LOOP | ON_DEMAND, READ_AFRESH);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (sources.facts.health[id].name)
            child_send(source_message(&sources, id));
    return EXIT_SUCCESS;
}
