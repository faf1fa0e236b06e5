#include "daemon/advice/drop_in.h"

#include <sys/auxv.h>

#define USER_UNITS ".config/systemd/user/"

struct lasting_file *lasting_files_add(struct lasting_files *files, const char *format, ...)
{
    struct lasting_file *file = APPEND(files->file, files->count);
    char path[PATH_MAX];

    FORMAT_ARGUMENTS(path, sizeof path, format);
    *file = (struct lasting_file){ check_alloc(strdup(path)) };
    return file;
}

void lasting_files_free(struct lasting_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->file[i].path);
        text_free(&files->file[i].content);
    }
    free(files->file);
    *files = (struct lasting_files){ 0 };
}

char *drop_in_path(const struct cgroup_owner *owner, const char *name, const char *ending)
{
    struct text path = { 0 };

    text_printf(&path, "%s%s.d/zz-thpmon-%s.%s",
                owner->kind == OWNER_USER_UNIT ? "~/" USER_UNITS : "/etc/systemd/system/",
                owner->name, name, ending);
    return path.data;
}

/* systemd takes the path for a pattern. With the "-", the service starts without the file too. */
static void put_environment_file(struct text *drop_in, const struct cgroup_owner *owner)
{
    CLEANUP(free_pointer) char *path = drop_in_path(owner, DROP_IN_NAME, "env");

    text_put(drop_in, *path == '~' ? "EnvironmentFile=-%h" : "EnvironmentFile=-");
    for (const char *at = path + (*path == '~'); *at; at++)
        text_printf(drop_in, "%s%c", *at == '\\' ? "\\" : "", *at);
    text_put(drop_in, "\n");
}

void drop_in_put_variables(struct text *drop_in, struct text *environment_file,
                           const struct cgroup_owner *owner, const struct startup_change *startup,
                           const struct service_setup *setup)
{
    FOR_EACH_VARIABLE (variable, startup->variable) {
        const char *value = setup ? service_setup_value(setup, variable->name) : NULL;
        CLEANUP(free_pointer) char *merged = variable_merge(variable, value);

        if (!value) {
            text_printf(drop_in, "Environment=%s=%s\n", variable->name, merged);
            continue;
        }
        if (!environment_file->length)
            put_environment_file(drop_in, owner);
        environment_file_put(environment_file, variable->name, merged);
        text_put(environment_file, "\n");
    }
}

/* Specifiers have been resolved, so a % is an ordinary one. Variables have not, and stay. */
static void put_argument(struct text *line, const char *argument)
{
    const bool is_plain =
        *argument &&
        !argument[strspn(argument, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789_-+=:,./@${}")];

    text_put(line, is_plain ? " " : " \"");
    for (const unsigned char *at = (const unsigned char *)argument; *at; at++) {
        if (*at < ' ' || *at > '~')
            text_printf(line, "\\x%02x", *at);
        else
            text_printf(line, "%s%c", *at == '%' ? "%" : strchr("\"\\", *at) ? "\\" : "", *at);
    }
    text_put(line, is_plain ? "" : "\"");
}

static bool is_under_nothp(const struct unit_command *command)
{
    return command->arguments.count > 1 && streq(command->arguments.item[1], "nothp");
}

static void put_command(struct text *drop_in, const struct unit_command *command, bool disables_thp,
                        const char *const *more_arguments)
{
    CLEANUP(text_free) struct text words = { 0 };
    CLEANUP(free_pointer) char *wrapper = own_path();
    const char *name = command->arguments.count ? command->arguments.item[0] : command->path;
    const bool wraps = disables_thp && !is_under_nothp(command);
    const bool has_own_name = !streq(name, command->path) && !streq(name, basename(command->path));

    if (wraps) {
        put_argument(&words, wrapper);
        text_put(&words, has_own_name ? " nothp --as" : " nothp");
        if (has_own_name)
            put_argument(&words, name);
        text_put(&words, " --");
    }
    put_argument(&words, command->path);
    if (has_own_name && !wraps)
        put_argument(&words, name);
    for (size_t i = 1; i < command->arguments.count; i++)
        put_argument(&words, command->arguments.item[i]);
    for (; more_arguments && *more_arguments; more_arguments++)
        put_argument(&words, *more_arguments);

    /* The prefix is part of the first word, so it goes within that word's quotes. */
    text_printf(drop_in, "ExecStart=%s%s%s%s\n", words.data[1] == '"' ? "\"" : "", command->prefix,
                has_own_name && !wraps ? "@" : "", words.data + 1 + (words.data[1] == '"'));
}

void drop_in_put_commands(struct text *drop_in, const struct unit_setup *unit, bool disables_thp,
                          const char *const *more_arguments)
{
    text_put(drop_in, "ExecStart=\n");
    for (size_t i = 0; i < unit->command_count; i++)
        put_command(drop_in, &unit->command[i], disables_thp, more_arguments);
}

char *own_path(void)
{
    return realpath((const char *)getauxval(AT_EXECFN), NULL) ?: check_alloc(strdup("thpmon"));
}
