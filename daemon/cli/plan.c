#include "daemon/render/plan.h"

#include "daemon/advice/plan/check.h"
#include "daemon/advice/reach.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/cli/plan_directory.h"
#include "daemon/cli/targets.h"
#include "daemon/render/text/table.h"
#include "lib/file.h"
#include "lib/log.h"

#define MOST_TARGETS 100

/* So many of the largest services are searched for what a change of the host reaches. */
#define MOST_REACHED 50

static int check_plan(const struct settings *settings, struct root *root)
{
    CLEANUP(groups_free) struct process_groups groups = { 0 };
    CLEANUP(text_free) struct text content = { 0 }, path = { 0 }, text = { 0 };
    CLEANUP(json_free) cJSON *document = NULL;
    char error[REASON_SIZE];
    struct stat status;
    bool is_effective;

    text_put(&path, settings->checked_plan);
    if (stat(path.data, &status) == 0 && S_ISDIR(status.st_mode))
        text_put(&path, "/plan.json");
    if (!read_text_file(path.data, PLAN_FILE_LIMIT, INFINITY, &content, error))
        return log_error(EXIT_USAGE, "%s", error);
    document = plan_document_parse(text_string(&content), error);
    if (!document)
        return log_error(EXIT_USAGE, "%s: %s", path.data, error);
    if (groups_read(root, &groups) < 0)
        return log_error(EXIT_FAILURE, "%s", root->error);
    is_effective = plan_check(document, root, &groups, (double)settings->most_walked);
    if (settings->json)
        json_render(&text, check_alloc(cJSON_Duplicate(document, true)), true);
    else
        plan_check_text(&text, document, is_effective, wants_colour());
    return print_text(&text) ?: !is_effective;
}

static const char *target_at(const struct settings *settings, size_t index)
{
    return index < settings->operand_count
               ? settings->operands[index]
               : settings->without.item[index - settings->operand_count];
}

/* A unit is changed as a whole, whichever of its processes was named. */
static bool are_one_service(const struct service *a, const struct service *b)
{
    const struct cgroup_owner owner = cgroup_owner(a->cgroup);

    return is_same_service(a, b) ||
           (owner.kind != OWNER_NONE && strncmp(a->cgroup, b->cgroup, owner.length) == 0 &&
            cgroup_owner(b->cgroup).length == owner.length);
}

/* Returns the exit status. */
static int inspect_targets(const struct settings *settings, struct root *root, size_t count,
                           struct text *storage, struct service_scan *scan)
{
    CLEANUP(list_free) struct list targets = { 0 };

    for (size_t i = 0; i < count; i++)
        list_add(&targets, target_at(settings, i));
    if (!inspect_named_services(settings, root, &targets, storage, scan))
        return EXIT_USAGE;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < i; k++)
            if (are_one_service(&scan->service[i], &scan->service[k]))
                return log_error(EXIT_USAGE, "%s and %s are the same service: name it once",
                                 targets.item[k], targets.item[i]);
    return 0;
}

static void warn_of_unused_results(const struct measurements *measurements,
                                   const struct service_scan *scan)
{
    for (size_t i = 0; i < measurements->count; i++) {
        const size_t matches = measurement_matches(&measurements->file[i], scan);

        if (matches != 1)
            log_message(LOG_WARNING, "%s is left out: it is about %s", measurements->file[i].path,
                        matches ? "a program that several services run; plan for one of them alone"
                                : "none of the services in this plan");
    }
}

static void put_next_step(struct text *text, const struct settings *settings,
                          const struct host_plan *plan)
{
    CLEANUP(text_free) struct text directory = { 0 };
    bool has_change = false, has_files = plan->setting_count || plan->has_pool;

    FOR_EACH_PLANNED (planned, plan) {
        has_change |= is_changed(planned);
        has_files |= is_changed(planned) && *plan_unit_of(planned).name;
    }
    text_put(text, "\n");
    if (!has_change)
        text_put(text, "This plan changes nothing.\n");
    else if (!*settings->plan_directory)
        text_fold(
            text, "",
            "Nothing has been changed. With --write DIR, thpmon writes this plan as files that "
            "last across a boot, with scripts that apply and undo it.");
    if (!*settings->plan_directory || !has_change)
        return;
    text_shell_word(&directory, settings->plan_directory);
    text_put(text, "Nothing has been changed yet. ");
    if (has_files)
        text_printf(text, "Instead of the steps above, read and run:\n  sh %s/apply.sh --restart\n",
                    directory.data);
    else
        text_put(text, "systemd runs none of these programs, so take the\n"
                       "steps above by hand. Then run:\n");
    text_printf(text, "  thpmon plan --check %s/plan.json\n", directory.data);
}

static int present(const struct settings *settings, struct root *root, const struct host_plan *plan)
{
    CLEANUP(steps_free) struct steps steps = { 0 };
    CLEANUP(json_free) cJSON *document = NULL;
    CLEANUP(text_free) struct text text = { 0 };
    char error[REASON_SIZE], *host = NULL;

    plan_steps(plan, &steps);
    root_read(root, ROOT_ONCE, &host, "proc/sys/kernel/hostname");
    document = plan_document(plan, &steps, host ? next_line(&host) : NULL);
    if (*settings->plan_directory &&
        !plan_write_directory(settings->plan_directory, plan, document, error))
        return log_error(EXIT_FAILURE, "%s", error);
    if (settings->json) {
        json_render(&text, check_alloc(cJSON_Duplicate(document, true)), true);
    } else {
        plan_text(&text, document, &steps, wants_colour());
        put_next_step(&text, settings, plan);
    }
    return print_text(&text);
}

static int make_plan(const struct settings *settings, struct root *root,
                     const struct measurements *measurements)
{
    const size_t count = settings->operand_count + settings->without.count;
    const struct service_limits limits = { MAX(MOST_REACHED, settings->service_rows),
                                           LEAST_WORTH_A_CHANGE, (double)settings->most_walked };
    CLEANUP(text_free) struct text storage = { 0 }, others_storage = { 0 };
    CLEANUP(service_scan_free_setups) struct service_scan scan = { 0 }, others = { 0 };
    CLEANUP(host_plan_free) struct host_plan plan = { 0 };
    CLEANUP(free_pointer) enum plan_wish *wishes = NULL;
    int status = count ? inspect_targets(settings, root, count, &storage, &scan) : 0;

    if (status)
        return status;
    if (services_scan(root, &limits, &others_storage, &others) < 0)
        return log_error(EXIT_FAILURE, "%s", root->error);
    if (!count) {
        scan = others;
        scan.count = MIN(scan.count, settings->service_rows);
    }
    wishes = check_alloc(calloc(scan.count + 1, sizeof *wishes));
    for (size_t i = 0; i < count; i++)
        wishes[i] = i < settings->operand_count ? WISH_HUGE : WISH_BASE;
    service_scan_read_setups(&scan, root);
    warn_of_unused_results(measurements, &scan);
    plan = host_plan_make(root, &scan, wishes, measurements, &others);
    return present(settings, root, &plan);
}

int plan_command(const struct settings *settings)
{
    CLEANUP(measurements_free) struct measurements measurements = { 0 };
    const size_t targets = settings->operand_count + settings->without.count;
    CLEANUP(root_close) struct root root;
    char error[REASON_SIZE];

    if (root_open_live(&root, settings->procfs, settings->sysfs) < 0)
        return log_error(EXIT_USAGE, "%s", root.error);
    pods_load(settings->pod_links);
    if (*settings->checked_plan &&
        (targets || settings->results.count || *settings->plan_directory))
        return log_error(EXIT_USAGE,
                         "--check takes only the plan: no targets, --results or --write");
    if (*settings->checked_plan)
        return check_plan(settings, &root);
    if (targets > MOST_TARGETS)
        return log_error(EXIT_USAGE, "a plan takes at most %d targets", MOST_TARGETS);
    for (size_t i = 0; i < settings->results.count; i++)
        if (!measurements_load(&measurements, settings->results.item[i], error))
            return log_error(EXIT_FAILURE, "%s", error);
    return make_plan(settings, &root, &measurements);
}
