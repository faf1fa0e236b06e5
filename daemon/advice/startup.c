#include "daemon/advice/startup.h"

#define RESTART_BY_HAND                                                                            \
    "Stop the program, and start it again like this, with its usual command line in place of "     \
    "COMMAND:"
#define UNDO_BY_HAND "COMMAND  # stop the program, and start it as you did before"

char *restart_phrase(const char *cgroup)
{
    struct cgroup_owner owner = cgroup_owner(cgroup);
    struct text phrase = { 0 };

    if (*owner.inner_unit)
        text_printf(&phrase, "restart %s there", owner.inner_unit);
    else if (owner.kind == OWNER_UNIT || owner.kind == OWNER_USER_UNIT)
        text_printf(&phrase, "restart %s", owner.name);
    else
        text_printf(&phrase, "restart %s",
                    owner.kind == OWNER_NONE      ? "it"
                    : owner.kind == OWNER_MACHINE ? "the machine"
                    : owner.kind == OWNER_POD     ? "the pod"
                                                  : "the container");
    return phrase.data;
}

void put_target(struct text *command, const char *cgroup, const char *program)
{
    const struct cgroup_identity names = cgroup_identify(cgroup);
    const struct cgroup_owner *owner = &names.owner;
    char id[SHORT_CONTAINER_ID + 1];

    FORMAT(id, "%.*s", SHORT_CONTAINER_ID, owner->name);
    if (*names.kubernetes.container)
        text_put(command, cgroup_title(cgroup).text);
    else if (*owner->inner_unit)
        text_shell_word(command, cgroup);
    else if (owner->kind == OWNER_CONTAINER || owner->kind == OWNER_POD)
        text_put(command, id);
    else if (owner->kind != OWNER_NONE)
        text_shell_word(command, owner->name);
    else if (program && *program && *program != '-')
        text_shell_word(command, program);
    else
        text_put(command, "TARGET");
}

struct cgroup_title kubectl_workload(const struct pod_names *names)
{
    const struct workload workload = pod_workload(names->pod);
    struct cgroup_title title = { "WORKLOAD" };

    if (workload.kind)
        FORMAT(title.text, "%s/%s", workload.kind, workload.name);
    return title;
}

static const char *systemctl(const struct cgroup_owner *owner)
{
    return owner->kind == OWNER_USER_UNIT ? "systemctl --user" : "systemctl";
}

static void put_path(struct text *command, const char *path, size_t length)
{
    CLEANUP(free_pointer) char *part = check_alloc(strndup(path, length));
    const char *rest = skip_prefix(part, "~/");

    text_put(command, rest ? "~/" : "");
    text_shell_word(command, rest ?: part);
}

/* Appends a command that prints the text, which ends in a newline. */
static void put_printing(struct text *command, const char *content)
{
    CLEANUP(free_pointer) char *lines = check_alloc(strndup(content, strlen(content) - 1));

    text_put(command, "printf '%s\\n'");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        text_put(command, " ");
        text_shell_word(command, line);
    }
}

/* `producer` is a command that prints the drop-in. `secrets` is the content of its environment
 * file, or empty. */
static void advise_drop_in(struct steps *steps, const struct cgroup_owner *owner, const char *name,
                           const char *action, const char *producer, const char *secrets)
{
    CLEANUP(text_free) struct text sentence = { 0 }, command = { 0 }, undo = { 0 };
    CLEANUP(free_pointer) char *drop_in = drop_in_path(owner, name, "conf");
    CLEANUP(free_pointer) char *environment = drop_in_path(owner, name, "env");
    const char *instance = strchr(owner->name, '@');

    text_printf(&sentence, "%s, then restart %s", action, owner->name);
    if (*secrets)
        text_put(&sentence, ". This copies the value that the variable has now, so from then on "
                            "change it in the new file");
    if (instance)
        text_printf(&sentence, ". This is for that instance alone; %.*s@.service.d is for them all",
                    (int)(instance - owner->name), owner->name);
    if (owner->kind == OWNER_USER_UNIT)
        text_printf(&sentence, ". Run this as the user with UID %s, not as root", owner->uid);
    text_put(&sentence, ":");
    text_put(&command, "mkdir -p ");
    put_path(&command, drop_in, (size_t)(strrchr(drop_in, '/') - drop_in));
    text_put(&undo, "rm ");
    if (*secrets) {
        text_put(&command, " && (umask 077 && ");
        put_printing(&command, secrets);
        text_put(&command, " > ");
        put_path(&command, environment, SIZE_MAX);
        text_put(&command, ")");
        put_path(&undo, environment, SIZE_MAX);
        text_put(&undo, " ");
    }
    text_printf(&command, " && %s > ", producer);
    put_path(&command, drop_in, SIZE_MAX);
    put_path(&undo, drop_in, SIZE_MAX);
    text_printf(&command, " && %s daemon-reload", systemctl(owner));
    text_printf(&undo, " && %s daemon-reload", systemctl(owner));
    advise(steps, sentence.data, command.data, undo.data);
}

/* Appends NAME=VALUE for each variable, after `before`, as words for a shell. */
static void put_assignments(struct text *text, const char *before,
                            const struct startup_target *target,
                            const struct startup_change *startup)
{
    FOR_EACH_VARIABLE (variable, startup->variable) {
        CLEANUP(free_pointer)
        char *value = variable_merge(
            variable, target->setup ? service_setup_value(target->setup, variable->name) : NULL);

        text_printf(text, "%s%s=", text->length || *before != ' ' ? before : before + 1,
                    variable->name);
        text_shell_word(text, value);
    }
}

static void advise_unit_variables(struct steps *steps, const struct startup_target *target,
                                  const struct startup_change *startup, const char *action)
{
    CLEANUP(text_free) struct text drop_in = { 0 }, secrets = { 0 }, producer = { 0 };
    const struct cgroup_owner owner = cgroup_owner(target->cgroup);

    text_put(&drop_in, "[Service]\n");
    drop_in_put_variables(&drop_in, &secrets, &owner, startup, target->setup);
    put_printing(&producer, drop_in.data);
    advise_drop_in(steps, &owner, DROP_IN_NAME, action, producer.data, text_string(&secrets));
}

/* A command here would change the host's unit of that name. */
static void advise_inside(struct steps *steps, const struct cgroup_owner *owner,
                          const struct startup_change *startup, const char *action)
{
    CLEANUP(text_free) struct text sentence = { 0 };

    text_printf(&sentence, "%s. Inside %s %.*s, not on the host, give %s these options,", action,
                owner->kind == OWNER_MACHINE ? "the machine" : "the container",
                owner->kind == OWNER_MACHINE ? INT_MAX : SHORT_CONTAINER_ID, owner->name,
                *owner->inner_unit ? owner->inner_unit : "the program");
    text_put(&sentence, " after any that it has, and restart it:");
    FOR_EACH_VARIABLE (variable, startup->variable)
        text_printf(&sentence, " %s=%s", variable->name, variable->option);
    advise(steps, sentence.data, NULL, NULL);
}

void advise_on_copied_pod_values(struct steps *steps, const struct service_setup *setup,
                                 const struct startup_change *startup)
{
    FOR_EACH_VARIABLE (variable, startup->variable)
        if (setup && *(service_setup_value(setup, variable->name) ?: ""))
            advise_in_words(
                steps,
                "See first where the workload gets %s from. The next step copies this "
                "pod's value to all its pods, as plain text. If that value comes from a "
                "Secret or differs by pod, skip the step, and add the option at that source.",
                variable->name);
}

static void advise_pod_variables(struct steps *steps, const struct startup_target *target,
                                 const struct startup_change *startup, const char *action)
{
    CLEANUP(text_free) struct text sentence = { 0 }, command = { 0 }, undo = { 0 };
    const struct cgroup_identity identity = cgroup_identify(target->cgroup);
    const struct pod_names *names = &identity.kubernetes;
    const struct cgroup_title workload = kubectl_workload(names);
    const char *namespace = *names->namespace ? names->namespace : "NAMESPACE";

    advise_on_copied_pod_values(steps, target->setup, startup);
    text_printf(&sentence, "%s. ", action);
    if (streq(workload.text, "WORKLOAD"))
        text_printf(&sentence, "WORKLOAD is what owns the pod %s, as in deployment/db. ",
                    *names->pod ? names->pod : identity.pod_uid);
    text_put(&sentence, "This replaces all the pods of that workload, on every node:");
    text_printf(&command, "kubectl -n %s set env %s -c %s", namespace, workload.text,
                *names->container ? names->container : "CONTAINER");
    put_assignments(&command, " ", target, startup);
    text_printf(&undo, "kubectl -n %s rollout undo %s", namespace, workload.text);
    advise(steps, sentence.data, command.data, undo.data);
}

static void advise_command_variables(struct steps *steps, const struct startup_target *target,
                                     const struct startup_change *startup, const char *action)
{
    CLEANUP(text_free) struct text sentence = { 0 }, command = { 0 };
    const struct cgroup_owner owner = cgroup_owner(target->cgroup);

    if (owner.kind == OWNER_CONTAINER) {
        text_printf(&sentence,
                    "%s. Create the container %.*s again like this, or set it under "
                    "\"environment\" in Compose:",
                    action, SHORT_CONTAINER_ID, owner.name);
        text_printf(&command, "%s run", owner.engine ?: "docker");
        put_assignments(&command, " --env ", target, startup);
        text_put(&command, " OPTIONS IMAGE");
    } else {
        text_printf(&sentence, "%s. " RESTART_BY_HAND, action);
        put_assignments(&command, " ", target, startup);
        text_put(&command, " COMMAND");
    }
    advise(steps, sentence.data, command.data, owner.kind == OWNER_NONE ? UNDO_BY_HAND : NULL);
}

static void advise_plan(struct steps *steps, const struct startup_target *target,
                        const struct startup_change *startup, const char *action)
{
    CLEANUP(text_free) struct text sentence = { 0 }, command = { 0 };

    text_printf(
        &sentence,
        "%s, by adding %s to its variable %s. The variable %s a value already, which must be "
        "kept. Run this as root on the host, for the step with both:",
        action, startup->variable->option, startup->variable->name,
        target->state && target->state->has_values ? "has" : "may have");
    text_put(&command, startup->is_opt_out ? "thpmon plan --without " : "thpmon plan ");
    put_target(&command, target->cgroup, target->program);
    advise(steps, sentence.data, command.data, NULL);
}

static bool has_any_value(const struct startup_target *target, const struct startup_change *startup)
{
    FOR_EACH_VARIABLE (variable, startup->variable)
        if (target->setup && service_setup_value(target->setup, variable->name))
            return true;
    return false;
}

static void advise_variables(struct steps *steps, const struct startup_target *target,
                             const struct startup_change *startup, const char *action)
{
    const struct cgroup_owner owner = cgroup_owner(target->cgroup);
    const struct switch_state *state = target->state;
    const bool is_unit = owner.kind == OWNER_UNIT || owner.kind == OWNER_USER_UNIT;
    const bool is_unset = state && state->is_known && !state->has_values;
    const bool is_known = service_setup_is_known(target->setup) || is_unset;
    const bool plan_knows_more =
        is_unit || (!target->setup && (owner.kind != OWNER_NONE || (state && state->has_values)));
    char warned[2 * REASON_SIZE];

    if (*owner.inner_unit || owner.kind == OWNER_MACHINE)
        return advise_inside(steps, &owner, startup, action);
    if (!is_known && plan_knows_more)
        return advise_plan(steps, target, startup, action);
    if (is_known)
        FORMAT(warned, "%s", action);
    else
        FORMAT(
            warned,
            "%s. thpmon could not see whether it has a value in %s already. If it has, keep that "
            "value in front of the new option",
            action, startup->variable->name);
    if (is_unit)
        advise_unit_variables(steps, target, startup, warned);
    else if (owner.kind == OWNER_POD)
        advise_pod_variables(steps, target, startup, warned);
    else
        advise_command_variables(steps, target, startup, warned);
    steps->step[steps->count - 1].has_secrets = has_any_value(target, startup);
}

/* The drop-in must repeat the unit's command, which the step has systemd tell when it is taken. */
static void advise_nothp(struct steps *steps, const struct startup_target *target,
                         const char *action)
{
    CLEANUP(text_free) struct text sentence = { 0 }, command = { 0 };
    CLEANUP(free_pointer) char *thpmon = own_path();
    const struct cgroup_owner owner = cgroup_owner(target->cgroup);

    text_shell_word(&command, thpmon);
    if (owner.kind == OWNER_NONE) {
        text_printf(&sentence, "%s. " RESTART_BY_HAND, action);
        text_put(&command, " nothp -- COMMAND");
        return advise(steps, sentence.data, command.data, UNDO_BY_HAND);
    }
    text_printf(&sentence,
                "%s. The unit will need thpmon to start, and will keep its present command line "
                "until you undo this. Add the drop-in",
                action);
    text_put(&command,
             owner.kind == OWNER_USER_UNIT ? " nothp --user --drop-in " : " nothp --drop-in ");
    text_shell_word(&command, owner.name);
    advise_drop_in(steps, &owner, DROP_IN_NAME, sentence.data, command.data, "");
}

void advise_startup(struct steps *steps, const struct startup_target *target,
                    const struct startup_change *startup, const char *action)
{
    if (startup->variable->name)
        advise_variables(steps, target, startup, action);
    else if (startup->disables_thp)
        advise_nothp(steps, target, action);
}

bool advise_wrapper(struct steps *steps, const char *cgroup, const char *name, const char *action,
                    const char *wrapper, const char *const *settings)
{
    CLEANUP(text_free) struct text text = { 0 }, command = { 0 };
    const struct cgroup_owner owner = cgroup_owner(cgroup);

    if (owner_is_isolated(owner.kind))
        return false;
    if (owner.kind == OWNER_NONE) {
        text_printf(&text, "%s. " RESTART_BY_HAND, action);
        text_printf(&command, "%s COMMAND", wrapper);
        advise(steps, text.data, command.data, UNDO_BY_HAND);
        return true;
    }
    text_put(&text, "[Service]\n");
    for (; *settings; settings++)
        text_printf(&text, "%s\n", *settings);
    put_printing(&command, text.data);
    advise_drop_in(steps, &owner, name, action, command.data, "");
    return true;
}
