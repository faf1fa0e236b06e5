/* The files that make a plan last across a boot. */
#include "daemon/advice/plan/plan.h"

#define HEADER "# Written by thpmon plan. The plan's undo.sh removes it.\n"

struct cgroup_owner plan_unit_of(const struct planned_service *planned)
{
    const struct cgroup_owner owner = cgroup_owner(planned->advised.service->cgroup);

    return owner.kind == OWNER_UNIT && is_changed(planned) ? owner : (struct cgroup_owner){ 0 };
}

/* Arguments reach the program only if the unit starts it itself, and not through a script. */
static bool starts_program_itself(const struct unit_setup *unit, const struct runtime *runtime)
{
    const struct runtime *started =
        unit->command_count == 1 ? &runtime_table[runtime_by_name(basename(unit->command->path))]
                                 : NULL;

    return started && started->configuration &&
           streq(started->configuration, runtime->configuration);
}

/* Returns the arguments that the unit must add, or NULL if the setting is in place, or has been
 * seen to in another way. */
static const char *const *place_own_setting(struct planned_service *planned)
{
    const struct own_setting *setting = planned->change.startup.own_setting;
    const struct service_setup *setup = planned->advised.setup;
    const struct runtime *runtime = service_runtime(planned->advised.service);

    if (!setting || (setting == &runtime->use_pool && setup->configuration.tries_pool))
        return NULL;

    /* The instances of a template read the same directory. */
    if (*setup->configuration.include_directory &&
        !strchr(cgroup_owner(planned->advised.service->cgroup).name, '@')) {
        text_printf(&lasting_files_add(&planned->files, "%s/zz-thpmon.cnf",
                                       setup->configuration.include_directory)
                         ->content,
                    HEADER "[mysqld]\n%s\n", setting->line);
        return NULL;
    }
    if (starts_program_itself(&setup->unit, runtime))
        return setting->arguments;
    advise_in_words(&planned->by_hand, "In %s, make sure of: %s", runtime->configuration,
                    setting->line);
    return NULL;
}

static void add_drop_in_file(struct planned_service *planned, const struct cgroup_owner *owner,
                             const char *ending, const char *section, const struct text *content,
                             bool is_secret)
{
    CLEANUP(free_pointer)
    char *path = drop_in_path(owner, DROP_IN_NAME, ending);
    struct lasting_file *file;

    if (!content->length)
        return;
    file = lasting_files_add(&planned->files, "%s", path);
    text_printf(&file->content, HEADER "%s%s", section, content->data);
    file->is_secret = is_secret;
}

static bool add_unit_files(struct planned_service *planned, const struct cgroup_owner *owner,
                           char *error)
{
    CLEANUP(text_free) struct text drop_in = { 0 }, secrets = { 0 };
    const struct startup_change *startup = &planned->change.startup;
    const struct service_setup *setup = planned->advised.setup;
    const char *const *arguments = place_own_setting(planned);

    if ((startup->variable->name && !service_setup_is_known(setup)) ||
        (startup->disables_thp && !setup->unit.is_known))
        return set_error(error, "%s", setup->unit.error);
    if (startup->disables_thp && setup->unit.has_own_root)
        return set_error(error, "its unit has a root directory of its own, where thpmon is not");
    drop_in_put_variables(&drop_in, &secrets, owner, startup, setup);
    if (startup->disables_thp || arguments)
        drop_in_put_commands(&drop_in, &setup->unit, startup->disables_thp, arguments);
    add_drop_in_file(planned, owner, "env", "", &secrets, true);
    add_drop_in_file(planned, owner, "conf", "[Service]\n", &drop_in, false);
    return true;
}

/* In JSON's quotes, which YAML takes too. Kubernetes reads $$ as one $. */
static void put_pod_value(struct text *patch, const char *value)
{
    CLEANUP(text_free) struct text escaped = { 0 };

    for (const char *at = value; *at; at++)
        text_printf(&escaped, "%s%c", *at == '$' && strchr("$(", at[1]) ? "$" : "", *at);
    json_render(patch, check_alloc(cJSON_CreateString(text_string(&escaped))), false);
}

static void put_pod_changes(struct text *patch, const struct planned_service *planned,
                            const struct host_paging *paging)
{
    const struct service_change *change = &planned->change;

    if (change->startup.variable->name)
        text_put(patch, "          env:\n");
    FOR_EACH_VARIABLE (variable, change->startup.variable) {
        CLEANUP(free_pointer)
        char *value =
            variable_merge(variable, service_setup_value(planned->advised.setup, variable->name));

        text_printf(patch,
                    "            - name: %s\n              valueFrom: null\n              value: ",
                    variable->name);
        put_pod_value(patch, value);
    }
    if (change->pool_pages > 0)
        text_printf(patch, "          resources:\n            limits: {%s: %s}\n",
                    kubernetes_resource(paging).text,
                    kubernetes_quantity(paging, change->pool_pages).text);
}

/* Of a pod whose name is known. The operator applies it, since thpmon has no access to the cluster.
 */
static void add_pod_patch(struct planned_service *planned, const struct pod_names *names,
                          const struct host_paging *paging)
{
    const struct cgroup_title workload = kubectl_workload(names);
    struct lasting_file *file =
        lasting_files_add(&planned->files, PLAN_PATCHES "/%s_%s_%s.yaml", names->namespace,
                          pod_workload(names->pod).name, names->container);
    char command[PATH_MAX], undo[PATH_MAX];

    file->is_secret = true;
    text_printf(&file->content,
                HEADER "spec:\n  template:\n    spec:\n      containers:\n        - name: \"%s\"\n",
                names->container);
    put_pod_changes(&file->content, planned, paging);
    if (planned->change.pool_pages > 0)
        advise(&planned->by_hand, "Restart the kubelet, which counts the pool only when it starts:",
               "systemctl restart kubelet", NULL);
    FORMAT(command, "kubectl -n %s patch %s --patch-file %s", names->namespace, workload.text,
           file->path + strlen("/"));
    FORMAT(undo, "kubectl -n %s rollout undo %s", names->namespace, workload.text);
    advise(&planned->by_hand,
           "In the plan's directory, patch its workload. That replaces all its pods, so apply this "
           "plan on each of their nodes first:",
           command, undo);
}

bool plan_service_files(struct planned_service *planned, const struct host_paging *paging,
                        char error[REASON_SIZE])
{
    const struct cgroup_identity identity = cgroup_identify(planned->advised.service->cgroup);
    const struct startup_change *startup = &planned->change.startup;
    struct service_change rest = planned->change;

    lasting_files_free(&planned->files);
    steps_free(&planned->by_hand);
    if (identity.owner.kind == OWNER_UNIT) {
        if (!add_unit_files(planned, &identity.owner, error))
            return false;
        rest.startup = (struct startup_change){ 0 };
    } else if (*identity.kubernetes.container && (startup->variable->name || rest.pool_pages > 0)) {
        if (startup->variable->name && !service_setup_is_known(planned->advised.setup))
            advise_in_words(&planned->by_hand,
                            "Its environment could not be read. If its image or its pod sets %s "
                            "already, put that value into the patch, before the new option.",
                            startup->variable->name);
        advise_on_copied_pod_values(&planned->by_hand, planned->advised.setup, startup);
        add_pod_patch(planned, &identity.kubernetes, paging);
        rest.startup = (struct startup_change){ .own_setting = startup->own_setting };
    } else if (identity.owner.kind == OWNER_POD && rest.pool_pages > 0) {
        advise_pod_limit(&planned->by_hand, planned->advised.service, rest.pool_pages, paging);
    }
    advise_own_part(&planned->by_hand, &planned->advised, &rest);
    return true;
}

/* Of several files for one path, systemd-tmpfiles takes the first by name. */
char *plan_setting_path(const struct host_setting *setting)
{
    const char *name = strstr(setting->file, "transparent_hugepage/");
    struct text path = { 0 };

    text_put(&path, "/etc/tmpfiles.d/00-thpmon-");
    for (const char *at = name ? strchr(name, '/') + 1 : basename(setting->file); *at; at++)
        text_add(&path, *at == '/' ? "-" : at, 1);
    text_put(&path, ".conf");
    return path.data;
}

void plan_host_files(const struct host_plan *plan, struct lasting_files *files)
{
    for (size_t i = 0; i < plan->setting_count; i++) {
        CLEANUP(free_pointer) char *path = plan_setting_path(&plan->setting[i]);

        text_printf(&lasting_files_add(files, "%s", path)->content, HEADER "w %s - - - - %s\n",
                    plan->setting[i].file, plan->setting[i].to);
    }
    if (plan->has_pool)
        text_printf(&lasting_files_add(files, PLAN_POOL_PATH)->content,
                    HEADER "vm.nr_hugepages = %.0f\n", plan->pool_to);
}

struct cgroup_title service_key(const char *cgroup, const char *comm)
{
    const struct cgroup_identity identity = cgroup_identify(cgroup);
    const struct cgroup_owner *owner = &identity.owner;
    const struct pod_names *names = &identity.kubernetes;
    struct cgroup_title key;

    if (*names->container)
        FORMAT(key.text, "workload:%s/%s/%s", names->namespace, pod_workload(names->pod).name,
               names->container);
    else if (owner->kind == OWNER_UNIT)
        FORMAT(key.text, "unit:%s", owner->name);
    else if (owner->kind == OWNER_USER_UNIT)
        FORMAT(key.text, "user-unit:%s/%s", owner->uid, owner->name);
    else if (owner->kind == OWNER_MACHINE)
        FORMAT(key.text, "machine:%s/%s", owner->name, owner->inner_unit);
    else if (owner->kind == OWNER_NONE)
        FORMAT(key.text, "program:%s", comm);
    else
        FORMAT(key.text, "container:%s", *owner->inner_unit ? owner->inner_unit : comm);
    return key;
}
