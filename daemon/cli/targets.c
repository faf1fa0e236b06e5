#include "daemon/cli/targets.h"

#include "lib/log.h"
#include "probes/services/target.h"

bool inspect_named_services(const struct settings *settings, struct root *root,
                            const struct list *targets, struct text *storage,
                            struct service_scan *scan)
{
    CLEANUP(groups_free) struct process_groups groups = { 0 };
    CLEANUP(text_free) struct text problem = { 0 };
    CLEANUP(free_pointer)
    struct process_group *found = check_alloc(calloc(targets->count, sizeof *found));
    size_t count = 0;

    if (groups_read(root, &groups) < 0)
        return log_error(false, "%s", root->error);
    while (count < targets->count &&
           target_find(&groups, targets->item[count], &found[count], &problem))
        count++;
    if (problem.length)
        fprintf(stderr, "thpmon: %s\n", problem.data);
    else
        *scan = services_inspect(root, found, count, (double)settings->most_walked, storage);
    while (count--)
        group_free(&found[count]);
    return !problem.length;
}
