#include "daemon/advice/startup.h"

#include <sys/auxv.h>

#include "probes/cgroup/identity.h"

#define RESTART_BY_HAND "Restart it with this before its usual COMMAND; to undo, without:"

char *own_command(const char *arguments)
{
    CLEANUP(free_pointer) char *path = realpath((const char *)getauxval(AT_EXECFN), NULL); // NOLINT
    struct text command = { 0 };

    text_shell_word(&command, path ?: "thpmon");
    text_printf(&command, " %s", arguments);
    return command.data;
}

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

static void put_words(struct text *text, const char *before, const char *prefix,
                      const char *const *words)
{
    for (; *words; words++) {
        char word[200];

        FORMAT(word, "%s%s", prefix, *words);
        text_put(text, before);
        text_shell_word(text, word);
    }
}

static const char *systemctl(const struct cgroup_owner *owner)
{
    return owner->kind == OWNER_USER_UNIT ? "systemctl --user" : "systemctl";
}

/* `producer` is a command that prints the drop-in. */
static void advise_drop_in(struct steps *steps, const char *drop_in, const char *action,
                           const struct cgroup_owner *owner, const char *producer)
{
    CLEANUP(text_free)
    struct text sentence = { 0 }, directory = { 0 }, command = { 0 }, undo = { 0 };
    const char *instance = strchr(owner->name, '@');
    char name[sizeof owner->name + 2];

    FORMAT(name, "%s.d", owner->name);
    text_put(&directory,
             owner->kind == OWNER_USER_UNIT ? "~/.config/systemd/user/" : "/etc/systemd/system/");
    text_shell_word(&directory, name);
    text_printf(&sentence, "%s, then restart %s", action, owner->name);
    if (instance)
        text_printf(&sentence, ". This is for that instance alone; %.*s@.service.d is for them all",
                    (int)(instance - owner->name), owner->name);
    if (owner->kind == OWNER_USER_UNIT)
        text_printf(&sentence, ". Run this as the user with UID %s, not as root", owner->uid);
    text_put(&sentence, ":");
    text_printf(&command, "mkdir -p %s && %s > %s/%s.conf && %s daemon-reload", directory.data,
                producer, directory.data, drop_in, systemctl(owner));
    text_printf(&undo, "rm %s/%s.conf && %s daemon-reload", directory.data, drop_in,
                systemctl(owner));
    advise(steps, sentence.data, command.data, undo.data);
}

static void advise_unit_settings(struct steps *steps, const char *drop_in, const char *action,
                                 const struct cgroup_owner *owner, const char *prefix,
                                 const char *const *settings)
{
    CLEANUP(text_free) struct text producer = { 0 };

    text_put(&producer, "printf '%s\\n' '[Service]'");
    put_words(&producer, " ", prefix, settings);
    advise_drop_in(steps, drop_in, action, owner, producer.data);
}

/* A command here would change the host's unit of that name. */
static void advise_inside(struct steps *steps, const char *action, const struct cgroup_owner *owner,
                          const char *const *variables)
{
    CLEANUP(text_free) struct text sentence = { 0 };

    text_printf(&sentence, "%s. Inside %s %.*s, not on the host, ", action,
                owner->kind == OWNER_MACHINE ? "the machine" : "the container",
                owner->kind == OWNER_MACHINE ? INT_MAX : SHORT_CONTAINER_ID, owner->name);
    if (*owner->inner_unit) {
        text_printf(&sentence, "add a drop-in to %s with", owner->inner_unit);
        put_words(&sentence, " ", "Environment=", variables);
    } else {
        text_put(&sentence, "give the program");
        put_words(&sentence, " ", "", variables);
    }
    text_put(&sentence, ", and restart it.");
    advise(steps, sentence.data, NULL, NULL);
}

static void advise_variables(struct steps *steps, const char *cgroup, const char *drop_in,
                             const char *action, const char *const *variables)
{
    CLEANUP(text_free) struct text sentence = { 0 }, command = { 0 }, undo = { 0 };
    struct cgroup_owner owner = cgroup_owner(cgroup);

    if (*owner.inner_unit || owner.kind == OWNER_MACHINE)
        return advise_inside(steps, action, &owner, variables);
    if (owner.kind == OWNER_UNIT || owner.kind == OWNER_USER_UNIT)
        return advise_unit_settings(steps, drop_in, action, &owner, "Environment=", variables);
    if (owner.kind == OWNER_POD) {
        text_printf(&sentence,
                    "%s. WORKLOAD owns the pod with UID %s, as in deployment/db. This replaces its "
                    "pods:",
                    action, owner.pod_uid);
        text_put(&command, "kubectl set env WORKLOAD");
        put_words(&command, " ", "", variables);
        text_put(&undo, "kubectl rollout undo WORKLOAD");
    } else if (owner.kind == OWNER_CONTAINER) {
        text_printf(&sentence,
                    "%s. Create the container %.*s again like this, or set it under "
                    "\"environment\" in Compose:",
                    action, SHORT_CONTAINER_ID, owner.name);
        text_printf(&command, "%s run", owner.engine ?: "docker");
        put_words(&command, " --env ", "", variables);
        text_put(&command, " OPTIONS IMAGE");
    } else {
        text_printf(&sentence, "%s. " RESTART_BY_HAND, action);
        put_words(&command, " ", "", variables);
        text_put(&command, " COMMAND");
    }
    advise(steps, sentence.data, command.data + (*command.data == ' '),
           undo.length ? undo.data : NULL);
}

void advise_environment(struct steps *steps, const char *cgroup, const char *drop_in,
                        const char *action, const char *const *variables)
{
    CLEANUP(text_free) struct text warned = { 0 };

    text_printf(&warned, "%s. Keep any value that the variable has already", action);
    advise_variables(steps, cgroup, drop_in, warned.data, variables);
}

/* The drop-in empties ExecStart, and repeats the unit's own with the wrapper before the program.
 * The wrapper cannot pass on the name that the prefix @ gives it. */
static void advise_wrapped_unit(struct steps *steps, const char *drop_in, const char *action,
                                const struct cgroup_owner *owner, const char *wrapper)
{
    CLEANUP(text_free) struct text producer = { 0 }, wrap = { 0 };

    text_put(&wrap, "s|^(ExecStart=[-+!:]*)(.)|\\1");
    for (const char *at = wrapper; *at; at++)
        text_printf(&wrap, "%s%c", strchr("|&\\", *at) ? "\\" : "", *at);
    text_put(&wrap, " \\2|");
    text_printf(&producer, "%s cat ", systemctl(owner));
    text_shell_word(&producer, owner->name);
    text_put(&producer, " | sed -En -e '1i [Service]\\nExecStart=' -e ':a;/\\\\$/{N;ba}' -e ");
    text_put(&producer, "'s|^(ExecStart=[-+!:]*)@([^ ]+) +[^ ]+|\\1\\2|' -e ");
    text_shell_word(&producer, wrap.data);
    text_put(&producer, " -e '/^ExecStart=/p'");
    advise_drop_in(steps, drop_in, action, owner, producer.data);
}

bool advise_wrapper(struct steps *steps, const char *cgroup, const char *drop_in,
                    const char *action, const char *wrapper, const char *const *settings)
{
    CLEANUP(text_free) struct text sentence = { 0 }, command = { 0 };
    struct cgroup_owner owner = cgroup_owner(cgroup);

    if (owner_is_isolated(owner.kind))
        return false;
    if (owner.kind == OWNER_NONE) {
        text_printf(&sentence, "%s. " RESTART_BY_HAND, action);
        text_printf(&command, "%s COMMAND", wrapper);
        advise(steps, sentence.data, command.data, NULL);
    } else if (settings) {
        advise_unit_settings(steps, drop_in, action, &owner, "", settings);
    } else {
        advise_wrapped_unit(steps, drop_in, action, &owner, wrapper);
    }
    return true;
}
