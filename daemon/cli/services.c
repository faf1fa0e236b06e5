#include "daemon/render/services.h"

#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/cli/targets.h"
#include "lib/log.h"

static bool reaches_others(const struct advised_scan *advised)
{
    for (size_t i = 0; i < advised->scan->count; i++) {
        const struct service_advice *advice = &advised->advice[i];

        if (advice->change.setting_count || advice->change.pool_pages > 0 || advice->ends_waste)
            return true;
    }
    return false;
}

static void render(struct text *text, const struct settings *settings,
                   const struct advised_scan *advised)
{
    if (settings->json)
        return json_render(text, services_json(advised), true);
    if (!settings->operand_count)
        return services_table(text, advised, wants_colour());
    for (size_t i = 0; i < advised->scan->count; i++) {
        text_put(text, i ? "\n" : "");
        service_in_full(text, advised, i, wants_colour());
    }
}

int services_command(const struct settings *settings)
{
    CLEANUP(text_free) struct text storage = { 0 }, others_storage = { 0 }, text = { 0 };
    CLEANUP(root_close) struct root root;
    const struct service_limits limits = { settings->service_rows, 0,
                                           (double)settings->most_walked };
    CLEANUP(service_scan_free_setups) struct service_scan scan = { 0 }, others = { 0 };
    CLEANUP(advised_scan_free) struct advised_scan advised = { 0 };
    const struct list targets = { (const char **)settings->operands, settings->operand_count };

    if (root_open_live(&root, settings->procfs, settings->sysfs) < 0)
        return log_error(EXIT_USAGE, "%s", root.error);
    pods_load(settings->pod_links);
    if (targets.count && !inspect_named_services(settings, &root, &targets, &storage, &scan))
        return EXIT_USAGE;
    if (!targets.count && services_scan(&root, &limits, &storage, &scan) < 0)
        return log_error(EXIT_FAILURE, "%s", root.error);
    service_scan_read_setups(&scan, &root);
    advised = advise_services(&scan, &scan);
    if (settings->operand_count && reaches_others(&advised) &&
        services_scan(&root, &limits, &others_storage, &others) == 0) {
        advised_scan_free(&advised);
        advised = advise_services(&scan, &others);
    }
    render(&text, settings, &advised);
    return print_text(&text);
}
