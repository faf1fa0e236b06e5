#include "probes/sources/capture.h"
#include "daemon/cli/command.h"
#include "lib/log.h"

int capture_command(const struct settings *settings)
{
    CLEANUP(root_close) struct root root;
    CLEANUP(sources_free) struct sources sources;
    CLEANUP(text_free) struct text quoted = { 0 };
    struct capture capture;
    const char *directory = settings->operands[0];

    if (!open_host(settings, &root, &sources))
        return EXIT_USAGE;
    if (settings->operand_count != 1)
        return log_error(EXIT_USAGE, "capture takes one directory: see thpmon capture --help");
    if (!root_has(&root, "proc/vmstat") && !root_has(&root, "proc/meminfo"))
        return log_error(1, "%s holds neither vmstat nor meminfo: is it a procfs?",
                         settings->procfs);
    catch_interrupts(); /* it takes moments, so it is finished all the same */
    if (capture_begin(&capture, &root, directory) < 0)
        return log_error(1, "%s", capture.error);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (source_table[id].is_private)
            sources.disabled |= 1U << id;
    sources.options.every_thp_size = true;
    sources.logs_changes = true;
    sources_read(&sources, ON_LOOP | OFF_LOOP, READ_AFRESH);
    if (capture_end(&capture, &root, &sources.facts.host) < 0)
        return log_error(1, "%s; nothing was saved", capture.error);
    text_shell_word(&quoted, directory);
    log_message(LOG_INFO, "saved %zu files; to judge them: thpmon report --root %s", capture.files,
                quoted.data);
    return 0;
}
