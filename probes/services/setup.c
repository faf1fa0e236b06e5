#include "probes/services/setup.h"

#include "probes/cgroup/identity.h"

#define MOST_READ (2 * MIB) /* the kernel's usual limit for both files together */

/* The JVM reads this after its arguments, and the usual variable before them. */
#define JVM_LAST_WORD "_JAVA_OPTIONS"

/* The start scripts of these programs clear the JVM's own variables. */
static const struct {
    const char *argument, *variable;
} jvm_programs[] = {
    { "org.elasticsearch.", "ES_JAVA_OPTS" },
    { "org.opensearch.", "OPENSEARCH_JAVA_OPTS" },
    { "org.logstash.", "LS_JAVA_OPTS" },
};

/* Some versions of glibc cut GLIBC_TUNABLES into pieces where the kernel shows it. */
static void join_tunables(struct text *strings)
{
    for (char *at = strings->data, *end = at + strings->length; at < end; at += strlen(at) + 1)
        while (skip_prefix(at, "GLIBC_TUNABLES=") && strchr(at, '\0') + 1 < end &&
               skip_prefix(strchr(at, '\0') + 1, "glibc."))
            *strchr(at, '\0') = ':';
}

static bool read_strings(struct root *root, pid_t pid, const char *file, struct list *strings)
{
    struct text *content = &root->content;

    if (root_read_bytes(root, MOST_READ, "%s/%s", process_directory(pid).text, file) < 0)
        return false;
    join_tunables(content);
    for (size_t at = 0; at < content->length; at += strlen(content->data + at) + 1)
        list_add(strings, check_alloc(strdup(content->data + at)));
    return true;
}

/* Redis and PostgreSQL write their titles over the environment that the kernel shows. */
static void read_process(struct service_setup *setup, struct root *root, pid_t pid)
{
    const struct list *environment = &setup->environment;

    read_strings(root, pid, "cmdline", &setup->arguments);
    setup->has_environment = read_strings(root, pid, "environ", &setup->environment) &&
                             (!environment->count || strchr(environment->item[0], '='));
    if (!setup->has_environment)
        list_free_items(&setup->environment);
}

static bool has_argument(const struct service_setup *setup, const char *start)
{
    for (size_t i = 0; i < setup->arguments.count; i++)
        if (skip_prefix(setup->arguments.item[i], start))
            return true;
    return false;
}

/* All the options of a JVM, in the order in which it reads them. */
static void put_jvm_options(struct text *options, const struct service_setup *setup)
{
    static const char *const before[] = { "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS" };

    for (size_t i = 0; i < LENGTH(before); i++)
        text_printf(options, "%s ", environment_value(&setup->environment, before[i]) ?: "");
    for (size_t i = 0; i < setup->arguments.count; i++)
        text_printf(options, "%s ", setup->arguments.item[i]);
    text_put(options, environment_value(&setup->environment, JVM_LAST_WORD) ?: "");
}

static void choose_jvm_variable(const struct service_setup *setup, const char *options,
                                struct runtime_match *runtime)
{
    if (strstr(options, "-XX:-UseTransparentHugePages"))
        FORMAT(runtime->variable, JVM_LAST_WORD);
    for (size_t i = 0; i < LENGTH(jvm_programs); i++)
        if (has_argument(setup, jvm_programs[i].argument))
            FORMAT(runtime->variable, "%s", jvm_programs[i].variable);
}

/* Returns whether one of the variables has its option, and notes whether any has a value. */
static bool has_switch(const struct service_setup *setup, const struct runtime_match *runtime,
                       const struct variable *variables, struct switch_state *state)
{
    bool has_it = false;

    FOR_EACH_VARIABLE (variable, variables) {
        const char *value =
            environment_value(&setup->environment, runtime_variable(runtime, variable).name);

        state->has_values |= value && *value;
        has_it |= value && variable_has_option(variable, value);
    }
    return has_it;
}

struct switch_state switch_state_read(struct root *root, pid_t pid, struct runtime_match *runtime)
{
    CLEANUP(service_setup_free) struct service_setup setup = { 0 };
    CLEANUP(text_free) struct text jvm_options = { 0 };
    const struct runtime *row = &runtime_table[runtime->id];
    const bool is_jvm = runtime->id == RUNTIME_HOTSPOT || runtime->id == RUNTIME_ZGC;
    struct switch_state state = { 0 };

    read_process(&setup, root, pid);
    state.is_known = setup.has_environment;
    if (is_jvm) {
        put_jvm_options(&jvm_options, &setup);
        choose_jvm_variable(&setup, jvm_options.data, runtime);
    }
    state.is_asking = has_switch(&setup, runtime, row->ask_thp, &state);
    state.is_refusing = has_switch(&setup, runtime, row->refuse_thp, &state);
    state.is_pooling = has_switch(&setup, runtime, row->ask_hugetlb, &state);
    if (is_jvm)
        state.is_asking = variable_has_option(row->ask_thp, jvm_options.data);
    return state;
}

void service_setup_read(struct service_setup *setup, struct root *root, pid_t pid,
                        enum runtime_id runtime, const char *cgroup)
{
    const struct cgroup_owner owner = cgroup_owner(cgroup);

    read_process(setup, root, pid);
    setup->configuration = own_configuration_read(root, pid, runtime, &setup->arguments);
    if (owner.kind == OWNER_UNIT || owner.kind == OWNER_USER_UNIT)
        unit_setup_read(&setup->unit, owner.name, owner.uid);
}

void service_setup_free(struct service_setup *setup)
{
    list_free_items(&setup->environment);
    list_free_items(&setup->arguments);
    unit_setup_free(&setup->unit);
}

const char *service_setup_value(const struct service_setup *setup, const char *name)
{
    return environment_value(&setup->unit.environment, name)
               ?: environment_value(&setup->environment, name);
}
