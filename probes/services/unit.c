#include "probes/services/unit.h"

#include <glob.h>
#include <systemd/sd-bus.h>

#include "lib/file.h"

#define PATIENCE_MICROSECONDS 5000000
#define LARGEST_ENVIRONMENT_FILE MIB
#define SERVICE_INTERFACE "org.freedesktop.systemd1.Service"

struct unit_link {
    sd_bus *bus;
    char *path;
    sd_bus_error error;
};

static void link_close(struct unit_link *link)
{
    sd_bus_error_free(&link->error);
    free(link->path);
    sd_bus_close_unref(link->bus);
}

/* The manager's own socket needs no D-Bus daemon, and reaches a user's manager too. */
static int link_open(struct unit_link *link, const char *name, const char *uid)
{
    char address[80];
    int r = sd_bus_new(&link->bus);

    FORMAT(address, "unix:path=/run/%s%s%ssystemd/private", *uid ? "user/" : "", uid,
           *uid ? "/" : "");
    r = r < 0 ? r : sd_bus_set_address(link->bus, address);
    r = r < 0 ? r : sd_bus_set_method_call_timeout(link->bus, PATIENCE_MICROSECONDS);
    r = r < 0 ? r : sd_bus_start(link->bus);
    return r < 0 ? r : sd_bus_path_encode("/org/freedesktop/systemd1/unit", name, &link->path);
}

static int read_property(struct unit_link *link, const char *name, const char *type,
                         sd_bus_message **reply)
{
    return sd_bus_get_property(link->bus, NULL, link->path, SERVICE_INTERFACE, name, &link->error,
                               reply, type);
}

static int take_strings(sd_bus_message *reply, struct list *strings)
{
    char **array = NULL;
    int r = sd_bus_message_read_strv(reply, &array);

    for (char **string = array; string && *string; string++)
        list_add(strings, *string);
    free(array);
    return r;
}

/* A file that is missing does not count, and one that cannot be read leaves the values unknown. */
static int read_environment_file(struct unit_setup *unit, const char *pattern)
{
    glob_t found;
    int r = 0;

    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;
    for (size_t i = 0; r == 0 && i < found.gl_pathc; i++) {
        CLEANUP(text_free) struct text content = { 0 };

        if (read_text_file(found.gl_pathv[i], LARGEST_ENVIRONMENT_FILE, 0, &content, unit->error))
            environment_file_parse(text_string(&content), &unit->environment);
        else
            r = -EIO;
    }
    globfree(&found);
    return r;
}

static int read_environment(struct unit_setup *unit, struct unit_link *link)
{
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *own = NULL, *files = NULL;
    int r = read_property(link, "Environment", "as", &own), is_optional;
    const char *path;

    r = r < 0 ? r : take_strings(own, &unit->environment);
    r = r < 0 ? r : read_property(link, "EnvironmentFiles", "a(sb)", &files);
    r = r < 0 ? r : sd_bus_message_enter_container(files, 'a', "(sb)");
    while (r >= 0 && (r = sd_bus_message_read(files, "(sb)", &path, &is_optional)) > 0)
        r = read_environment_file(unit, path);
    return r;
}

static void set_prefix(struct unit_command *command, const struct list *flags)
{
    static const char *const signs[][2] = {
        { "ignore-failure", "-" }, { "no-env-expand", ":" }, { "privileged", "+" },
        { "no-setuid", "!" },      { "ambient", "!!" },
    };
    CLEANUP(text_free) struct text prefix = { 0 };

    for (size_t i = 0; i < LENGTH(signs); i++)
        for (size_t k = 0; k < flags->count; k++)
            if (streq(flags->item[k], signs[i][0]))
                text_put(&prefix, signs[i][1]);
    FORMAT(command->prefix, "%s", text_string(&prefix));
}

static int take_command(struct unit_setup *unit, sd_bus_message *reply)
{
    CLEANUP(list_free_items) struct list flags = { 0 };
    struct unit_command *command = APPEND(unit->command, unit->command_count);
    const char *path = "";
    int r = sd_bus_message_read(reply, "s", &path);

    *command = (struct unit_command){ .path = check_alloc(strdup(path)) };
    r = r < 0 ? r : take_strings(reply, &command->arguments);
    r = r < 0 ? r : take_strings(reply, &flags);
    set_prefix(command, &flags);
    r = r < 0 ? r : sd_bus_message_skip(reply, "ttttuii");
    return r < 0 ? r : sd_bus_message_exit_container(reply);
}

static int read_commands(struct unit_setup *unit, struct unit_link *link)
{
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    int r = read_property(link, "ExecStartEx", "a(sasasttttuii)", &reply);

    r = r < 0 ? r : sd_bus_message_enter_container(reply, 'a', "(sasasttttuii)");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'r', "sasasttttuii")) > 0)
        r = take_command(unit, reply);
    return r;
}

static bool has_text(struct unit_link *link, const char *name)
{
    CLEANUP(free_pointer) char *value = NULL;

    return sd_bus_get_property_string(link->bus, NULL, link->path, SERVICE_INTERFACE, name, NULL,
                                      &value) >= 0 &&
           *value;
}

void unit_setup_read(struct unit_setup *unit, const char *name, const char *uid)
{
    CLEANUP(link_close) struct unit_link link = { 0 };
    int r = link_open(&link, name, uid);

    r = r < 0 ? r : read_commands(unit, &link);
    r = r < 0 ? r : read_environment(unit, &link);
    unit->is_known = r >= 0 && unit->command_count;
    if (unit->is_known)
        unit->has_own_root = has_text(&link, "RootDirectory") || has_text(&link, "RootImage");
    else if (r >= 0)
        set_error(unit->error, "systemd knows no command for %s", name);
    else if (!*unit->error)
        set_error(unit->error, "cannot ask systemd about %s: %s", name,
                  link.error.message ?: strerror(-r));
}

void unit_setup_free(struct unit_setup *unit)
{
    for (size_t i = 0; i < unit->command_count; i++) {
        free(unit->command[i].path);
        list_free_items(&unit->command[i].arguments);
    }
    free(unit->command);
    list_free_items(&unit->environment);
    *unit = (struct unit_setup){ 0 };
}
