/* The scripts that apply and undo a plan. Their functions are in the three shell files here. */
#include "daemon/advice/plan/plan.h"

#define SAVED_DIRECTORY "/var/lib/thpmon-plan"

/* local.am makes each of these files a string. */
static const char common_functions[] =
#include "daemon/advice/plan/common.sh.inc"
    ;
static const char apply_functions[] =
#include "daemon/advice/plan/apply.sh.inc"
    ;
static const char undo_functions[] =
#include "daemon/advice/plan/undo.sh.inc"
    ;

static void put_functions(struct text *script, const char *id, const char *own)
{
    text_printf(script,
                "# It may be run twice, and restarts services only with --restart. What it does is "
                "at its end.\nset -eu\nsaved=" SAVED_DIRECTORY "/%s\n\n%s\n%s\n",
                id, strchr(common_functions, '\n') + 1, strchr(own, '\n') + 1);
}

static void put_call(struct text *script, const char *function, const char *word)
{
    text_printf(script, "%s ", function);
    text_shell_word(script, word);
    text_put(script, "\n");
}

static void put_files(struct text *script, const struct lasting_files *files, bool installs)
{
    for (const struct lasting_file *file = files->file; file < END_OF(files->file, files->count);
         file++) {
        const char *install = file->is_secret ? "install_file 600" : "install_file 644";

        if (!skip_prefix(file->path, PLAN_PATCHES))
            put_call(script, installs ? install : "restore_file", file->path);
    }
}

static void put_all_files(struct text *script, const struct host_plan *plan, bool installs)
{
    CLEANUP(lasting_files_free) struct lasting_files of_host = { 0 };

    plan_host_files(plan, &of_host);
    FOR_EACH_PLANNED (planned, plan)
        put_files(script, &planned->files, installs);
    put_files(script, &of_host, installs);
    text_put(script, "reload_units\n");
}

/* Restarted without its pool, a service that still insists on one would not start. */
static bool script_restarts(const struct planned_service *planned)
{
    return *plan_unit_of(planned).name &&
           !(planned->change.pool_pages < 0 && planned->by_hand.count);
}

static void put_units(struct text *script, const char *function, const struct host_plan *plan,
                      bool only_pool_users)
{
    text_put(script, function);
    FOR_EACH_PLANNED (planned, plan) {
        const struct cgroup_owner unit = plan_unit_of(planned);

        if (!script_restarts(planned) || (only_pool_users && !(planned->change.pool_pages > 0)))
            continue;
        text_put(script, " ");
        text_shell_word(script, unit.name);
    }
    text_put(script, "\n");
}

static void put_steps_by_hand(struct text *script, const struct planned_service *planned,
                              bool applies)
{
    const struct service *service = planned->advised.service;
    CLEANUP(text_free) struct text line = { 0 };
    CLEANUP(free_pointer) char *restart = restart_phrase(service->cgroup);
    const bool is_restarted = script_restarts(planned);
    const bool steps_restart_it =
        cgroup_owner(service->cgroup).kind == OWNER_NONE &&
        (planned->change.startup.variable->name || planned->change.startup.disables_thp);

    if (!is_changed(planned) || (is_restarted && !planned->by_hand.count))
        return;
    text_printf(&line, "%s by hand, for %s:", applies ? "Still to do" : "Take back what you did",
                service->name);
    put_call(script, "say ''", line.data);
    FOR_EACH_STEP (step, &planned->by_hand) {
        const char *command = applies ? step->command : step->undo;

        if (applies || !command)
            put_call(script, "say", step->action);
        if (command)
            put_call(script, "say", command);
    }
    if (steps_restart_it)
        return;
    line.length = 0;
    text_printf(&line, "Then %s.", restart);
    put_call(script, "say", line.data);
}

static void put_pool_variables(struct text *script, const struct host_plan *plan)
{
    const struct host_paging *paging = &plan->scan->paging;

    text_printf(script,
                "pool=%s\npool_lasting=" PLAN_POOL_PATH "\npool_from=%.0f pool_to=%.0f "
                "page_kib=%.0f\nfreed_kib=%.0f least_left_kib=%.0f\ncheck_pool\n",
                pool_file(paging).path, plan->pool_from, plan->pool_to,
                paging->pool.page_size / KIB, plan->pool_freed / KIB,
                pool_least_left(paging, plan->pool_to - plan->pool_from) / KIB);
}

void plan_apply_script(struct text *script, const struct host_plan *plan, const char *id)
{
    text_put(script, "#!/bin/sh\n# Applies the plan in this directory. Run it as root.\n");
    put_functions(script, id, apply_functions);
    text_put(script, "# The plan\n");
    if (plan->has_pool)
        put_pool_variables(script, plan);
    text_put(script, "(umask 077 && mkdir -p \"$saved\")\n");
    put_all_files(script, plan, true);
    for (size_t i = 0; i < plan->setting_count; i++)
        text_printf(script, "set_value %s %s\n", plan->setting[i].file, plan->setting[i].to);
    if (plan->has_pool)
        put_units(script, "reserve_pool", plan, true);
    put_units(script, "restart_units", plan, false);
    FOR_EACH_PLANNED (planned, plan)
        put_steps_by_hand(script, planned, true);
    text_put(script, "say '' \"Afterwards, check it with: thpmon plan --check $PWD/plan.json\"\n"
                     "exit $status\n");
}

void plan_undo_script(struct text *script, const struct host_plan *plan, const char *id)
{
    text_put(script, "#!/bin/sh\n# Takes back the plan in this directory. Run it as root.\n");
    put_functions(script, id, undo_functions);
    text_put(script, "# The plan\n");
    put_all_files(script, plan, false);
    for (size_t i = 0; i < plan->setting_count; i++)
        text_printf(script, "restore_value %s %s %s\n", plan->setting[i].file,
                    plan->setting[i].from, plan->setting[i].to);
    if (plan->has_pool)
        text_printf(script, "restore_value %s %.0f %.0f\n", pool_file(&plan->scan->paging).path,
                    plan->pool_from, plan->pool_to);
    put_units(script, "restart_units", plan, false);
    FOR_EACH_PLANNED (planned, plan)
        put_steps_by_hand(script, planned, false);
    text_put(script, "forget\nexit $status\n");
}
