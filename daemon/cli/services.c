#include "daemon/render/services.h"

#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "lib/log.h"
#include "probes/services/inspect.h"
#include "probes/services/target.h"

/* Returns the exit status. */
static int inspect_targets(const struct settings *settings, struct root *root, struct text *storage,
                           struct service_scan *scan)
{
    CLEANUP(groups_free) struct process_groups groups = { 0 };
    CLEANUP(text_free) struct text problem = { 0 };
    CLEANUP(free_pointer)
    struct process_group *found = check_alloc(calloc(settings->operand_count, sizeof *found));
    size_t count = 0;

    if (groups_read(root, &groups) < 0)
        return log_error(EXIT_FAILURE, "%s", root->error);
    while (count < settings->operand_count &&
           target_find(&groups, settings->operands[count], &found[count], &problem))
        count++;
    if (problem.length)
        fprintf(stderr, "thpmon: %s\n", problem.data);
    else
        *scan = services_inspect(root, found, count, (double)settings->most_walked, storage);
    while (count--)
        group_free(&found[count]);
    return problem.length ? EXIT_USAGE : 0;
}

int services_command(const struct settings *settings)
{
    CLEANUP(text_free) struct text storage = { 0 }, text = { 0 };
    CLEANUP(root_close) struct root root;
    const struct service_limits limits = { settings->service_rows, 0,
                                           (double)settings->most_walked };
    struct service_scan scan = { 0 };
    int status = 0;

    if (root_open_live(&root, settings->procfs, settings->sysfs) < 0)
        return log_error(EXIT_USAGE, "%s", root.error);
    if (settings->operand_count)
        status = inspect_targets(settings, &root, &storage, &scan);
    else if (services_scan(&root, &limits, &storage, &scan) < 0)
        status = log_error(EXIT_FAILURE, "%s", root.error);
    if (status)
        return status;
    if (settings->json)
        json_render(&text, services_json(&scan), true);
    else if (settings->operand_count)
        services_in_full(&text, &scan, wants_colour());
    else
        services_table(&text, &scan, wants_colour());
    return print_text(&text);
}
